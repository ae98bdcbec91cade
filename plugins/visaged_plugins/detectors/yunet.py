"""YuNet (Wu, Peng and Yu; MIT licence), as published by OpenCV."""

import cv2
import numpy as np

from visaged.plugins import ModelContext
from visaged.records import Box, Detection, Pixels
from visaged.settings.section import Section
from visaged_plugins.networks.files import YUNET
from visaged_plugins.networks.grid import STRIDES, cells_of, padded_batch
from visaged_plugins.networks.runtime import prepared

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

            return rewritten(published, STRIDES)

        self._network = prepared(self.name, prepare, context)

    def detect(self, image: Pixels) -> list[Detection]:
        batch = padded_batch(image, 0)
        table = self._network(batch)[0]
        cells = np.flatnonzero(table[:, 0] * table[:, 1] >= _LOWEST_SCORE**2)
        if not len(cells):
            return []
        rows, (corners, strides) = table[cells], cells_of(cells.tolist(), batch)
        sizes = np.exp(rows[:, 4:6]) * strides
        boxes = np.hstack([(corners + rows[:, 2:4]) * strides - sizes / 2, sizes]).tolist()
        scores = np.sqrt(rows[:, 0] * rows[:, 1]).tolist()
        landmarks = (corners[:, None] + rows[:, 6:].reshape(-1, 5, 2)) * strides[:, None]
        kept = cv2.dnn.NMSBoxes(boxes, scores, 0, _SAME_FACE_OVERLAP)
        return [Detection(Box(*boxes[index]), landmarks[index], scores[index]) for index in kept]
