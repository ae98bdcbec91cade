"""Which views of a sure visit are worth keeping, and which old ones give way to them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from visaged.recognition.vectors import unit
from visaged.records import Floats

MOST_LEARNED = 24  # views of one person
MOST_A_VISIT = 3
# Cosines to the nearest view that the person has, above which a view adds nothing.
_KNOWN = 0.7
_KNOWN_AT_A_NEW_CAMERA = 0.9
_KNOWN_WHEN_FULL = 0.6  # or else most visits would replace views with others that are no better


class Choice(NamedTuple):
    keep: list[int]  # rows of `offered`
    drop: list[int]  # rows of `learned`


def choose_views(
    offered: Floats, camera: str, enrolled: Floats, learned: Floats, cameras: Sequence[str]
) -> Choice:
    """The arrays are (views, features). `learned` is oldest first, and `cameras` names each one's camera."""
    known = _KNOWN if len(learned) < MOST_LEARNED else _KNOWN_WHEN_FULL
    if camera not in cameras:
        known = _KNOWN_AT_A_NEW_CAMERA
    views = unit(offered)
    likeness = (views @ unit(np.vstack([enrolled, learned])).T).max(axis=1)
    novel: list[int] = []
    while len(novel) < MOST_A_VISIT and likeness.min(initial=1) < known:
        novel.append(int(likeness.argmin()))
        likeness = np.maximum(likeness, views @ views[novel[-1]])
    if not novel:
        return Choice([], [])
    novel.reverse()  # if a new view must give way too, it is the least novel
    dropped = _surplus([*cameras, *[camera] * len(novel)])
    keep = [row for place, row in enumerate(novel, len(learned)) if place not in dropped]
    return Choice(sorted(keep), sorted(place for place in dropped if place < len(learned)))


def _surplus(cameras: Sequence[str]) -> list[int]:
    """Each time the oldest view of the camera that has most, so that a busy one cannot crowd out the rest."""
    counts = Counter(cameras)
    held = dict(enumerate(cameras))
    while len(held) > MOST_LEARNED:
        counts[held.pop(max(held, key=lambda place: counts[held[place]]))] -= 1
    return [place for place in range(len(cameras)) if place not in held]
