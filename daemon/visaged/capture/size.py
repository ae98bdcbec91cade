"""Refuses pictures so large that decoding them would take gigabytes."""

import errno

import av

from visaged.capture.container import DECODER_LIMIT, MAX_PIXELS, twin_of
from visaged.errors import SourceError

# The codecs whose size can change in mid-stream, with options that stop a decoder once it knows the size.
_HEADERS_ONLY = {
    "h264": {"max_pixels": "1"},
    "hevc": {"max_pixels": "1"},
    **dict.fromkeys(
        ("mjpeg", "mpeg2video", "mpeg4", "vp8", "vp9", "libdav1d", "png"),
        {"skip_frame": "all"} | DECODER_LIMIT,
    ),
}


class TooLarge(SourceError):
    def __init__(self, size: str = "") -> None:
        super().__init__(f"its pictures{size} are over the limit of {MAX_PIXELS // 10**6} megapixels")


class SizeCheck:
    """Reads the size from keyframes' headers, so that the stream is refused before anything decodes it."""

    def __init__(self, codec: av.VideoCodecContext) -> None:
        _check(codec)
        self._parser = twin_of(codec, _HEADERS_ONLY[codec.name]) if codec.name in _HEADERS_ONLY else None

    def check(self, keyframe: "av.Packet[av.VideoStream]") -> None:
        if self._parser is None:
            return
        try:
            self._parser.decode(keyframe)
        except av.FFmpegError as error:
            # Most decoders forget a size that they refuse.
            if error.errno == errno.ERANGE or (error.errno == errno.EINVAL and not self._parser.width):
                raise TooLarge from None
        _check(self._parser)


def _check(codec: av.VideoCodecContext) -> None:
    if codec.width * codec.height > MAX_PIXELS:
        raise TooLarge(f" of {codec.width}x{codec.height}")
