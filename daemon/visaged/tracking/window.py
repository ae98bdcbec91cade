"""A track's sliding window of crops, and which of them is worth the cost of embedding."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from visaged.records import Face, Floats

SIZE = 5  # frames of evidence: the strongest of the recent ones
_EVIDENCE_LASTS = 20.0  # seconds
_WAITING_VIEWS = 16
_LATEST_VIEWS = 3

_GOOD = 0.7  # a view of this quality is embedded at once
_MUCH_BETTER = 1.35
# Seconds between looks. Views that are closer together than the first are too alike to add anything.
_FILLING_PAUSE, _CONFIRMING_PAUSE = 0.09, 0.19
_PATIENCE = 0.9  # for which a poor view waits for a better one
_FIRST_PAUSE, _FIRST_CHECK = 0.38, 2.0  # once it is full, without and with a name; they double each time
_LONGEST_PAUSE = 4.0


@dataclass(frozen=True, eq=False)
class _KeptView:
    feature: Floats
    strength: float
    time: float


class Window:
    def __init__(self) -> None:
        self._waiting: deque[Face] = deque(maxlen=_WAITING_VIEWS)
        self._evidence: list[_KeptView] = []
        self._best_quality = 0.0
        self._since = 0.0  # of the last look, or the first view
        self._looks = 0
        self._pause = _FIRST_PAUSE

    def __len__(self) -> int:
        return len(self._evidence)

    @property
    def features(self) -> Floats:
        """(frames, features), unprojected so that they outlast a change of gallery."""
        return np.array([each.feature for each in self._evidence])

    @property
    def latest(self) -> float:
        """When it last gained a view."""
        return self._evidence[-1].time if self._evidence else -math.inf

    def views_stronger_than(self, strength: float) -> int:
        return sum(each.strength >= strength for each in self._evidence)

    def add(self, face: Face, time: float) -> None:
        if not self._waiting and not self._looks:
            self._since = time
        self._waiting.append(face)

    def discard_waiting(self) -> None:
        self._waiting.clear()

    def is_due(self, time: float, named: bool, doubted: bool) -> bool:
        """Whether to embed now. `doubted` means that the track may have jumped to someone else."""
        if not self._waiting:
            return False
        quality, waited = max(face.quality for face in self._waiting), time - self._since
        promising = quality >= _GOOD
        if not self._looks:
            return promising or waited >= _PATIENCE
        # Views that prove too weak to keep must not be tried at this pace for ever.
        if len(self) < SIZE and self._looks < 2 * SIZE:
            return waited >= (_PATIENCE if not promising else _CONFIRMING_PAUSE if named else _FILLING_PAUSE)
        if named:
            return waited >= (_PATIENCE if doubted else max(self._pause, _FIRST_CHECK))
        if promising and (
            (doubted and waited >= _FIRST_PAUSE) or quality >= self._best_quality * _MUCH_BETTER
        ):
            return True
        return waited >= self._pause + (0 if promising else _PATIENCE)

    def take(self, time: float, checking: bool = False) -> list[Face]:
        """The waiting views, best first. A check is of who is there now, so it prefers the latest."""
        newest_first = list(reversed(self._waiting))
        choices = _LATEST_VIEWS if checking else len(newest_first)
        views = sorted(newest_first[:choices], key=lambda face: -face.quality) + newest_first[choices:]
        self._waiting.clear()
        if views:
            self._looks += 1
            self._pause = min(_LONGEST_PAUSE, 2 * self._pause) if self._looks > SIZE else _FIRST_PAUSE
            self._best_quality, self._since = max(self._best_quality, views[0].quality), time
        return views

    def keep(self, feature: Floats, time: float) -> None:
        recent = [each for each in self._evidence if time - each.time < _EVIDENCE_LASTS]
        recent.sort(key=lambda each: -each.strength)
        self._evidence = [*recent[: SIZE - 1], _KeptView(feature, float(np.linalg.norm(feature)), time)]

    def hurry(self) -> None:
        self._pause = _FIRST_PAUSE
