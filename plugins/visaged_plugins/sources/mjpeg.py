"""Motion JPEG over HTTP."""

from typing import TYPE_CHECKING

from visaged.plugins import SourceContext
from visaged.settings.section import Section

if TYPE_CHECKING:
    from av.container import InputContainer


class MjpegSource:
    live = True

    class Options(Section):
        pass

    def __init__(self, options: Options, context: SourceContext) -> None:
        self._context = context

    def open(self) -> "InputContainer":
        # The format has no timestamps, and FFmpeg would make up 25 a second.
        options = {"use_wallclock_as_timestamps": "1", "probesize": "32"}
        return self._context.open(self._context.url, format="mpjpeg", container_options=options)
