"""Cuts a short clip of each visit from the packets that have just passed."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, takewhile

import av

from visaged.capture.remux import as_mp4, can_follow
from visaged.media import Media, Span
from visaged.records import Packet

log = logging.getLogger(__name__)

BEFORE, AFTER, LONGEST = 2.0, 1.0, 15.0  # seconds: before a visit, after it, and from its start
MAX_BYTES = 32_000_000  # of one clip, and of the recent packets
_HELD = BEFORE + 3  # seconds, since the decode gate may notice a visit late
_BREAK = 5.0  # seconds without a packet, across which no clip runs


@dataclass
class _Run:
    """Packets from a keyframe on."""

    packets: list[Packet] = field(default_factory=list)
    size: int = 0

    def add(self, packet: Packet) -> None:
        self.packets.append(packet)
        self.size += packet.data.size


@dataclass
class _Take(_Run):
    until: float = 0  # stream time
    is_announced: bool = False
    is_complete: bool = False


class ClipRecorder:
    def __init__(self, camera: str) -> None:
        self._camera = camera
        self._recent: deque[_Run] = deque()  # a run for each keyframe
        self._takes: dict[str, _Take] = {}  # by visit
        self._latest: Packet | None = None

    def hold(self, packet: Packet) -> None:
        latest, self._latest = self._latest, packet
        is_broken = latest is not None and (
            packet.time - latest.time > _BREAK or not can_follow(latest, packet)
        )
        if is_broken:
            self._recent.clear()
        self._hold_recent(packet)
        for take in self._takes.values():
            is_over = packet.time > take.until or take.size > MAX_BYTES or (is_broken and bool(take.packets))
            take.is_complete |= is_over
            if not take.is_complete and (take.packets or packet.data.is_keyframe):
                take.add(packet)

    def begin(self, visit: str, start: float) -> None:
        """Does nothing for a visit that it knows. One may begin long before it is announced."""
        if visit not in self._takes:
            take = self._takes[visit] = _Take(until=start + LONGEST)
            runs = list(self._recent)
            early = sum(run.packets[0].time <= start - BEFORE for run in runs)
            for packet in chain.from_iterable(run.packets for run in runs[max(0, early - 1) :]):
                take.add(packet)

    def announce(self, visit: str, start: float) -> None:
        self.begin(visit, start)
        self._takes[visit].is_announced = True

    def end(self, visit: str, last_seen: float) -> None:
        if take := self._takes.get(visit):
            take.until, take.is_complete = min(take.until, last_seen + AFTER), True

    def cut(self, open_visits: Iterable[str], quarter_turns: int) -> Iterator[Media]:
        """Gives each announced visit's clip once, as soon as it is complete."""
        for visit, take in self._takes.items():
            if take.is_announced and take.is_complete and take.packets:
                packets, take.packets = take.packets, []
                yield from self._clip(visit, packets, take.until, quarter_turns)
        self._takes = {visit: self._takes[visit] for visit in open_visits if visit in self._takes}

    def _hold_recent(self, packet: Packet) -> None:
        recent = self._recent
        if packet.data.is_keyframe and packet.template:
            recent.append(_Run())
            while len(recent) > 1 and (
                (recent[1].packets or [packet])[0].time <= packet.time - _HELD
                or sum(run.size for run in recent) > MAX_BYTES
            ):
                recent.popleft()
        if recent:
            recent[-1].add(packet)
            if recent[-1].size > MAX_BYTES:
                recent.clear()

    def _clip(self, visit: str, held: list[Packet], until: float, quarter_turns: int) -> Iterator[Media]:
        packets = list(takewhile(lambda packet: packet.time <= until, held))
        if not packets or not packets[0].template:
            return
        try:
            content = as_mp4(packets, quarter_turns)
        except (av.FFmpegError, ValueError) as error:
            log.warning("camera %s: a visit has no clip: %s", self._camera, error)
        else:
            clocks = [packet.clock for packet in packets]
            yield Media(visit, "clip", Span(self._camera, min(clocks), max(clocks)), content)
