"""Opens containers and decoders with a limit on picture size, the same way on every supported PyAV."""

from typing import Any, Literal

import av
from av.container import InputContainer

MAX_PIXELS = 40_000_000  # 8K has 35 million at most
# Makes a decoder fail before it allocates a larger picture. FFmpeg counts the padding of each row too.
DECODER_LIMIT = {"max_pixels": str(MAX_PIXELS + MAX_PIXELS // 20)}

# PyAV 18 raises on metadata that is not UTF-8 unless told not to. PyAV 19 never does, and has no such option.
_LENIENT: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def open_container(file: Any, mode: Literal["r"] = "r", *arguments: Any, **keywords: Any) -> InputContainer:
    # Opening decodes a few pictures, to learn about the stream.
    keywords["options"] = DECODER_LIMIT | (keywords.get("options") or {})
    container: InputContainer = av.open(file, mode, *arguments, **_LENIENT | keywords)
    return container


def twin_of(codec: av.VideoCodecContext, options: dict[str, str]) -> av.VideoCodecContext:
    """A second decoder for the same stream, which leaves the first undisturbed."""
    twin = av.CodecContext.create(codec.name, "r")
    assert isinstance(twin, av.VideoCodecContext)
    twin.extradata, twin.thread_count, twin.options = codec.extradata, 1, dict(options)
    return twin
