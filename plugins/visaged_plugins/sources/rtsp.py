"""An IP camera's RTSP stream."""

from typing import TYPE_CHECKING, Literal

from visaged.plugins import SourceContext
from visaged.settings.section import Section

if TYPE_CHECKING:
    from av.container import InputContainer


class RtspSource:
    live = True

    class Options(Section):
        transport: Literal["tcp", "udp"] = "tcp"

    def __init__(self, options: Options, context: SourceContext) -> None:
        self._options = options
        self._context = context

    def open(self) -> "InputContainer":
        options = {
            "rtsp_transport": self._options.transport,
            "allowed_media_types": "video",
            "probesize": "32",  # the session's description says enough, and probing takes two seconds
            "buffer_size": str(4 << 20),  # over UDP, a keyframe comes as one burst
        }
        return self._context.open(self._context.url, format="rtsp", container_options=options)
