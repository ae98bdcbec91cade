"""Tells when a stream that was joined without a keyframe has come to show whole pictures.

A stream with intra refresh has no keyframes: a band that sweeps across the picture renews it instead. Nothing
in H.265 need say so, and an ordinary stream that is joined midway gives garbage until its keyframe. To tell
them apart, a second decoder joins later. The two come to agree only if the picture is being renewed.
"""

from contextlib import suppress

import av
import numpy as np
from av.codec.context import Flags2

from visaged.capture.container import DECODER_LIMIT, twin_of
from visaged.records import Pixels

_GREY = np.array(130, np.uint8)  # FFmpeg's substitute for a missing picture
_TOLERANCE = 8  # levels by which pixels may differ and still agree
_UNLIKE, _ALIKE = 0.5, 0.05  # shares of the pixels that differ


class RefreshCheck:
    def __init__(self, codec: av.VideoCodecContext) -> None:
        self._codec = codec
        self._second: av.VideoCodecContext | None = None

    def is_whole(self, data: "av.Packet[av.VideoStream]", frames: list[av.VideoFrame]) -> bool:
        """Takes each packet, and the frames that the first decoder gave for it."""
        if self._second is None:
            # The second starts from grey, so agreement proves nothing until the first is no longer grey.
            if frames and _difference(_thumbnail(frames[-1]), _GREY) > _UNLIKE:
                self._second = twin_of(self._codec, DECODER_LIMIT)
                self._second.flags2 |= Flags2.show_all.value
            return False
        with suppress(av.FFmpegError):
            others = {frame.pts: frame for frame in self._second.decode(data)}
            return any(
                _difference(_thumbnail(frame), _thumbnail(others[frame.pts])) < _ALIKE
                for frame in frames
                if frame.pts in others
            )
        return False


def _thumbnail(frame: av.VideoFrame) -> Pixels:
    return frame.to_ndarray(width=64, height=64, format="rgb24", interpolation="POINT").astype(np.uint8)


def _difference(one: Pixels, other: Pixels) -> float:
    return float(np.mean(np.abs(one.astype(int) - other).max(axis=-1) > _TOLERANCE))
