"""How close different people come at this site, against the calibration. See docs/accuracy.md."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Self

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import ndtri

from visaged.recognition.calibration import Calibration, Tail
from visaged.recognition.vectors import direction
from visaged.records import Floats

_LARGE = 200  # people, whose pairs are enough to measure the tail
_MOST_PEOPLE = 1000
_TAIL = 0.003  # of the pairs
FEWEST_IN_TAIL = 8  # nearer pairs may be twins, or one person enrolled twice
_FEWEST = 3
_RECENT_PAIRS = 60


def gallery_tail(directions: Floats) -> Tail | None:
    """Of the distances between enrolled people, who are strangers to one another, if there are enough."""
    if len(directions) < _LARGE:
        return None
    distances = np.sort(pdist(directions[:: -(-len(directions) // _MOST_PEOPLE)]))
    return fitted_tail(distances, len(distances), _TAIL)


def fitted_tail(nearest: Floats, pairs: int, share: float) -> Tail:
    """A line through the probit plot of that share of the pairs. `nearest` is their distances, in order."""
    ranks = np.geomspace(FEWEST_IN_TAIL, share * pairs, 12).astype(int)
    spread, centre = np.polyfit(ndtri(ranks / pairs), nearest[ranks - 1], 1)
    return Tail(centre=centre, spread=max(spread, 1e-3))


@dataclass(frozen=True, eq=False)
class Cohort:
    """A gallery too small for a tail, whose people are closer to one another than is typical."""

    directions: Floats
    typical: float
    tightening: float

    @classmethod
    def of(cls, directions: Floats, calibration: Calibration) -> Self | None:
        distances, typical = pdist(directions).tolist(), calibration.typical
        tightening = _shortfall(distances, len(directions), typical, calibration)
        return cls(directions, typical, tightening) if typical and tightening else None

    def tightening_for(self, features: Floats, row: int) -> float:
        """What drew them together, such as their camera, matters only as far as this face shares it."""
        others = np.delete(np.linalg.norm(self.directions - direction(features), axis=1), row)
        return float(np.clip(self.typical - others.mean(), 0, self.tightening))


class Neighbours:
    """The distances between faces that one camera saw at the same moment, who are surely different people."""

    def __init__(self) -> None:
        self.tightening = 0.0  # of this camera's thresholds
        self._distances: deque[float] = deque(maxlen=_RECENT_PAIRS)

    def add(self, distance: float, calibration: Calibration) -> None:
        self._distances.append(distance)
        # The pairs of a few people are far from independent.
        people = round((2 * len(self._distances)) ** 0.5)
        self.tightening = _shortfall(self._distances, people, calibration.typical_on_camera, calibration)


def _shortfall(
    distances: Sequence[float], people: int, typical: float | None, calibration: Calibration
) -> float:
    """Of their median, beyond what chance would give so few people."""
    if typical is None or people < _FEWEST:
        return 0
    chance = 2 * calibration.tails[-1].spread / people**0.5
    shortfall = typical - median(distances)
    return shortfall if shortfall > chance else 0
