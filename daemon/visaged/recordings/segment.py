"""One file, and when it began, as far as its headers and its path say."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

import av
from av.container import InputContainer

from visaged.capture.container import open_container
from visaged.capture.stream import USUAL_RATE
from visaged.recordings.names import time_in
from visaged.settings.section import as_typed

TimeSource = Literal["start", "metadata", "name"]

_EARLIEST = 978_307_200  # 2001. A clock that was never set says 1904, 1970, 1980 or 2000.
_SAME = 2.0  # seconds by which two stamps of one moment may differ
_DISAGREEMENT = 60.0  # seconds


class Dating(NamedTuple):
    start: float = 0  # Unix seconds; where there is no source, seconds from the stream's start
    source: TimeSource | None = None
    by_name: float | None = None  # where the name gives quite another time than the one that was taken


class Encoding(NamedTuple):
    codec: str
    width: int  # 0 in a transport stream that has no keyframe
    height: int

    def may_be(self, other: "Encoding") -> bool:
        return self == other or (self.codec == other.codec and not (self.width and other.width))


@dataclass(slots=True, eq=False)
class Segment:
    path: str  # as it was given
    dating: Dating
    series: str | None = None  # see `NamedTime`
    encoding: Encoding | None = None  # None for a pipe, or a file that does not open
    duration: float = 0  # seconds, as are the next two
    step: float = 1 / USUAL_RATE  # between frames
    first_stamp: float = 0  # by the container's own clock
    opens_with_keyframe: bool = True

    @property
    def start(self) -> float:
        return self.dating.start

    @property
    def end(self) -> float:
        return self.start + self.duration


def opened(path: str) -> InputContainer:
    return open_container(f"file:{as_typed(path)}")


def segment_at(path: str, prefer_name: bool = False) -> Segment:
    """Never fails: what is wrong with a file is said when it is played."""
    absolute = os.path.normpath(as_typed(path))
    named = time_in(absolute)
    segment, tags = Segment(path, Dating(), named.series if named else None), {}
    if os.path.isfile(absolute):  # noqa: PTH113 - a pipe can be read only once
        with suppress(av.FFmpegError, OSError), opened(path) as container:
            if container.streams.video and container.streams.video[0].codec_context:
                tags = container.streams.video[0].metadata | container.metadata
                _measure(segment, container)
    segment.dating = dating_of(tags, segment.duration, named.start if named else None, prefer_name)
    return segment


def _measure(segment: Segment, container: InputContainer) -> None:
    video = container.streams.video[0]
    codec, tick = video.codec_context, float(video.time_base or 0)
    packets = (packet for packet in container.demux(video) if packet.size)
    if (first := next(packets, None)) is None:
        return
    segment.encoding = Encoding(codec.name, codec.width, codec.height)
    segment.opens_with_keyframe = first.is_keyframe
    segment.step = 1 / float(video.guessed_rate or USUAL_RATE)
    segment.first_stamp = (video.start_time or 0) * tick
    segment.duration = (
        (video.duration or 0) * tick
        or (container.duration or 0) / av.time_base
        or (1 + sum(1 for _ in packets)) * segment.step  # a bare stream declares none
    )


def dating_of(tags: Mapping[str, str], duration: float, named: float | None, prefer_name: bool) -> Dating:
    named = _plausible(named)
    created = _created(tags, duration, named)
    if named is not None and (created is None or prefer_name):
        return Dating(named, "name")
    if created is None:
        return Dating()
    disagrees = named is not None and abs(created - named) > _DISAGREEMENT
    return Dating(created, "metadata", named if disagrees else None)


def _created(tags: Mapping[str, str], duration: float, named: float | None) -> float | None:
    # An iPhone's `creation_time` is that of the export, but this one survives it.
    if (shot := _parsed(tags.get("com.apple.quicktime.creationdate", ""))) is not None:
        return shot
    created = _parsed(tags.get("creation_time", ""))
    if created is None:
        return None
    # Android stamps a file as it closes it. So do some recorders, which only their names give away.
    is_end = any(tag.startswith("com.android.") for tag in tags)
    if named is not None and min(abs(created - named), abs(created - duration - named)) <= _SAME:
        is_end = abs(created - duration - named) < abs(created - named)
    return created - duration if is_end else created


def _parsed(stamp: str) -> float | None:
    """One without a zone, as in AVI, is local."""
    with suppress(ValueError, OverflowError):
        return _plausible(datetime.fromisoformat(stamp.strip()).timestamp())
    return None


def _plausible(seconds: float | None) -> float | None:
    return seconds if seconds is not None and _EARLIEST <= seconds <= time.time() + 86400 else None
