"""A recording."""

from typing import TYPE_CHECKING

from visaged.plugins import SourceContext
from visaged.settings.section import Section, as_typed

if TYPE_CHECKING:
    from av.container import InputContainer

_SELF_CONTAINED = "asf,avi,dhav,flv,h264,hevc,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpjpeg"  # FFmpeg's demuxers


class FileSource:
    live = False

    class Options(Section):
        playlists: bool = True  # which name other files and addresses; never for a path from the console

    def __init__(self, options: Options, context: SourceContext) -> None:
        self._options = options
        self._context = context

    def open(self) -> "InputContainer":
        options = {} if self._options.playlists else {"format_whitelist": _SELF_CONTAINED}
        # The prefix keeps a colon in the name from being read as a protocol. A slow disk must not time out.
        return self._context.open(
            f"file:{as_typed(self._context.url)}", timeout=None, container_options=options
        )
