"""YOLOX-nano (Ge, Liu, Wang, Li and Sun; Apache-2.0 licence), as published by Megvii."""

import cv2
import numpy as np

from visaged.plugins import ModelContext
from visaged.records import Body, Box, Pixels
from visaged.settings.section import Section
from visaged_plugins.networks.files import YOLOX
from visaged_plugins.networks.grid import cells_of, padded_batch
from visaged_plugins.networks.runtime import prepared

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
        batch = padded_batch(image, _PADDING)
        table = self._network(batch)[0]
        likely = np.flatnonzero(table[:, _OBJECT] >= _LOWEST_SCORE)
        rows, (corners, strides) = table[likely], cells_of(likely.tolist(), batch)
        sizes = np.exp(rows[:, 2:4]) * strides
        boxes = np.hstack([(corners + rows[:, :2]) * strides - sizes / 2, sizes]).tolist()
        found = []
        for animal, classes in ((False, rows[:, _PERSON]), (True, rows[:, _ANIMALS].max(axis=1))):
            scores = (rows[:, _OBJECT] * classes).tolist()
            kept = cv2.dnn.NMSBoxes(boxes, scores, _LOWEST_SCORE, _SAME_BODY_OVERLAP)
            found += [Body(Box(*boxes[index]), scores[index], animal) for index in kept]
        return found
