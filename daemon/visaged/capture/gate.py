"""Decides which packets are decoded, and which pictures are analysed.

Awake, it decodes up to each picture that is due, and no further. Asleep, it looks at keyframes alone and
holds the packets between them; when something changes it goes back and decodes what it held.
Where keyframes are too rare for that, it dozes through the last second before each, if the scene is still.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator

from visaged.capture.decoder import Decoder
from visaged.capture.picture import VideoPicture
from visaged.records import Packet
from visaged.stats import PipelineStats

LONGEST_BLINK = 1.1  # seconds unexamined: whatever is in view for a second must be seen
MAX_HELD_BYTES = 24_000_000
MAX_HELD_PACKETS = 2000
_IDLE_REPORT_LASTS = 1.35  # seconds; with no newer report from the substream, the main stream is decoded
_STREAM_SKEW = 1.0  # how far a substream may lag its main stream
_CALM_BEFORE_SLEEP = 0.9
_DOZE = 1.02  # seconds; a little over one, since timestamps are rounded
_MOST_REDECODED = 125  # packets; more would delay someone who arrives during a doze


class DecodeGate:
    def __init__(
        self, changed: Callable[[VideoPicture], bool], interval: float, stats: PipelineStats
    ) -> None:
        self.interval = interval  # seconds between analysed pictures
        self.newest: VideoPicture | None = None
        self.examined = -math.inf  # nothing unseen happened before this stream time
        self.unexamined = 0.0  # the seconds before the latest analysed picture of which nothing is known
        self._changed = changed
        self._stats = stats
        self._decoder: Decoder
        self._held: deque[Packet] = deque()
        self._held_bytes = 0
        self._decoded: deque[Packet] = deque(maxlen=_MOST_REDECODED)  # since the last keyframe
        self._started = False
        self.asleep = self._dozing = False
        self._now = self._keyframe = self._active = self._reported_idle = -math.inf
        self._keyframe_gap = 0.0

    def feed(self, packet: Packet) -> Iterator[VideoPicture]:
        is_keyframe = packet.data.is_keyframe
        if is_keyframe:
            self._keyframe_gap = packet.time - self._keyframe if self._started else 0
            self._keyframe = packet.time
        if not self._started:
            self._decoder = Decoder(packet.codec, self._stats)
        self._now = max(self._now, packet.time)
        if not self._started:
            # With intra refresh no keyframe may ever come, so decoding does not wait for one.
            self._started, self.asleep = True, is_keyframe
            yield from self._check_keyframe(packet) if is_keyframe else self._advance(packet)
        elif self.asleep:
            self._hold(packet)
            if self._must_wake(packet):
                yield from self.wake()
        elif self._dozing:
            yield from self._doze(packet)
        elif is_keyframe and self._may_sleep():
            yield from self._due(self._decoder.drain())
            self.asleep = True
            self._decoded.clear()
            self._release_all()
            yield from self._check_keyframe(packet)
        else:
            yield from self._advance(packet)

    def stay_awake(self) -> None:
        self._active, self._dozing = self._now, False

    def report_idle(self) -> None:
        """Takes a substream's report that the scene is still."""
        self._reported_idle = self._now
        if self.asleep:
            self._settle(self._now - _STREAM_SKEW)

    def wake(self) -> Iterator[VideoPicture]:
        self.stay_awake()
        if self.asleep:
            self.asleep = False
            for packet in self._release_all():
                yield from self._advance(packet)

    def catch_up(self) -> Iterator[VideoPicture]:
        """Decodes everything so far, which brings `newest` up to date."""
        yield from self.wake()
        yield from self._decode_held()

    def finish(self) -> Iterator[VideoPicture]:
        if self._started:
            yield from self.catch_up()
            yield from self._due(self._decoder.drain())

    def skip(self) -> Iterator[VideoPicture]:
        """Packets were lost, so decoding starts afresh."""
        if self._started:
            yield from self._due(self._decoder.drain())
        self._release_all()
        self._decoded.clear()
        self._started = self.asleep = self._dozing = False

    def _advance(self, packet: Packet) -> Iterator[VideoPicture]:
        if packet.data.is_keyframe and not (self._decoder.reorders or self._decoder.gradual):
            self._release_all()  # nothing that follows builds on them
        self._hold(packet)
        if self._is_due(packet.time) or self._is_full():
            yield from self._decode_held()
            self._dozing = self._may_doze(self.examined)

    def _doze(self, packet: Packet) -> Iterator[VideoPicture]:
        if packet.data.is_keyframe:
            earlier = [*self._decoded, *self._release_all()]
            self._decoded.clear()
            self._dozing = False
            if self._differs(packet):
                self.stay_awake()
                for each in [*earlier, packet]:  # the keyframe has wiped what they build on
                    yield from self._advance(each)
            else:
                self._decoded.append(packet)
        elif packet.time - self.examined > LONGEST_BLINK or self._is_full():
            yield from self._advance(packet)  # the keyframe is late
        else:
            self._hold(packet)

    def _may_doze(self, time: float) -> bool:
        """Whether the next keyframe is due within a second of `time`, and may stand for that second."""
        return (
            self._keyframe_gap > LONGEST_BLINK
            and 0 < self._keyframe + self._keyframe_gap - time <= _DOZE
            and self._is_calm()
            and bool(self._decoded and self._decoded[0].data.is_keyframe)
            and not (self._decoder.reorders or self._decoder.gradual or self._is_reported_idle())
        )

    def _is_due(self, time: float) -> bool:
        # Keeping step with the keyframes leaves the most packets undecoded before each.
        share = 0.5 if time == self._keyframe and self._keyframe_gap > self.interval else 0.95
        begins_doze = time > self.examined and self._may_doze(time) and not self._may_doze(self.examined)
        return begins_doze or time - self.examined >= self.interval * share

    def _decode_held(self) -> Iterator[VideoPicture]:
        for packet in self._release_all():
            if packet.data.is_keyframe:
                self._decoded.clear()
            self._decoded.append(packet)
            yield from self._due(self._decoder.decode(packet))

    def _due(self, pictures: list[VideoPicture]) -> Iterator[VideoPicture]:
        for picture in pictures:
            self.newest = picture
            if self._is_due(round(picture.time, 6)):
                self.unexamined, self.examined = picture.time - self.examined, picture.time
                yield picture

    def _is_reported_idle(self) -> bool:
        return self._now - self._reported_idle <= _IDLE_REPORT_LASTS

    def _is_calm(self) -> bool:
        return self._now - self._active >= _CALM_BEFORE_SLEEP

    def _may_sleep(self) -> bool:
        watched = self._keyframe_gap <= LONGEST_BLINK or self._is_reported_idle()
        return watched and not self._decoder.gradual and self._is_calm()

    def _check_keyframe(self, packet: Packet) -> Iterator[VideoPicture]:
        self._hold(packet)
        if not self._is_calm() or self._differs(packet):
            yield from self.wake()

    def _must_wake(self, packet: Packet) -> bool:
        unwatched = packet.time - self.examined
        idle = self._is_reported_idle()
        if (unwatched > LONGEST_BLINK and not idle) or self._is_full():
            return True
        # Where keyframes are frequent, as in MJPEG, the last one that comes in time will do.
        due = packet.data.is_keyframe and unwatched + self._keyframe_gap > 1
        return due and not idle and self._differs(packet)

    def _differs(self, keyframe: Packet) -> bool:
        pictures = self._decoder.decode(keyframe)
        if self._decoder.reorders or not pictures:
            pictures += self._decoder.drain()
        if not pictures:
            self._decoder.gradual = True  # what H.264 calls a keyframe may only begin an intra refresh
        if not pictures or self._changed(pictures[0]):
            self._decoder.drain()
            return True
        self.newest = pictures[0]
        self._settle(keyframe.time)
        return False

    def _settle(self, time: float) -> None:
        """Lets go of all that is not needed to decode from `time` on."""
        self.examined = max(self.examined, time)
        starts = (at for at, each in enumerate(self._held) if each.data.is_keyframe and each.time <= time)
        self._release(max(starts, default=0))

    def _hold(self, packet: Packet) -> None:
        self._held.append(packet)
        self._held_bytes += packet.data.size

    def _release(self, count: int) -> list[Packet]:
        packets = [self._held.popleft() for _ in range(count)]
        self._held_bytes -= sum(packet.data.size for packet in packets)
        return packets

    def _release_all(self) -> list[Packet]:
        return self._release(len(self._held))

    def _is_full(self) -> bool:
        return self._held_bytes > MAX_HELD_BYTES or len(self._held) > MAX_HELD_PACKETS
