"""Decodes packets to pictures, and tracks which of them are damaged."""

import math
from collections.abc import Iterable, Iterator

import av
from av.codec.context import Flags2
from av.video.frame import PictureType

from visaged.capture.loss import LossCheck
from visaged.capture.picture import VideoPicture
from visaged.capture.refresh import RefreshCheck
from visaged.records import Framing, Packet
from visaged.stats import PipelineStats

_TICKS = 1_000_000  # a second
_REFRESH = 5.0  # seconds in which an intra refresh is taken to have swept damage away
_KEYFRAME_OVERDUE = 30.0  # seconds after which a damaged stream may have no more keyframes


class Decoder:
    """Flags as damaged every picture from a damaged packet to the next keyframe, as each builds on the last.

    It can start without a keyframe, and then gives no picture until one comes or intra refresh makes one.
    """

    def __init__(self, codec: av.VideoCodecContext, stats: PipelineStats) -> None:
        self.gradual = False  # whether it is doing without keyframes, and so must be given every packet
        self._codec = codec
        self._stats = stats
        self._clock_offset = 0.0
        self._framing = Framing()
        self._damaged = False
        self._loss = LossCheck()
        self._flushed = True
        self._joining: RefreshCheck | None = None  # while its pictures are not yet whole
        self._now = self._last_keyframe = self._last_damage = self._healed = -math.inf

    @property
    def reorders(self) -> bool:
        return bool(self._codec.has_b_frames)

    def decode(self, packet: Packet) -> list[VideoPicture]:
        # The decoder hands a packet's pts on to its frame, whenever that comes out.
        packet.data.pts, packet.data.dts = round(packet.time * _TICKS), None
        self._now, self._clock_offset = packet.time, packet.clock - packet.time
        self._framing = packet.framing
        if packet.data.is_keyframe:
            self._last_keyframe = packet.time
        overdue = self._damaged and not self.gradual and packet.time - self._last_keyframe > _KEYFRAME_OVERDUE
        if overdue or (self._flushed and (self.gradual or not packet.data.is_keyframe)):
            self.gradual, self._joining, self._damaged = True, RefreshCheck(self._codec), False
        self._flushed = False
        if packet.time - self._last_damage > _REFRESH if self.gradual else packet.data.is_keyframe:
            self._healed = packet.time if self._damaged else self._healed
            self._damaged = False
        if self._loss.follows_a_loss(packet) or packet.data.is_corrupt:
            self._note_damage()
        # Without this flag, FFmpeg gives no picture that builds on a missing one.
        show_all = Flags2.show_all.value
        self._codec.flags2 = self._codec.flags2 & ~show_all | (show_all if self.gradual else 0)
        return self._run(packet.data)

    def drain(self) -> list[VideoPicture]:
        """The pictures that reordering still holds back. The next packet starts afresh."""
        pictures = self._run(None)
        self._codec.flush_buffers()
        self._flushed, self._healed = True, -math.inf
        return pictures

    def _run(self, data: "av.Packet[av.VideoStream] | None") -> list[VideoPicture]:
        with self._stats.timing("decode"):
            try:
                frames = self._codec.decode(data)
            except av.FFmpegError:
                frames = []
                self._note_damage()
            if self._joining and data is not None and self._joining.is_whole(data, frames):
                self._joining = None
        self._stats.counts["decoded"] += len(frames)
        whole = []
        for frame in frames:
            self._observe(frame)
            if not self._joining and frame.pts is not None:
                whole.append((frame, frame.pts / _TICKS))
        self._stats.counts["damaged"] += self._damaged
        # A container's pixel aspect wins, as in a player. The codec knows its own once it has decoded.
        declared = self._framing.pixel_aspect or float(self._codec.sample_aspect_ratio or 1)
        framing = self._framing._replace(pixel_aspect=declared if 0.2 < declared < 5 else 1)
        # With B-frames, pictures from before a keyframe come out after it.
        return [
            VideoPicture(
                frame, time, time + self._clock_offset, self._damaged or time < self._healed - 1e-3, framing
            )
            for frame, time in whole
        ]

    def _observe(self, frame: av.VideoFrame) -> None:
        if frame.key_frame and frame.pict_type == PictureType.P:
            self.gradual = True  # H.264 calls the start of an intra refresh a keyframe
        elif frame.key_frame and self.gradual:
            self.gradual, self._joining, self._damaged = False, None, False
        # Every H.265 picture that descends from a missing one is flagged, however long ago that was.
        if frame.is_corrupt and not self.gradual:
            self._note_damage()

    def _note_damage(self) -> None:
        if not self._joining:
            self._damaged, self._last_damage = True, self._now


def all_pictures(packets: Iterable[Packet]) -> Iterator[VideoPicture]:
    """Every picture of a recording, with no decode gate."""
    decoder = None
    for packet in packets:
        decoder = decoder or Decoder(packet.codec, PipelineStats())
        yield from decoder.decode(packet)
    if decoder:
        yield from decoder.drain()
