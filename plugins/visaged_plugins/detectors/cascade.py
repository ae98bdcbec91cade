"""OpenCV's Haar cascade (Viola and Jones; Lienhart's `alt2`), which needs no download."""

import threading
from pathlib import Path

import cv2
import cv2.data
import numpy as np
from pydantic import Field

from visaged.plugins import ModelContext
from visaged.records import Box, Detection, Pixels
from visaged.settings.section import Section
from visaged_plugins.detectors.landmarks import STAGES_FILE, find_landmarks

_CASCADE_FILE = Path(cv2.data.haarcascades) / "haarcascade_frontalface_alt2.xml"
_EVEN_ODDS = 2  # this many overlapping hits score 0.5; five pass 0.7


class Cascade:
    name = "cascade-1"
    smallest_face = 28.0

    class Options(Section):
        scale_step: float = Field(1.1, gt=1, le=1.5)  # a larger step is faster, and misses more

    def __init__(self, options: Options, context: ModelContext) -> None:
        self._scale_step = options.scale_step
        self._stages = np.load(STAGES_FILE).astype(np.float32)
        self._per_thread = threading.local()  # a classifier keeps the picture that it is searching

    def detect(self, image: Pixels) -> list[Detection]:
        grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)
        # A window cannot reach past the edge, so a face that fills the picture is sought with a border added.
        short = min(grey.shape)
        windows = self._windows(grey, 0, 0) + self._windows(grey, short // 5, short * 3 // 4)
        found: list[Detection] = []
        for hits, square in sorted(windows, reverse=True):
            # The cascade's square takes in the ears; other detectors' boxes do not.
            box = square._replace(x=square.x + 0.1 * square.width, width=0.8 * square.width)
            if all(box.intersection(other.box).area < 0.4 * min(box.area, other.box.area) for other in found):
                points = find_landmarks(grey, square, self._stages)
                landmarks = np.column_stack([points.real, points.imag]).astype(np.float32)
                found.append(Detection(box, landmarks, hits / (hits + _EVEN_ODDS)))
        return found

    def _windows(self, grey: Pixels, border: int, smallest: int) -> list[tuple[int, Box]]:
        """Each group of windows that passed the cascade: how many they are, and their mean."""
        if not hasattr(self._per_thread, "classifier"):
            self._per_thread.classifier = cv2.CascadeClassifier(str(_CASCADE_FILE))
        squares, hits = self._per_thread.classifier.detectMultiScale2(
            np.pad(grey, border, "edge"), self._scale_step, minNeighbors=2, minSize=(smallest, smallest)
        )
        return [
            (int(count), Box(float(x - border), float(y - border), float(width), float(height)))
            for (x, y, width, height), count in zip(squares, hits, strict=True)
        ]
