"""Whether a face is a person's or a photo's, judged from a few views of it with its surroundings."""

from statistics import fmean
from typing import cast

import cv2
import numpy as np

from visaged.plugins import LivenessModel
from visaged.records import Box, Face, Picture, Pixels

# Mean scores. A photo scores near 0 in every view, and a real face only now and then.
_LIVE_AT_ONCE, _LIVE = 0.5, 0.3
_PHOTO_SOON, _PHOTO = 0.03, 0.15
_FEW_VIEWS, _MOST_VIEWS = 3, 6


def surroundings_of(picture: Picture, face: Face, model: LivenessModel) -> Pixels:
    """The face's box, enlarged as far as the model asks and the picture allows."""
    box, bounds = face.box, picture.bounds
    factor = min(model.enlargement, bounds.width / box.width, bounds.height / box.height)
    width, height = box.width * factor, box.height * factor
    x = min(max(0, box.centre[0] - width / 2), bounds.width - width)
    y = min(max(0, box.centre[1] - height / 2), bounds.height - height)
    # The model reads fine texture, which shrinking by averaging would remove.
    image, _ = picture.cut(Box(x, y, width, height), 1)
    return cast(Pixels, np.rot90(cv2.resize(image, (model.side, model.side)), round(face.roll / 90)))


class LivenessTest:
    """A sequential test on one track's views: it stops as soon as their scores are clear."""

    def __init__(self) -> None:
        self.live: bool | None = None
        self._scores: list[float] = []

    @property
    def is_pending(self) -> bool:
        return self.live is None and bool(self._scores)

    def add(self, score: float) -> None:
        self._scores.append(score)
        views, mean = len(self._scores), fmean(self._scores)
        if mean >= (_LIVE_AT_ONCE if views == 1 else _LIVE):
            self.live = True
        elif views >= _MOST_VIEWS or (views >= _FEW_VIEWS and mean < _PHOTO_SOON):
            self.live = mean >= _PHOTO

    def conclude(self) -> None:
        """No more views will come. Unless those so far were plainly of a photo, it stays unjudged."""
        if self.is_pending and fmean(self._scores) < _PHOTO_SOON:
            self.live = False
        self._scores.clear()
