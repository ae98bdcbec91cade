"""Writes a stream's packets as an MP4 file, with no re-encoding."""

import io
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, pairwise

import av

from visaged.records import Packet

_TICKS = 90_000  # a second
_TIME_BASE = Fraction(1, _TICKS)
_LAST_DURATION = _TICKS // 25


def template_of(video: av.VideoStream) -> av.VideoStream | None:
    """A copy of a stream's parameters that outlasts its connection. None if MP4 cannot hold its codec."""
    try:
        return av.open(io.BytesIO(), "w", format="mp4").add_stream_from_template(video, opaque=True)
    except ValueError:
        return None


def can_follow(earlier: Packet, later: Packet) -> bool:
    """Whether one file can hold both, as it can two segments that one recorder wrote."""
    if earlier.template is later.template:
        return True
    return (earlier.codec.name, earlier.codec.extradata) == (later.codec.name, later.codec.extradata)


def as_mp4(packets: Sequence[Packet], quarter_turns: int = 0) -> bytes:
    """The packets begin with a keyframe. A player turns the picture anticlockwise by `quarter_turns`."""
    first, file = packets[0], io.BytesIO()
    assert first.template
    shown = [round((packet.time - first.time) * _TICKS) for packet in packets]
    # Decoding times are gone, so they are made anew: in order, and early enough for any B-frame.
    ordered = list(accumulate(sorted(shown), lambda before, tick: max(tick, before + 1)))
    lead = max(tick - own for tick, own in zip(ordered, shown, strict=True))
    durations = [*(after - before for before, after in pairwise(ordered)), _LAST_DURATION]
    with av.open(file, "w", format="mp4") as output:
        video = output.add_stream_from_template(first.template, opaque=True)
        _describe(video, first, quarter_turns)
        for packet, pts, tick, duration in zip(packets, shown, ordered, durations, strict=True):
            data = av.Packet(bytes(packet.data))
            data.stream, data.time_base, data.is_keyframe = video, _TIME_BASE, packet.data.is_keyframe
            data.pts, data.dts, data.duration = pts, tick - lead, duration
            output.mux_one(data)
    return file.getvalue()


def _describe(video: av.VideoStream, first: Packet, quarter_turns: int) -> None:
    codec, width, height = video.codec_context, first.codec.width, first.codec.height
    video.time_base = _TIME_BASE
    codec.width, codec.height = width, height  # a camera's are unknown until it has been decoded
    if codec.name == "hevc":
        codec.codec_tag = "hvc1"  # the only one that Apple's players take
    if first.framing.aspect and width:
        codec.sample_aspect_ratio = Fraction(first.framing.aspect * height / width).limit_denominator(100)
    if turns := (quarter_turns - round(first.framing.rotate / 90)) % 4:
        video.set_display_rotation(90 * turns)
