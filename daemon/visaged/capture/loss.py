"""Notices that a frame of H.264 was lost whole, as on Wi-Fi or UDP.

FFmpeg then builds on an older picture and says nothing, though faces are garbled until the next keyframe.
The frames' own numbers show the loss (ITU-T H.264, 7.3.2.1.1 and 7.4.3). H.265's decoder reports it unaided.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from visaged.records import Packet

_SLICE, _IDR_SLICE, _SPS = 1, 5, 7
_HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


class LossCheck:
    """Takes each packet that is decoded. It reads one only where the timestamps leave room for a loss."""

    def __init__(self) -> None:
        self._previous: Packet | None = None
        self._keyframe: Packet | None = None
        self._steps: deque[float] = deque(maxlen=8)

    def follows_a_loss(self, packet: Packet) -> bool:
        previous, self._previous = self._previous, packet
        if packet.data.is_keyframe:
            self._keyframe = packet
        elif previous and self._keyframe and packet.codec.name == "h264":
            step, usual = packet.time - previous.time, min(self._steps, default=0)
            self._steps.append(step)
            with suppress(ValueError, IndexError, StopIteration):  # the decoder reports a garbled header
                return step > 1.5 * usual and _numbers_skip(self._keyframe, previous, packet)
        return False


class _Bits:
    def __init__(self, unit: bytes) -> None:
        payload = unit[1:512].replace(b"\0\0\3", b"\0\0")
        self._bits, self._at = f"{int.from_bytes(payload):0{8 * len(payload)}b}", 0

    def fixed(self, count: int) -> int:
        self._at += count
        return int(self._bits[self._at - count : self._at], 2)

    def golomb(self) -> int:
        return self.fixed(2 * (self._bits.index("1", self._at) - self._at) + 1) - 1

    def skip_golombs(self, count: int) -> None:
        for _ in range(count):
            self.golomb()


class _Numbering(NamedTuple):
    bits: int  # of frame_num
    plane_bits: int  # just before it
    may_skip: bool


def _numbers_skip(keyframe: Packet, previous: Packet, packet: Packet) -> bool:
    sps = next(unit for unit in chain(_units(keyframe), _declared(keyframe)) if unit[0] & 31 == _SPS)
    numbering = _numbering(_Bits(sps))
    (before, was_reference), (number, _) = (_frame_number(each, numbering) for each in (previous, packet))
    return not numbering.may_skip and (number - before) % 2**numbering.bits > was_reference


def _frame_number(packet: Packet, numbering: _Numbering) -> tuple[int, bool]:
    """And whether later frames may build on it. Only such a frame moves the number on."""
    unit = next(unit for unit in _units(packet) if unit[0] & 31 in (_SLICE, _IDR_SLICE))
    bits = _Bits(unit)
    bits.skip_golombs(3)  # first_mb_in_slice, slice_type, pic_parameter_set_id
    return bits.fixed(numbering.plane_bits + numbering.bits) % 2**numbering.bits, bool(unit[0] & 0x60)


def _numbering(sps: _Bits) -> _Numbering:
    profile, separate_planes = sps.fixed(24) >> 16, 0
    sps.golomb()  # seq_parameter_set_id
    if profile in _HIGH_PROFILES:
        is_444 = sps.golomb() == 3
        separate_planes = is_444 and sps.fixed(1)
        sps.skip_golombs(2)  # bit depths
        for place in range((12 if is_444 else 8) if sps.fixed(2) & 1 else 0):
            if sps.fixed(1):
                _skip_scaling_list(sps, 16 if place < 6 else 64)
    bits, order_type = min(sps.golomb() + 4, 16), sps.golomb()
    if order_type == 0:
        sps.golomb()
    elif order_type == 1:
        sps.fixed(1)
        sps.skip_golombs(2)
        sps.skip_golombs(sps.golomb())
    sps.golomb()  # max_num_ref_frames
    return _Numbering(bits, 2 * separate_planes, may_skip=bool(sps.fixed(1)))


def _skip_scaling_list(sps: _Bits, length: int) -> None:
    scale = 8
    for _ in range(length):
        code = sps.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256
        if not scale:
            return


def _units(packet: Packet) -> Iterator[bytes]:
    """In MP4 each follows its length, and in a stream a start code."""
    data, config = bytes(packet.data), packet.codec.extradata or b""
    if config[:1] != b"\1":
        yield from data.split(b"\0\0\1")[1:]
        return
    at, width = 0, (config[4] & 3) + 1
    while length := int.from_bytes(data[at : at + width]):
        at += width + length
        yield data[at - length : at]


def _declared(packet: Packet) -> list[bytes]:
    config = packet.codec.extradata or b""
    return [config[8:]] if config[:1] == b"\1" else config.split(b"\0\0\1")[1:]
