"""Plays the segments of a stream as if they were one file."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from visaged.capture.remux import can_follow
from visaged.errors import SourceError
from visaged.pipeline.recording import packets_of
from visaged.recordings.joining import ROUNDING
from visaged.recordings.segment import Segment
from visaged.records import Packet
from visaged.settings.camera import CameraSettings


class Place(NamedTuple):
    segment: int  # its index in the stream
    offset: float  # seconds into that file


class Playback:
    def __init__(self, stream: Sequence[Segment], first: Place, like: CameraSettings | None) -> None:
        """It begins at a keyframe near `first`."""
        self._stream, self._first, self._like = stream, first, like
        self._starts: list[float] = []  # the stream time of each segment from the first on
        self._end = 0.0  # the stream time at which the latest picture ends
        self._latest: Packet | None = None  # None where nothing can build on it

    def packets(self, index: int) -> Iterator[Packet]:
        """Of each segment in turn. Their `codec` stays the same for as long as one decoder can go on."""
        segment = self._stream[index]
        pause = segment.start - self._stream[index - 1].end if self._starts else 0
        start = self._end = self._end + (pause if pause >= ROUNDING else 0)
        self._starts.append(start)
        before, self._latest = self._latest, None
        has_keyframe, offset = False, self._first.offset if index == self._first.segment else 0
        try:
            for own in packets_of(segment.path, like=self._like, start=offset):
                if self._latest is None and before and own.data.is_keyframe and not can_follow(before, own):
                    before = None
                has_keyframe |= own.data.is_keyframe
                lead = before or own
                self._end = max(self._end, start + own.time + segment.step)
                self._latest = replace(
                    own,
                    time=start + own.time,
                    clock=segment.start + own.time,
                    codec=lead.codec,
                    template=lead.template,
                )
                yield self._latest
        except SourceError:
            # A short segment may hold no keyframe, which is no fault where it builds on the last.
            if has_keyframe or not (before and self._latest):
                self._latest = None
                raise

    def place_of(self, stream_time: float) -> Place:
        at = max(0, bisect_right(self._starts, stream_time + 1e-3) - 1)  # events round their times
        return Place(self._first.segment + at, max(0.0, round(stream_time - self._starts[at], 3)))
