"""A camera's web server: Motion JPEG, FLV, or a URL that gives one JPEG at a time."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from itertools import chain
from typing import TYPE_CHECKING

from pydantic import Field

from visaged.errors import SourceError
from visaged.plugins import OPEN_TIMEOUT, READ_TIMEOUT, SourceContext
from visaged_plugins.sources.jpegs import START, JpegSplitter
from visaged_plugins.sources.rtmp import FLV_OPTIONS
from visaged_plugins.sources.tls import TlsOptions, connect

if TYPE_CHECKING:
    from av.container import InputContainer

    from visaged_plugins.sources.http_client import HttpClient

_PART = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"
_SNIFFED = 7  # bytes; enough to tell the formats apart


class HttpSource:
    live = True

    class Options(TlsOptions):
        snapshot_rate: float = Field(5, ge=0.2, le=30)  # the most requests a second for single JPEGs

    def __init__(self, options: Options, context: SourceContext) -> None:
        self._options = options
        self._context = context

    def open(self) -> "InputContainer":
        from visaged_plugins.sources.http_client import HttpClient  # here, so that settings load quickly

        client = HttpClient(self._context.url, lambda url: connect(url, self._options, self._context))
        self._context.cleanup.callback(client.close)
        head, kind, body = _sniffed(client.get())
        if head.startswith(b"FLV"):
            container = self._context.open(_Pipe(body), format="flv", container_options=FLV_OPTIONS)
        else:
            parts = (_PART % (len(jpeg), jpeg) for jpeg in self._jpegs(client, head, kind, body))
            # The format has no timestamps, and FFmpeg would make up 25 a second.
            options = {"use_wallclock_as_timestamps": "1", "probesize": "32"}
            container = self._context.open(_Pipe(parts), format="mpjpeg", container_options=options)
        client.set_timeout(2 * READ_TIMEOUT)
        return container

    def _jpegs(self, client: "HttpClient", head: bytes, kind: str, body: Iterator[bytes]) -> Iterator[bytes]:
        """A response that ends after one picture is a single JPEG, and is requested again."""
        asked = time.monotonic()
        while True:
            if not (head.startswith((START, b"--")) or kind.startswith("multipart/")):
                raise SourceError(f"it answers with {_described(head, kind)}")
            splitter, count, latest = JpegSplitter(), 0, time.monotonic()
            for data in body:
                for jpeg in splitter.feed(data):
                    yield jpeg
                    count, latest = count + 1, time.monotonic()
                if time.monotonic() - latest > OPEN_TIMEOUT:
                    raise SourceError("what it sends holds no JPEG: check the path")
            if count > 1 or not (count or head.startswith(START)):
                raise ConnectionResetError
            if not count:
                yield from splitter.feed(START)  # completes a JPEG that lacks its end marker
            time.sleep(max(0, asked + 1 / self._options.snapshot_rate - time.monotonic()))
            asked = time.monotonic()
            head, kind, body = _sniffed(client.get())


class _Pipe:
    """The file that FFmpeg reads."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def read(self, size: int) -> bytes:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        data, self._rest = self._rest[:size], self._rest[size:]
        return bytes(data)


def _sniffed(response: HTTPResponse) -> tuple[bytes, str, Iterator[bytes]]:
    """The body's first bytes, its declared type, and the whole body."""
    body, head = _body(response), b""
    while len(head) < _SNIFFED and (data := next(body, b"")):
        head += data
    if not head:
        raise SourceError("it answers with nothing: check the path")
    return head.lstrip(), response.headers.get("Content-Type", "").lower(), chain([head], body)


def _body(response: HTTPResponse) -> Iterator[bytes]:
    with response, suppress(HTTPException):  # one that is cut short just ends
        while data := response.read1(1 << 16):
            yield data


def _described(head: bytes, kind: str) -> str:
    if head.startswith(b"#EXTM3U"):
        return "an HLS playlist, which is not supported: use the camera's RTSP address"
    if head.startswith((b"{", b"[")):
        return "a message in JSON, not video: check the path and the login"
    if "html" in kind or head.lower().startswith((b"<!doc", b"<html")):
        return "a web page, not video: give the address of the stream itself"
    named = re.match(r"[\w.+-]{1,30}/[\w.+-]{1,40}", kind)
    return f"{named[0] if named else 'something'}, which is not Motion JPEG, FLV or a JPEG"
