"""Where a name is decided: what a window of features says of who someone is."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from visaged.events import Outcome, Person
from visaged.recognition.calibration import Calibration
from visaged.recognition.emd import similarity
from visaged.recognition.gallery_index import GalleryIndex
from visaged.records import Floats

# The share of other people who would pass for a track's own face.
_STRICT_JUMP_RATE, _JUMP_RATE = 0.01, 0.1
_MIRROR_RATE = 1e-11  # look-alikes side by side come far closer than the tail foresees


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    candidate: Person | None = None  # the nearest, named or not
    distance: float | None = None

    @property
    def person(self) -> Person | None:
        return self.candidate if self.outcome == "known" else None

    @property
    def similarity(self) -> float | None:
        return None if self.distance is None else similarity(self.distance)


UNCLEAR = Verdict("unclear")
Judge = Callable[[GalleryIndex, Floats, int], Verdict]


def judge(gallery_index: GalleryIndex, features: Floats, look: int = 1) -> Verdict:
    """The verdict on (frames, features), as a visit's `look`-th chance at a name."""
    calibration = gallery_index.calibration
    strength = np.linalg.norm(features, axis=1).max()
    if calibration is None or not calibration.faint <= strength < math.inf:
        return UNCLEAR
    unmatched: Outcome = "stranger" if strength >= calibration.clear else "unclear"
    candidates = gallery_index.candidates(features)
    distance, nearest = next(candidates, (math.inf, None))
    if nearest is None:
        return Verdict(unmatched)
    threshold = calibration.threshold(
        gallery_index.false_name_rate, len(gallery_index.people), len(features), look
    )
    if distance < threshold - gallery_index.handicap(nearest):
        runner_up, _ = next(candidates, (math.inf, None))
        stands_out = runner_up - distance > calibration.tail(len(features)).spread
        return Verdict("known" if stands_out else "unclear", nearest, distance)
    far = distance > calibration.stranger_distance(len(gallery_index.people))
    return Verdict(unmatched if far else "unclear", nearest, distance)


def is_legible(calibration: Calibration | None, feature: Floats) -> bool:
    return bool((calibration.faint if calibration else 0) < np.linalg.norm(feature) < np.inf)


def is_clear(calibration: Calibration | None, features: Floats) -> bool:
    """Whether any of them is of a good view."""
    return calibration is None or bool(np.linalg.norm(features, axis=-1).max() >= calibration.clear)


def is_someone_else(calibration: Calibration | None, feature: Floats, window: Floats, strict: bool) -> bool:
    """Whether a track's newest view shows another person than its window does."""
    if calibration is None or not len(window):
        return False
    views, rate = (feature[None], window), _STRICT_JUMP_RATE if strict else _JUMP_RATE
    return calibration.different_people(*views) and not calibration.same_person(*views, rate)


def is_mirror_image(calibration: Calibration | None, window: Floats, other: Floats) -> bool:
    """Whether two faces that are in view at once are one person's."""
    return calibration is not None and calibration.same_person(window, other, _MIRROR_RATE)
