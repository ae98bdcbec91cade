"""Packets in, pictures out."""

from collections.abc import Iterable, Iterator

import av

from visaged.capture.picture import VideoPicture
from visaged.records import Packet
from visaged.tally import Tally

_TICKS = 1_000_000  # a second


class Decoder:
    """Marks every picture from a damaged packet to the next keyframe, since each builds on the last."""

    def __init__(self, codec: av.VideoCodecContext, tally: Tally) -> None:
        self._codec = codec
        self._tally = tally
        self._clock_offset = 0.0
        self._damaged = False

    @property
    def reorders(self) -> bool:
        return bool(self._codec.has_b_frames)

    def decode(self, packet: Packet) -> list[VideoPicture]:
        # The decoder hands a packet's pts on to its frame, whenever that comes out.
        packet.data.pts, packet.data.dts = round(packet.time * _TICKS), None
        self._clock_offset = packet.clock - packet.time
        self._damaged = packet.data.is_corrupt or (self._damaged and not packet.data.is_keyframe)
        return self._run(packet.data)

    def drain(self) -> list[VideoPicture]:
        """The pictures that reordering still holds back. The next packet must be a keyframe."""
        pictures = self._run(None)
        self._codec.flush_buffers()
        return pictures

    def _run(self, data: "av.Packet[av.VideoStream] | None") -> list[VideoPicture]:
        with self._tally.timing("decode"):
            try:
                frames = self._codec.decode(data)
            except av.FFmpegError:
                frames, self._damaged = [], True
        self._damaged |= any(frame.is_corrupt for frame in frames)
        self._tally.counts["decoded"] += len(frames)
        self._tally.counts["damaged"] += self._damaged
        times = ((frame, frame.pts / _TICKS) for frame in frames if frame.pts is not None)
        return [VideoPicture(frame, time, time + self._clock_offset, self._damaged) for frame, time in times]


def all_pictures(packets: Iterable[Packet]) -> Iterator[VideoPicture]:
    """Every picture of a recording, for the few jobs that want no gate."""
    decoder = None
    for packet in packets:
        decoder = decoder or Decoder(packet.codec, Tally())
        yield from decoder.decode(packet)
    if decoder:
        yield from decoder.drain()
