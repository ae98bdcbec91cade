"""Shares a long stream between cores, without cutting a visit in two.

Each part is played from its own start, and on past its end until no one is about. The next part's findings
count from there. Where someone is always about, one part so covers the others, which are given up.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from visaged.recordings.findings import Finding, Problem
from visaged.recordings.playback import Place
from visaged.recordings.segment import Segment
from visaged.records import Packet

PART_SECONDS = 120.0
_LULL = 3.0  # seconds with no open visit, so that the next part too has surely ended its own


class Entered(NamedTuple):
    segment: int


class HandedOver(NamedTuple):
    place: Place  # visits that begin after it are the next part's


class Placed(NamedTuple):
    place: Place  # where its visit began, or the start of the file that has the problem
    item: Finding | Problem


Step = Entered | HandedOver | Placed


@dataclass
class _Coverage:
    """How far the parts of one stream have been taken. Only the thread that takes them writes to it."""

    leader: int = 0  # the first segment of the part that is being taken
    entered: int = -1  # the latest segment
    handover: Place = Place(-1, 0)  # noqa: RUF009 - it is immutable
    problems: set[Problem] = field(default_factory=set)


@dataclass(frozen=True)
class Part:
    stream: list[Segment]
    first: int
    stop: int  # the first segment of the next part
    coverage: _Coverage

    @property
    def is_superseded(self) -> bool:
        return self.coverage.leader != self.first and self.coverage.entered >= self.stop

    def taken(self, steps: Iterable[Step]) -> Iterator[tuple[Finding | Problem, bool]]:
        """Each item, and whether it is news. The parts of a stream must be taken in order."""
        coverage, counts = self.coverage, not self.is_superseded
        if counts:
            coverage.leader = self.first
        since = coverage.handover
        for step in steps:
            match step:
                case Entered(segment) if counts:
                    coverage.entered = max(coverage.entered, segment)
                case HandedOver(place) if counts:
                    coverage.handover = max(since, place)
                case Placed(_, Problem() as problem):
                    yield problem, problem not in coverage.problems
                    coverage.problems.add(problem)
                case Placed(place, item):
                    yield item, counts and place > since


def parts_of(stream: list[Segment]) -> Iterator[Part]:
    coverage, first, seconds = _Coverage(), 0, 0.0
    for stop, segment in enumerate(stream, 1):
        seconds += segment.duration
        if seconds >= PART_SECONDS or stop == len(stream):
            yield Part(stream, first, stop, coverage)
            first, seconds = stop, 0


class Lull:
    """Waits, past a part's end, for a time at which no one is about."""

    def __init__(self) -> None:
        self.since = math.inf  # stream time

    def has_come(self, packet: Packet, is_busy: bool) -> bool:
        """Only at a keyframe, since the next part may have seen nothing before one."""
        self.since = math.inf if is_busy else min(self.since, packet.time)
        return packet.data.is_keyframe and packet.time - self.since >= _LULL
