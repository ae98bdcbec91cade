"""Reads rows straight from the pages of an SQLite file, so that a damaged page costs only its own rows.

SQLite gives up on a bad header, and cannot reach the pages below a bad one. Its recovery extension is not
in Python. The format is at https://www.sqlite.org/fileformat2.html.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

_PAGE = 4096  # bytes; SQLite's default, since the header that states it may be gone
_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR = 13, 10, 2
_LONGEST_INLINE = _PAGE - 35  # a longer row overflows into other pages, and is skipped
_NUMBER_SIZES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)  # by serial type


class Pages:
    def __init__(self, database: BinaryIO, log: Path) -> None:
        self._descriptor = database.fileno()
        self._logged = _committed(log) if log.exists() else {}
        # Page 1 holds only the header and the schema.
        self.numbers = range(2, max([os.fstat(self._descriptor).st_size // _PAGE, *self._logged]) + 1)

    def rows(self, number: int) -> Iterator[list[Any]]:
        """A page's readable rows. A row of an ordinary table has its rowid as its first value."""
        with suppress(OSError, IndexError, struct.error):
            page = self._logged.get(number) or os.pread(self._descriptor, _PAGE, (number - 1) * _PAGE)
            if page[0] in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR):
                header, child = (12, 4) if page[0] == _INDEX_INTERIOR else (8, 0)
                for start in struct.unpack_from(f">{int.from_bytes(page[3:5])}H", page, header):
                    with suppress(IndexError, ValueError, struct.error):
                        yield _row(page, start + child)


def _committed(log: Path) -> dict[int, bytes]:
    """The latest committed form of each page in a write-ahead log."""
    pages: dict[int, bytes] = {}
    pending: dict[int, bytes] = {}
    with log.open("rb") as file:
        salt = file.read(32)[16:24]
        while len(frame := file.read(24 + _PAGE)) == 24 + _PAGE and frame[8:16] == salt:
            pending[int.from_bytes(frame[:4])] = frame[24:]
            if any(frame[4:8]):  # the last frame of a transaction
                pages |= pending
                pending = {}
    return pages


def _row(page: bytes, at: int) -> list[Any]:
    size, at = _varint(page, at)
    rowid, start = _varint(page, at) if page[0] == _TABLE_LEAF else (None, at)
    if size > _LONGEST_INLINE:
        raise ValueError
    header_size, at = _varint(page, start)
    values, end = [], start + header_size
    while at < start + header_size:
        kind, at = _varint(page, at)
        length = _NUMBER_SIZES[kind] if kind < 12 else (kind - 12) // 2
        values.append(_value(kind, page[end : end + length]))
        end += length
    if not values or end != start + size:
        raise ValueError
    return values if rowid is None else [rowid, *values[1:]]


def _value(kind: int, raw: bytes) -> object:
    if kind >= 12:
        return raw.decode() if kind % 2 else raw
    if kind == 7:
        return struct.unpack(">d", raw)[0]
    return {0: None, 8: 0, 9: 1}.get(kind, int.from_bytes(raw, signed=True))


def _varint(page: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends. No number in the journal needs the ninth byte."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | page[end] & 0x7F
        if page[end] < 0x80:
            return value, end + 1
    raise ValueError
