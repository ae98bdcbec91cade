"""Links what is seen in each picture to the people of the last, by where they are heading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from visaged.detection.quality import likeness
from visaged.records import Box, Face

LIFETIME = 0.7  # seconds for which a missing face is waited for
_FURTHEST = 1.6  # from the expected place, in face sizes
_SURELY_SAME = 0.6
_SAME_LOOK, _SAME_LOOK_STRIDING = 0.75, 0.3  # least correlations between consecutive views of one face


@dataclass(eq=False)
class Track:
    """One person, for as long as they stay in view."""

    box: Box  # where they were last seen
    face: Face  # the latest view of their face
    seen: float
    velocity: complex = 0  # x + iy, in pixels a second
    missing_since: float | None = None
    was_lost: bool = False  # whether the latest view came after a miss, or far from where it was expected
    may_have_jumped: bool = False  # whether the latest view could be of someone else

    def expected(self, time: float) -> Box:
        box, drift = self.box, self.velocity * min(time - self.seen, LIFETIME)
        return box._replace(x=box.x + drift.real, y=box.y + drift.imag)

    def move(self, face: Face, time: float, surprise: float) -> None:
        shift = complex(*face.box.centre) - complex(*self.box.centre)
        self.was_lost = self.missing_since is not None or surprise > _SURELY_SAME
        # The light on a walking face changes, so its views may differ more than those of a still or lost one.
        striding = not self.was_lost and abs(shift) > 0.1 * face.box.side
        self.may_have_jumped = likeness(self.face, face) < (_SAME_LOOK_STRIDING if striding else _SAME_LOOK)
        step = shift / (time - self.seen)
        self.velocity = step if not self.velocity else 0.7 * step + 0.3 * self.velocity
        self.box, self.face, self.seen, self.missing_since = face.box, face, time, None


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def update(self, faces: Sequence[Face], time: float) -> None:
        """Afterwards, the tracks that were seen have no `missing_since`, and those that ended are gone."""
        costs = np.array(
            [[_surprise(track.expected(time), face.box) for face in faces] for track in self.tracks]
        ).reshape(len(self.tracks), len(faces))
        new = dict(enumerate(faces))
        for row, column in zip(*linear_sum_assignment(np.minimum(costs, _FURTHEST)), strict=True):
            if costs[row, column] < _FURTHEST:
                self.tracks[row].move(new.pop(column), time, costs[row, column])
        for track in self.tracks:
            if track.seen < time and track.missing_since is None:
                track.missing_since = time
        self.tracks = [
            track
            for track in self.tracks
            if track.missing_since is None or time - track.missing_since < LIFETIME
        ] + [Track(face.box, face, time) for face in new.values()]


def _surprise(expected: Box, found: Box) -> float:
    """How far a face is from what was expected, in face sizes, counting a change of size as well."""
    return math.dist(expected.centre, found.centre) / expected.side + 1.5 * abs(
        math.log(found.side / expected.side)
    )
