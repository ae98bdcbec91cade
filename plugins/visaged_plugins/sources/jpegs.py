"""Finds the JPEGs in a stream by their own markers, since cameras get the multipart framing wrong."""

import re

from visaged.errors import SourceError

START = b"\xff\xd8\xff"
_START_OF_IMAGE, _END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
# Stuffed bytes, padding and restart markers belong to the compressed data.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
_LARGEST = 32_000_000  # bytes


class JpegSplitter:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._searched = 0  # bytes of the JPEG that starts the buffer; 0 between JPEGs

    def feed(self, data: bytes) -> list[bytes]:
        """The JPEGs that `data` completes."""
        self._buffer += data
        jpegs = []
        while end := self._end():
            jpegs.append(bytes(self._buffer[:end]))
            del self._buffer[:end]
            self._searched = 0
        if len(self._buffer) > _LARGEST:
            raise SourceError(f"it sends a JPEG of over {_LARGEST // 10**6} MB")
        return jpegs

    def _end(self) -> int | None:
        buffer = self._buffer
        if not self._searched:
            if (start := buffer.find(START)) < 0:
                del buffer[: -len(START)]
                return None
            del buffer[:start]
            self._searched = len(_START_OF_IMAGE)
        while marker := _MARKER.search(buffer, self._searched):
            if marker[0] == _END_OF_IMAGE:
                return marker.end()
            if marker[0] == _START_OF_IMAGE:  # some cameras leave the end marker out
                return marker.start()
            if len(length := buffer[marker.end() : marker.end() + 2]) < 2:
                return None
            self._searched = marker.end() + int.from_bytes(length)  # a segment may hold a thumbnail
        self._searched = max(self._searched, len(buffer) - 1)
        return None
