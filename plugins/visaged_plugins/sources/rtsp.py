"""An IP camera's RTSP stream."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Literal
from urllib.parse import urlsplit

from visaged.errors import SourceError
from visaged.plugins import READ_TIMEOUT, SourceContext
from visaged_plugins.sources.tls import TlsOptions, connect, plain_url

if TYPE_CHECKING:
    from av.container import InputContainer

_FIRST_PYAV_WITH_SHA_DIGESTS = 19


class RtspSource:
    live = True

    class Options(TlsOptions):
        transport: Literal["tcp", "udp"] = "tcp"

    def __init__(self, options: Options, context: SourceContext) -> None:
        self._options = options
        self._context = context

    def open(self) -> "InputContainer":
        import av  # here, so that settings load quickly

        options = {
            "rtsp_transport": self._options.transport,
            "allowed_media_types": "video",
            "probesize": "32",  # the session's description says enough, and probing takes two seconds
            "buffer_size": str(4 << 20),  # over UDP, a keyframe comes as one burst
        }
        if self._context.url.startswith("rtsps:"):
            # Without `tls` in the list, FFmpeg cannot follow a redirect to a certificate that is unchecked.
            options |= {"rtsp_transport": "tcp", "protocol_whitelist": "tcp"}
        url = plain_url(self._options, self._context)
        try:
            return self._context.open(url, format="rtsp", container_options=options)
        except av.HTTPUnauthorizedError:
            if int(av.__version__.partition(".")[0]) < _FIRST_PYAV_WITH_SHA_DIGESTS:
                _refuse_sha_digest(self._answer())
            raise
        except (av.InvalidDataError, av.EOFError, av.HTTPBadRequestError, av.HTTPClientError):
            if self._answer().lstrip().startswith(("HTTP/", "<")):
                raise SourceError("a web server answers there: RTSP is usually on port 554") from None
            raise

    def _answer(self) -> str:
        """How the server answers a request that has no login, which FFmpeg does not report."""
        parts = urlsplit(self._context.url)
        target = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        answer = b""
        # If this fails too, FFmpeg's own error is reported.
        with suppress(OSError), connect(target, self._options, self._context) as connection:
            connection.settimeout(READ_TIMEOUT)
            connection.sendall(f"DESCRIBE {target} RTSP/1.0\r\nCSeq: 1\r\n\r\n".encode())
            while b"\r\n\r\n" not in answer and len(answer) < 8192 and (data := connection.recv(8192)):
                answer += data
        return answer.decode("latin-1")


def _refuse_sha_digest(answer: str) -> None:
    digests = re.findall(r"(?im)^WWW-Authenticate: *Digest .*", answer)
    # FFmpeg answers the last of several challenges.
    if digests and (algorithm := re.search(r'(?i)algorithm="?(SHA-[\d-]*\d)', digests[-1])):
        raise SourceError(
            f"it asks for a {algorithm[1]} digest, which PyAV 18 cannot do: set the camera's RTSP digest "
            "to MD5, or install visaged on Python 3.12 or later"
        ) from None
