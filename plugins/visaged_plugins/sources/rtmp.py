"""An RTMP stream, as Reolink's cameras give."""

import errno
from typing import TYPE_CHECKING

from visaged.errors import SourceError
from visaged.plugins import SourceContext
from visaged_plugins.sources.tls import TlsOptions, plain_url

if TYPE_CHECKING:
    from av.container import InputContainer

# FFmpeg would otherwise wait 90 s for sound that the header promises and the camera does not send.
FLV_OPTIONS = {"analyzeduration": "3000000", "fpsprobesize": "0"}


class RtmpSource:
    live = True

    class Options(TlsOptions):
        pass

    def __init__(self, options: Options, context: SourceContext) -> None:
        self._options = options
        self._context = context

    def open(self) -> "InputContainer":
        import av  # here, so that settings load quickly

        url = plain_url(self._options, self._context)
        try:
            return self._context.open(url, format="flv", container_options=FLV_OPTIONS)
        except av.FFmpegError as error:
            # RTMP servers refuse by hanging up, or with a text that FFmpeg only logs.
            if error.errno == errno.EIO or isinstance(error, av.EOFError | av.UnknownError):
                raise SourceError("it gives no stream: check the host, the path and the login") from None
            raise
