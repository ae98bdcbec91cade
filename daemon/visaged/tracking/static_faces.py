"""Tells posters and framed photos from people, by their never moving."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from visaged.detection.quality import pattern_of
from visaged.records import Box, Floats, Picture
from visaged.tracking.tracker import Track

_STILL_AFTER = 3.0  # seconds
_STATIC_AFTER = 30.0
_REMEMBERED = 32
SAME_PLACE = 0.7  # overlap; a detector's box trembles even on a still picture
_SAME_PIXELS, _SAME_IN_OTHER_LIGHT = 0.95, 0.85  # correlations


@dataclass(frozen=True, eq=False)
class _Patch:
    """The pixels at a fixed place, which unlike an aligned crop do not tremble with the landmarks."""

    box: Box
    since: float
    pattern: Floats | None  # None for a face on the move, whose pixels are not worth cutting out

    def holds(self, box: Box, picture: Picture, least_likeness: float) -> bool:
        if self.pattern is None or self.box.overlap(box) < SAME_PLACE:
            return False
        return bool(_pattern_at(picture, self.box) @ self.pattern > least_likeness)


class StaticFaces:
    """A poster gives one visit. When it shows again after dark, or from behind someone, it gives no other."""

    def __init__(self) -> None:
        self._start: float | None = None
        self._patches: dict[Track, _Patch] = {}
        self._known: deque[_Patch] = deque(maxlen=_REMEMBERED)
        self.tracks: set[Track] = set()  # those that show a known static face

    def update(self, tracks: Iterable[Track], picture: Picture, time: float) -> None:
        self._start = time if self._start is None else self._start
        before, self._patches = self._patches, {}
        for track in tracks:
            box, patch = track.outline, before.get(track)
            if patch and track.seen < time:
                self._patches[track] = patch
                continue
            if patch is None or not patch.holds(box, picture, _SAME_PIXELS):
                halted = patch is None or patch.box.overlap(box) >= SAME_PLACE
                patch = _Patch(box, time, _pattern_at(picture, box) if halted else None)
            self._patches[track] = patch
            if any(known.holds(box, picture, _SAME_IN_OTHER_LIGHT) for known in self._known):
                self.tracks.add(track)
                continue
            self.tracks.discard(track)
            # What was there from the first second needs less time to count as part of the scene.
            if time - patch.since >= (_STILL_AFTER if patch.since - self._start < 1 else _STATIC_AFTER):
                self._known.append(patch)
        self.tracks &= self._patches.keys()

    def is_unchanged(self, track: Track) -> bool:
        return track.seen > self._patches[track].since

    def is_still(self, track: Track) -> bool:
        return track in self._patches and track.seen - self._patches[track].since >= _STILL_AFTER


def _pattern_at(picture: Picture, box: Box) -> Floats:
    return pattern_of(picture.cut(box, min(1, 48 / box.side))[0])
