"""A hand-made descriptor: which way the edges run, cell by cell.

A fixed linear map then plays down what light, pose and blur change. tools/fit_classic.py fits it.
"""

from pathlib import Path

import cv2
import numpy as np

from visaged.plugins import ModelContext
from visaged.recognition.calibration import Calibration
from visaged.records import Floats, Pixels
from visaged.settings.section import Section
from visaged_plugins.histograms import DIRECTIONS, gradient_histograms

WHITENING_FILE = Path(__file__).with_suffix(".npy")  # (1 + features, histogram bins): the mean, then the axes

_FACE = np.s_[14:, 7:-7]  # of a crop: no hair and little background
_SIDE = 56
_CELLS = 14
_MIRRORED = (DIRECTIONS // 2 - np.arange(DIRECTIONS)) % DIRECTIONS


class Gradients:
    name = "gradients-1"

    class Options(Section):
        pass

    def __init__(self, options: Options, context: ModelContext) -> None:
        self.calibration: Calibration | None = Calibration.read(Path(__file__).with_suffix(".json"))
        stored: Floats = np.load(WHITENING_FILE).astype(np.float32)
        self._mean, self._axes = stored[0], stored[1:]

    def extract(self, crop: Pixels) -> Floats:
        """Of unit length, since these features say nothing of how sure they are."""
        features = self._axes @ (folded_histograms(crop) - self._mean)
        return np.asarray(features / np.linalg.norm(features), np.float32)


def folded_histograms(crop: Pixels) -> Floats:
    """The two halves of the face added together, so that light or a turn from either side looks the same."""
    grey = cv2.resize(
        cv2.cvtColor(crop[_FACE], cv2.COLOR_BGR2GRAY), (_SIDE, _SIDE), interpolation=cv2.INTER_AREA
    )
    histograms = gradient_histograms(grey.astype(np.float32), _CELLS)
    return (histograms + histograms[_MIRRORED, :, ::-1])[..., : _CELLS // 2].ravel()
