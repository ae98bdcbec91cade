"""Tells posters and framed photos from people, by their never moving."""

from collections import deque
from collections.abc import Iterable

from visaged.records import Face
from visaged.tracking.quality import likeness
from visaged.tracking.tracker import Track

_LIFELESS_AFTER = 3.0  # seconds; no living face keeps its pixels this long
_FIXTURE_AFTER = 30.0
_REMEMBERED = 32


class Fixtures:
    """A poster gives one visit. When it shows again after dark, or from behind someone, it gives no other."""

    def __init__(self) -> None:
        self._start: float | None = None
        self._resting: dict[Track, tuple[Face, float]] = {}  # how each has looked, and since when
        self._known: deque[Face] = deque(maxlen=_REMEMBERED)

    def update(self, tracks: Iterable[Track], time: float) -> None:
        self._start = time if self._start is None else self._start
        before, self._resting = self._resting, {}
        for track in tracks:
            pose, since = before.get(track, (track.face, time))
            if track.missing_since is None and not _unmoved(pose, track.face, 0.9):
                pose, since = track.face, time
            self._resting[track] = pose, since
            # What was there from the first picture needs less time to count as part of the scene.
            if time - since >= (_LIFELESS_AFTER if since == self._start else _FIXTURE_AFTER):
                self._remember(pose)

    def is_lifeless(self, track: Track) -> bool:
        return track.seen - self._resting[track][1] >= _LIFELESS_AFTER

    def is_known(self, face: Face) -> bool:
        return any(_unmoved(known, face, 0.7) for known in self._known)  # the light may have changed

    def _remember(self, face: Face) -> None:
        if not self.is_known(face):
            self._known.append(face)


def _unmoved(before: Face, now: Face, least_likeness: float) -> bool:
    return before.box.overlap(now.box) > 0.8 and likeness(before, now) > least_likeness
