"""Shares a long stream between cores, without cutting a visit in two.

Each part is played from its own start, and on past its end until no one is about. The next part's findings
count from there. Where someone is always about, one part so covers the others, which are given up. So are
those whose first keyframe the part before does not meet at the same time, as where timestamps are broken.
"""

import math
import threading
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from visaged.detection.mounting import FaultSigns, Mounting
from visaged.errors import SourceError
from visaged.faults import EXPLANATIONS
from visaged.parallel import on_all_cores
from visaged.pipeline.recording import packets_of
from visaged.plugins import Progress
from visaged.recordings.findings import ScanEvent, ScanProblem
from visaged.recordings.playback import Place
from visaged.recordings.segment import Segment
from visaged.records import Packet

PART_SECONDS = 120.0
_MOST_PARTS = 256  # of one file, since each reads its whole index
_LULL = 3.0  # seconds with no open visit, so that the next part too has surely ended its own
_SAME_TIME = 0.002  # seconds


class Start(NamedTuple):
    """Where a part begins: with a file, or at a keyframe inside one."""

    place: Place
    byte: int = -1  # of the keyframe
    sought: float = 0  # the offset that leads to it


class Passed(NamedTuple):
    part: int  # none before this one will take over


class HandedOver(NamedTuple):
    place: Place  # visits that begin after it are the next part's


class Placed(NamedTuple):
    place: Place  # where its visit began
    finding: ScanEvent


Step = Passed | HandedOver | Placed | ScanProblem | FaultSigns


class Meter:
    """One progress bar for all the parts of a stream. Any thread may call it."""

    def __init__(self, stream: list[Segment], starts: list[Start], progress: Progress) -> None:
        self._task, self._progress, self._lock = stream[0].path, progress, threading.Lock()
        self._origins = list(accumulate((each.duration for each in stream), initial=0.0))  # by segment
        self._total = math.ceil(self._origins[-1])
        self._bounds = [self._second_of(start.place) for start in starts]
        self._played = [0] * len(starts)  # seconds of each part, by whichever has come furthest in it
        self._is_finished = False

    def advance(self, place: Place) -> None:
        second = self._second_of(place)
        part = bisect_right(self._bounds, second) - 1
        with self._lock:
            self._played[part] = max(self._played[part], second + 1 - self._bounds[part])
            if not self._is_finished:
                self._progress(self._task, min(sum(self._played), self._total - 1), self._total)

    def finish(self) -> None:
        with self._lock:
            if not self._is_finished:
                self._is_finished = True
                self._progress(self._task, self._total or 1, self._total or 1)

    def _second_of(self, place: Place) -> int:
        return int(self._origins[place.segment] + place.offset)


@dataclass
class _Coverage:
    """How far the parts of one stream have been taken. Only the thread that takes them writes to it."""

    leader: int = 0  # the part that is being taken
    passed: int = 0
    handover: Place = Place(-1, 0)  # noqa: RUF009 - it is immutable
    problems: set[ScanProblem] = field(default_factory=set)
    mounting: Mounting = field(default_factory=Mounting)


@dataclass(frozen=True)
class Part:
    stream: list[Segment]
    starts: list[Start]  # of all the stream's parts
    number: int
    coverage: _Coverage
    meter: Meter

    @property
    def start(self) -> Start:
        return self.starts[self.number]

    @property
    def is_superseded(self) -> bool:
        return self.coverage.leader != self.number < self.coverage.passed

    def taken(self, steps: Iterable[Step]) -> Iterator[tuple[ScanEvent | ScanProblem, bool]]:
        """Each item, and whether it is news. The parts of a stream must be taken in order."""
        coverage, counts = self.coverage, not self.is_superseded
        if counts:
            coverage.leader = self.number
        since = coverage.handover
        for step in steps:
            match step:
                case Placed(place, finding):
                    yield finding, counts and place > since
                case Passed(part) if counts:
                    coverage.passed = part
                case HandedOver(place) if counts:
                    coverage.handover = max(since, place)
                case ScanProblem() if counts:
                    yield step, step not in coverage.problems
                    coverage.problems.add(step)
                case FaultSigns() if counts:
                    coverage.mounting.extend(step)
        if self.number == len(self.starts) - 1:
            self.meter.finish()
            for fault in coverage.mounting.faults:
                yield ScanProblem(f"{self.stream[0].path}: {EXPLANATIONS[fault]}", is_failure=False), True


def parts_of(stream: list[Segment], progress: Progress, whole: bool = False) -> list[Part]:
    """They depend on the stream alone, so that the findings are the same on any number of cores."""
    return parts_at(stream, [Start(Place(0, 0))] if whole else list(_starts_in(stream)), progress)


def parts_at(stream: list[Segment], starts: list[Start], progress: Progress) -> list[Part]:
    coverage, meter = _Coverage(), Meter(stream, starts, progress)
    return [Part(stream, starts, number, coverage, meter) for number in range(len(starts))]


def _starts_in(stream: list[Segment]) -> Iterator[Start]:
    seconds = math.inf  # since the last part that began with a file
    for index, segment in enumerate(stream):
        if seconds >= PART_SECONDS:
            seconds = 0
            yield Start(Place(index, 0))
        seconds += segment.duration
        yield from _starts_inside(segment, index)


def _starts_inside(segment: Segment, index: int) -> Iterator[Start]:
    def start_at(offset: float) -> Start | None:
        # The file is opened anew, as the part will open it, since where a seek lands may depend on the last.
        with suppress(SourceError):
            for packet in packets_of(segment.path, start=offset):
                byte = packet.data.pos if packet.data.is_keyframe else None
                return Start(Place(index, packet.time), byte, offset) if byte else None
        return None

    count = min(round(segment.duration / PART_SECONDS), _MOST_PARTS)
    last = Start(Place(index, 0))
    for start in on_all_cores(start_at, (segment.duration * each / count for each in range(1, count))):
        if start and start.place > last.place and start.byte > last.byte:
            yield (last := start)


class Handover:
    """Waits for a time at which no one is about, and which a later part has seen come too."""

    def __init__(self, part: Part) -> None:
        self.since = math.inf  # the stream time at which the lull began
        self._starts, self._ahead = part.starts, part.number + 1
        self._met: int | None = None  # the latest part whose start was played
        self._successor: int | None = None

    @property
    def passed(self) -> Passed:
        return Passed(self._successor or self._ahead)

    def has_come(self, packet: Packet, place: Place, is_busy: bool) -> bool:
        """Only at a keyframe, since the next part may have seen nothing before one."""
        here = place.segment, (packet.data.pos or 0) if packet.data.is_keyframe else 0
        while self._ahead < len(self._starts):
            start = self._starts[self._ahead]
            if here < (there := (start.place.segment, start.byte)):
                break
            if not start.sought or (here == there and abs(place.offset - start.place.offset) < _SAME_TIME):
                self._met = self._ahead
            self._ahead += 1
        if is_busy or self._successor is None:
            self._successor, self.since = self._met, math.inf
        else:
            self.since = min(self.since, packet.time)
        return packet.data.is_keyframe and packet.time - self.since >= _LULL
