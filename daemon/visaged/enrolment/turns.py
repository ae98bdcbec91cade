"""Tells apart people who follow one another in one place, whom a tracker may take for one."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from visaged.enrolment.likeness import plainly_differ
from visaged.recognition.calibration import Calibration
from visaged.recognition.vectors import direction, unit
from visaged.records import Face, Floats

FEWEST_VIEWS = 2  # clear ones, of a second person; a single odd view is more likely a hand or a blur
_SAME_PLACE = 0.6  # the overlap of two boxes

Track = list[Face]
Describe = Callable[[Sequence[Face]], Floats]  # (views, D)


def meet(track: Sequence[Face], other: Sequence[Face]) -> bool:
    """Whether the two were ever in the same place, at whatever times."""
    return any(one.box.overlap(another.box) > _SAME_PLACE for one in track for another in other)


def is_someone(features: Floats, calibration: Calibration) -> bool:
    return bool((np.linalg.norm(features, axis=1) >= calibration.clear).sum() >= FEWEST_VIEWS)


def one_person_each(
    tracks: Iterable[Track], samples: Iterable[Face], describe: Describe, calibration: Calibration | None
) -> list[Track]:
    """Splits the tracks that hold two people, and adds whoever took a tracked person's place unnoticed.

    `samples` are faces from all through the clip, found without the tracker.
    """
    tracks = [track for track in tracks if track]
    if calibration is None or not tracks:
        return tracks
    people = [part for track in tracks for part in _split(track, describe, calibration)]
    known = [describe(track) for track in people]
    in_place = [face for face in samples if not face.flaw and any(meet([face], each) for each in people)]
    others = [
        face for face in in_place if all(plainly_differ(describe([face]), own, calibration) for own in known)
    ]
    # If no sample shows a tracked person, the tracker saw the picture otherwise, such as turned upright.
    if 0 < len(others) < len(in_place):
        parts = _split(others, describe, calibration)
        people += [part for part in parts if is_someone(describe(part), calibration)]
    return people


def _split(track: Track, describe: Describe, calibration: Calibration) -> list[Track]:
    """One step of 2-means, started from the two clear views that are least alike."""
    features = describe(track)
    if not is_someone(features, calibration):
        return [track]
    clear = unit(features[np.linalg.norm(features, axis=1) >= calibration.clear])
    first, second = divmod(int((clear @ clear.T).argmin()), len(clear))
    side = features @ (clear[first] - clear[second]) > 0
    side = features @ (direction(features[side]) - direction(features[~side])) > 0
    halves = features[side], features[~side]
    if not (all(is_someone(half, calibration) for half in halves) and plainly_differ(*halves, calibration)):
        return [track]
    parts = ([track[view] for view in np.flatnonzero(chosen)] for chosen in (side, ~side))
    return [each for part in parts for each in _split(part, describe, calibration)]
