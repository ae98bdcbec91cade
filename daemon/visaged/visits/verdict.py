"""Where a name is decided: what a window of features says of who someone is. See docs/accuracy.md."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visaged.events import Outcome, Person
from visaged.recognition.calibration import Calibration
from visaged.recognition.emd import similarity
from visaged.recognition.gallery_index import GalleryIndex
from visaged.recognition.vectors import strength
from visaged.records import Floats
from visaged.tracking.window import SIZE

_OVERWHELMING = 1.4  # spreads of the tail by which one view must beat the threshold for a full window
_SURE_RATE = 1e-9  # of strangers' visits, for a visit that is learned from


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    candidate: Person | None = None  # the nearest, named or not
    distance: float | None = None
    frames: int = 0  # in the window
    holds: bool = False  # whether a name that the candidate was given earlier may stand

    @property
    def person(self) -> Person | None:
        return self.candidate if self.outcome == "known" else None

    @property
    def similarity(self) -> float | None:
        return None if self.distance is None else similarity(self.distance)


class Look(NamedTuple):
    """The circumstances of a verdict on video."""

    number: int = 1  # of the visit's chances at a name
    is_last: bool = False  # no more views will come
    tightening: float = 0  # that the camera calls for


UNCLEAR = Verdict("unclear")
Judge = Callable[[GalleryIndex, Floats, Look], Verdict]


def judge(index: GalleryIndex, features: Floats, look: Look | None = None) -> Verdict:
    """The verdict on (frames, features). Without a `look`, they are of a still picture."""
    calibration, frames = index.calibration, len(features)
    if calibration is None or not calibration.faint <= np.linalg.norm(features, axis=1).max() < math.inf:
        return UNCLEAR
    unmatched: Outcome = "stranger" if is_clear(calibration, features) else "unclear"
    candidates = index.candidates(features)
    distance, nearest = next(candidates, (math.inf, None))
    if nearest is None or nearest.id in index.ended:
        return Verdict(unmatched, frames=frames)
    spread = calibration.tail(frames).spread
    if distance < threshold(index, nearest, features, look):
        runner_up, _ = next(candidates, (math.inf, None))
        outcome: Outcome = "known" if runner_up - distance > spread else "unclear"
    else:
        outcome = unmatched if distance > calibration.stranger_distance(len(index.people)) else "unclear"
    first_look = Look(is_last=True, tightening=look.tightening) if look else None
    holds = distance < threshold(index, nearest, features, first_look) + spread / 2
    return Verdict(outcome, nearest, distance, frames, holds)


def threshold(index: GalleryIndex, person: Person, features: Floats, look: Look | None) -> float:
    """The distance within which a window takes this name.

    It is as far as the false name rate allows, but no further than the person's own views ever need.
    """
    assert index.calibration
    calibration, entry, frames = index.calibration, index.entries[person.id], len(features)
    strengths = strength(features), entry.strength
    rate, people, number = index.false_name_rate, len(index.people), look.number if look else 1
    allowed = calibration.threshold(rate, people, frames, number)
    if index.site_tail:  # which measures what the margins only estimate
        measured = index.site_tail.distance(rate / people) - calibration.tail(1).distance(rate / people)
        allowed += calibration.margin + min(0, measured)
    else:
        allowed += calibration.quality.at(*strengths)
        allowed -= calibration.photo_margin if entry.photographed and look else 0
    step = _OVERWHELMING * calibration.tail(1).spread
    needed = calibration.ceiling(*strengths, entry.photographed) + (0 if look else step)
    tightening = index.cohort.tightening_for(features, entry.row) if index.cohort else 0
    limit = min(allowed - max(tightening, look.tightening if look else 0), needed)
    # A sequential test: the fewer the views, the more they must show, unless they are all that there will be.
    return limit - (step * max(0, SIZE - frames) / (SIZE - 1) if look and not look.is_last else 0)


def is_sure(index: GalleryIndex, person: Person, features: Floats, tightening: float) -> bool:
    """Whether a full window is beyond doubt that person's, by their enrolled pictures alone."""
    if index.calibration is None or len(features) < SIZE or tightening or index.tightening:
        return False
    limit = index.calibration.threshold(_SURE_RATE, 1, SIZE)
    well_named = threshold(index, person, features, Look()) - index.calibration.tail(SIZE).spread / 2
    return index.anchor_distance(person, features) < min(limit, well_named)


def is_legible(calibration: Calibration | None, feature: Floats) -> bool:
    return bool((calibration.faint if calibration else 0) < np.linalg.norm(feature) < np.inf)


def is_clear(calibration: Calibration | None, features: Floats) -> bool:
    """Whether any of them is of a good view."""
    return calibration is None or bool(np.linalg.norm(features, axis=-1).max() >= calibration.clear)
