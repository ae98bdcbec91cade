"""The picture that 2D-PCA is given: a portrait with the lighting taken out."""

import cv2
import numpy as np
from numpy.typing import NDArray

from visaged.records import Pixels

NAME = "edges-1"  # changes whenever the pictures would, since they are cached under it
SHAPE = (50, 40)
_HEAD = np.s_[10:146, 26:134]  # of a portrait: hairline to chin, ear to ear
_SPREAD = 24  # the standard deviation of every picture; it leaves int8 room for the strongest edges


def edges_of(portrait: Pixels) -> NDArray[np.int8]:
    """The vertical gradient at even contrast: it keeps brows, eyes and lips, and drops side light."""
    grey = cv2.resize(
        cv2.cvtColor(portrait[_HEAD], cv2.COLOR_BGR2GRAY), SHAPE[::-1], interpolation=cv2.INTER_AREA
    )
    slopes = np.asarray(cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1), np.float32)
    energy = slopes**2
    even = slopes / np.sqrt(cv2.GaussianBlur(energy, (0, 0), 3) + 0.1 * energy.mean() + 1e-6)
    return np.asarray(np.clip(np.rint(even * _SPREAD / (even.std() + 1e-6)), -127, 127), np.int8)
