"""Whether a substream shows the same view as its main stream. One that does not would hide every visitor."""

import cv2
import numpy as np

from visaged.capture.picture import VideoPicture
from visaged.capture.pixels import resized
from visaged.records import Floats

_THUMBNAIL = 48, 32
_BLANK = 3  # grey levels of standard deviation, as in a dark room
_SAME_LAYOUT, _SAME_DETAIL = 0.75, 0.5
# Comparisons in a row, about one a second. A crowd differs for a while in two streams that are out of step.
_DIFFERS_AT_FIRST, _DIFFERS_LATER = 5, 60


def thumbnail_of(picture: VideoPicture) -> Floats:
    small = resized(picture.luma, *(2 * side for side in _THUMBNAIL))
    return np.asarray(cv2.resize(small, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.float32)


def same_view(a: Floats, b: Floats) -> bool | None:
    """Of two thumbnails. None if both are blank, since any two dark rooms look alike."""
    if max(a.std(), b.std()) < _BLANK:
        return None
    details = (np.asarray(each - cv2.GaussianBlur(each, (0, 0), 2), np.float32) for each in (a, b))
    return _agreement(a, b) > _SAME_LAYOUT and _agreement(*details) > _SAME_DETAIL


def _agreement(a: Floats, b: Floats) -> float:
    """SSIM's term for contrast and structure: 1 for the same, and for two that are both flat."""
    covariance = ((a - a.mean()) * (b - b.mean())).mean()
    return float((2 * covariance + 1) / (a.var() + b.var() + 1))


class SubstreamCheck:
    """For one connection of the substream."""

    def __init__(self) -> None:
        self.agrees = False
        self._ever_agreed = False
        self._disagreements = 0
        self._main: tuple[VideoPicture, Floats] | None = None

    def compare(self, main: VideoPicture, small: VideoPicture) -> None:
        if self._main is None or self._main[0] is not main:
            self._main = main, thumbnail_of(main)
        if (same := same_view(self._main[1], thumbnail_of(small))) is not None:
            self.agrees, self._ever_agreed = same, self._ever_agreed or same
            self._disagreements = 0 if same else self._disagreements + 1

    @property
    def differs(self) -> bool:
        return self._disagreements >= (_DIFFERS_LATER if self._ever_agreed else _DIFFERS_AT_FIRST)
