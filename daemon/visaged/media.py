"""A visit's scene or clip, as it passes from the pipeline to whatever holds it."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from typing import Literal, NamedTuple

MediaKind = Literal["scene", "clip"]
SUFFIXES: dict[MediaKind, str] = {"scene": "jpg", "clip": "mp4"}
_UNTRACKED = 2.0  # seconds for which someone may be in view before and after their visit


class Span(NamedTuple):
    """A stretch of one camera's time, in Unix seconds."""

    camera: str
    start: float
    end: float

    @classmethod
    def of_stay(cls, camera: str, first_seen: float, last_seen: float) -> "Span":
        return cls(camera, first_seen - _UNTRACKED, last_seen + _UNTRACKED)


class SpanSet:
    def __init__(self) -> None:
        self._spans: list[Span] = []  # in order, and apart

    def update(self, spans: Iterable[Span]) -> bool:
        """Returns whether it grew."""
        merged: list[Span] = []
        for span in sorted([*self._spans, *spans]):
            if merged and merged[-1].camera == span.camera and span.start <= merged[-1].end:
                merged[-1] = merged[-1]._replace(end=max(merged[-1].end, span.end))
            else:
                merged.append(span)
        before, self._spans = self._spans, merged
        return merged != before

    def overlaps(self, span: Span) -> bool:
        place = bisect_right(self._spans, (span.camera, span.end, math.inf))
        before = self._spans[place - 1] if place else None
        return before is not None and before.camera == span.camera and before.end >= span.start


class Media(NamedTuple):
    visit: str
    kind: MediaKind
    span: Span  # that it shows
    content: bytes  # a JPEG or an MP4 file
