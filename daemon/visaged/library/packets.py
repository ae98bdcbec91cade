"""Turns a caller's frames into packets, so that they take the same way through the pipeline as a camera's."""

import time
from contextlib import suppress
from typing import SupportsFloat, cast

import av
import cv2
import numpy as np

from visaged.capture.container import MAX_PIXELS
from visaged.errors import InputError
from visaged.records import Framing, Packet, Pixels

_MOST_SECONDS = 10**11  # beyond any Unix time in seconds, and below any in milliseconds


class FramePacker:
    """Its packets are raw video, as a USB camera's are: each is a keyframe, and owns its pixels."""

    def __init__(self, framing: Framing, start: float | None) -> None:
        """`start` is the Unix time at zero seconds. Without it, the first frame is taken to be of now."""
        self._codec: av.VideoCodecContext | None = None  # a new one for each size of frame
        self._framing = framing
        self._start = None if start is None else _checked("start", start)
        self._latest: float | None = None

    def pack(self, frame: Pixels, seconds: SupportsFloat) -> Packet:
        """A frame that is refused changes nothing."""
        now = _checked("seconds", seconds)
        if self._latest is not None and now < self._latest:
            raise InputError(
                f"seconds went back from {self._latest} to {now}: use a clock that never does,"
                " such as time.monotonic(), and a new camera for each recording"
            )
        height, width, _ = frame.shape
        if width * height > MAX_PIXELS:
            raise InputError(f"{width}x{height} is over a frame's limit of {MAX_PIXELS // 10**6} megapixels")
        if width % 2 or height % 2:  # each 2x2 pixels share a colour
            frame = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            height, width, _ = frame.shape
        if self._codec is None or (self._codec.width, self._codec.height) != (width, height):
            self._codec = _raw_decoder(width, height)
        self._latest = now
        self._start = time.time() - now if self._start is None else self._start
        planes = cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420)
        data = cast("av.Packet[av.VideoStream]", av.Packet(planes.ravel().data))
        data.is_keyframe = True
        return Packet(data, self._codec, now, self._start + now, self._framing)


def _raw_decoder(width: int, height: int) -> av.VideoCodecContext:
    codec = av.CodecContext.create("rawvideo", "r")
    assert isinstance(codec, av.VideoCodecContext)
    codec.width, codec.height, codec.pix_fmt, codec.thread_count = width, height, "yuv420p", 1
    return codec


def _checked(name: str, seconds: SupportsFloat) -> float:
    with suppress(OverflowError):
        if isinstance(seconds, SupportsFloat) and abs(float(seconds)) < _MOST_SECONDS:  # NaN fails this too
            return float(seconds)
    raise InputError(f"{name} must be a number of seconds, below {_MOST_SECONDS:.0e}")
