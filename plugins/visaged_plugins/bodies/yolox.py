"""YOLOX-nano (Ge, Liu, Wang, Li and Sun; Apache-2.0 licence), as published by Megvii."""

from functools import lru_cache

import cv2
import numpy as np

from visaged.plugins import ModelContext
from visaged.records import Body, Box, Floats, Pixels
from visaged.settings.section import Section
from visaged_plugins.networks.files import YOLOX
from visaged_plugins.networks.runtime import prepared

_STRIDES = (8, 16, 32)
_PADDING = 114
# A row holds the centre's offset, the log of the size, the objectness, and COCO's 80 classes.
_OBJECT, _PERSON, _ANIMALS = 4, 5, slice(19, 29)
_LOWEST_SCORE = 0.3
_SAME_BODY_OVERLAP = 0.45


class Yolox:
    Options = Section
    smallest_body = 64.0

    def __init__(self, options: Section, context: ModelContext) -> None:
        published = YOLOX.read(context)

        def prepare() -> bytes:
            from visaged_plugins.networks.graphs import of_any_size

            return of_any_size(published)

        self._network = prepared("yolox-nano-1", prepare, context)

    def detect(self, image: Pixels) -> list[Body]:
        height, width = (side + -side % _STRIDES[-1] for side in image.shape[:2])
        batch = np.full((1, 3, height, width), _PADDING, np.float32)
        batch[0, :, : image.shape[0], : image.shape[1]] = image.transpose(2, 0, 1)
        table = self._network(batch)[0]
        likely = table[:, _OBJECT] >= _LOWEST_SCORE
        rows, cells = table[likely], _cells(width, height)[likely]
        sizes = np.exp(rows[:, 2:4]) * cells[:, 2:]
        boxes = np.hstack([(cells[:, :2] + rows[:, :2]) * cells[:, 2:] - sizes / 2, sizes]).tolist()
        found = []
        for animal, classes in ((False, rows[:, _PERSON]), (True, rows[:, _ANIMALS].max(axis=1))):
            scores = (rows[:, _OBJECT] * classes).tolist()
            kept = cv2.dnn.NMSBoxes(boxes, scores, _LOWEST_SCORE, _SAME_BODY_OVERLAP)
            found += [Body(Box(*boxes[index]), scores[index], animal) for index in kept]
        return found


@lru_cache(maxsize=64)
def _cells(width: int, height: int) -> Floats:
    """The column, row and stride of each row of the network's table."""
    cells = [(x, y, each) for each in _STRIDES for y in range(height // each) for x in range(width // each)]
    return np.array(cells, np.float32)
