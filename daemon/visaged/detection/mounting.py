"""What a camera's faces show of how it is set up: which way is up, and whether its picture will do."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import cycle

from visaged.faults import CameraFault
from visaged.records import Face

_LEVEL = 15  # degrees within which a camera counts as mounted square
_SETTLED = 3  # faces

# Seconds of movement without a usable face.
_EAGER_FOR = 8.0  # until the way up is settled, every search also tries another
_DOUBT_AFTER = 20.0  # once it is settled
_LONGEST_PAUSE = 5.0
_BLIND_AT_FIRST, _BLIND_LATER = 20.0, 600.0  # before and after the camera's first usable face


class Mounting:
    """One for each camera. It outlasts the camera's connections."""

    def __init__(self) -> None:
        self.faceless_movement = 0.0  # seconds since the last usable face
        self.has_seen_a_face = False
        self._rolls: deque[float] = deque(maxlen=9)  # of the latest new faces, newest first
        self._roll: float | None = None
        self._distortions: deque[bool] = deque(maxlen=40)
        self._turns = cycle((90, -90, 180))
        self._next_try = 0.0

    def roll(self, declared: float) -> float:
        """The degrees by which faces lean clockwise: as lately seen, or else as the settings declare."""
        return declared if self._roll is None else self._roll

    def turn_to_try(self) -> float | None:
        """A quarter or half turn at which to search as well, now and then while movement shows no face."""
        waited, settled = self.faceless_movement, len(self._rolls) >= _SETTLED
        if waited < max(self._next_try, _DOUBT_AFTER if settled else 0):
            return None
        self._next_try = waited + (0 if waited < _EAGER_FOR else min(waited / 4, _LONGEST_PAUSE))
        return next(self._turns)

    def note_roll(self, roll: float) -> None:
        """Takes the roll of a sure new face. The camera's is the median, and the newest in a tie."""
        self._rolls.appendleft(roll)
        median = min(self._rolls, key=lambda one: sum(_between(one, other) for other in self._rolls))
        square = 90 * round(median / 90)
        self._roll = square if _between(median, square) < _LEVEL else median

    def note_proportions(self, distorted: bool) -> None:
        self._distortions.append(distorted)

    def note_faces(self, faces: Sequence[Face], movement: float) -> None:
        """Takes a picture's faces, and the seconds of movement that it stands for."""
        self.faceless_movement += movement
        if any(face.flaw is None for face in faces):
            self.has_seen_a_face, self.faceless_movement, self._next_try = True, 0, 0

    def extend(self, later: "Mounting") -> None:
        """Takes the faults of a later stretch of the same recording."""
        before = 0 if later.has_seen_a_face else self.faceless_movement
        self.faceless_movement = before + later.faceless_movement
        self.has_seen_a_face |= later.has_seen_a_face
        self._distortions += later._distortions

    @property
    def is_distorted(self) -> bool:
        return sum(self._distortions) > len(self._distortions) / 2

    @property
    def faults(self) -> list[CameraFault]:
        if self.is_distorted and sum(self._distortions) >= _SETTLED:
            return ["distorted"]
        blind = self.faceless_movement > (_BLIND_LATER if self.has_seen_a_face else _BLIND_AT_FIRST)
        return ["no_usable_face"] if blind else []


def _between(a: float, b: float) -> float:
    return abs(math.remainder(a - b, 360))
