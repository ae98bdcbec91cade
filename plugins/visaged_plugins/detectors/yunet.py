"""YuNet (Wu, Peng and Yu; MIT licence), as published by OpenCV."""

import cv2
import numpy as np

from visaged.plugins import ModelContext
from visaged.records import Box, Detection, Pixels
from visaged.settings.section import Section
from visaged_plugins.networks.files import YUNET
from visaged_plugins.networks.runtime import prepared

_STRIDES = (8, 16, 32)
_LOWEST_SCORE = 0.5  # enough to keep following a face, though not to use the view
_SAME_FACE_OVERLAP = 0.3


class YuNet:
    Options = Section
    name = "yunet-1"
    smallest_face = 14.0

    def __init__(self, options: Section, context: ModelContext) -> None:
        published = YUNET.read(context)

        def prepare() -> bytes:
            from visaged_plugins.networks.yunet_graph import rewritten

            return rewritten(published, _STRIDES)

        self._network = prepared(self.name, prepare, context)

    def detect(self, image: Pixels) -> list[Detection]:
        height, width = (side + -side % _STRIDES[-1] for side in image.shape[:2])
        batch = np.zeros((1, 3, height, width), np.float32)
        batch[0, :, : image.shape[0], : image.shape[1]] = image.transpose(2, 0, 1)
        table = self._network(batch)[0]
        cells = np.flatnonzero(table[:, 0] * table[:, 1] >= _LOWEST_SCORE**2)
        if not len(cells):
            return []
        rows = table[cells]
        places = np.array([_place(cell, width, height) for cell in cells.tolist()], np.float32)
        corners, strides = places[:, :2], places[:, 2:]
        sizes = np.exp(rows[:, 4:6]) * strides
        boxes = np.hstack([(corners + rows[:, 2:4]) * strides - sizes / 2, sizes]).tolist()
        scores = np.sqrt(rows[:, 0] * rows[:, 1]).tolist()
        landmarks = (corners[:, None] + rows[:, 6:].reshape(-1, 5, 2)) * strides[:, None]
        kept = cv2.dnn.NMSBoxes(boxes, scores, 0, _SAME_FACE_OVERLAP)
        return [Detection(Box(*boxes[index]), landmarks[index], scores[index]) for index in kept]


def _place(cell: int, width: int, height: int) -> tuple[int, int, int]:
    """The column, row and stride of a row of the network's table."""
    for stride in _STRIDES:
        row, column = divmod(cell, width // stride)
        if row < height // stride:
            break
        cell -= width * height // stride**2
    return column, row, stride
