"""The cells of a CSV file as spreadsheets and people save it, and what each column holds."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from visaged.errors import InputError
from visaged.gallery.names import folded

MAX_BYTES = 20_000_000
_HEADER_WITHIN = 50  # rows
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# What each column may be called, without case, accents or spaces. Of two in one sheet, the earlier is taken.
_HEADINGS = {
    "name": "fullname name displayname employeename staffname person employee",
    "first_name": "firstname givenname forename first vorname prenom",
    "last_name": "lastname surname familyname last nachname nom",
    "external_id": "externalid employeeid employeenumber employeeno empid empno staffid staffnumber staffno "
    "personnelnumber personalnummer studentid memberid id badgeid badgenumber badgeno badge",
    "groups": "groups group departments department dept teams team abteilung",
    "end_date": "enddate leavingdate leavedate terminationdate lastday validuntil expirydate expirationdate "
    "expires expiry contractenddate contractend end until austrittsdatum",
    "photo": "photo photofile photofilename badgephoto picture image filename file foto",
}


class SheetLine(NamedTuple):
    number: int  # in the file, from 1
    cells: dict[str, str]  # by column, for those that the sheet has
    is_too_long: bool  # it has more cells than the header


class Table(NamedTuple):
    lines: list[SheetLine]
    headings: dict[str, str]  # by column, as the sheet spells them
    unused: list[str]  # its other headings
    encoding: str


def read_table(path: Path, encoding: str | None = None) -> Table:
    """Errors give the cause, and leave naming the file to the caller."""
    text, encoding = _text_of(path, encoding)
    declared = re.match(r'"?sep=(.)', text, re.IGNORECASE)
    first, delimiter, header = _header(text, declared[1] if declared else ",;\t|")
    columns = _columns(header)
    lines = []
    for number, cells in _rows(text, delimiter, strict=True):
        if number > first and any(cells) and cells != header:  # a report repeats it on each page
            own = {column: cells[place] if place < len(cells) else "" for column, place in columns.items()}
            lines.append(SheetLine(number, own, any(cells[len(header) :])))
    unused = [heading for place, heading in enumerate(header) if heading and place not in columns.values()]
    return Table(lines, {column: header[place] for column, place in columns.items()}, unused, encoding)


def _text_of(path: Path, encoding: str | None) -> tuple[str, str]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"it is over the limit of {MAX_BYTES // 10**6} MB")
    if content.startswith(_WORKBOOKS):
        raise InputError('it is a workbook: save it as "CSV UTF-8"')
    if encoding:
        try:
            return content.decode(encoding).lstrip("\ufeff"), encoding
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding: {error}") from None
    found = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS).best()
    if found is None:
        raise InputError('its encoding is unknown: save it as "CSV UTF-8", or give --encoding')
    return str(found).lstrip("\ufeff"), found.encoding


def _header(text: str, delimiters: str) -> tuple[int, str, list[str]]:
    """The line, delimiter and cells of the row that names the most columns. Titles may come before it."""
    candidates = []
    for delimiter in delimiters:
        with suppress(InputError):
            for number, cells in islice(_rows(text, delimiter, strict=False), _HEADER_WITHIN):
                columns = _columns(cells).keys()
                if "name" in columns or columns >= {"first_name", "last_name"}:
                    candidates.append((number, delimiter, cells))
    if not candidates:
        raise InputError(
            'no row of headings was found: it needs "Name", or "First name" and "Last name", '
            'and may have "External id", "Groups", "End date" and "Photo"'
        )
    return max(candidates, key=lambda each: (len(_columns(each[2])), -each[0]))


def _columns(header: Sequence[str]) -> dict[str, int]:
    """The place of each column that is known. A remark in brackets is no part of a heading."""
    keys = [re.sub(r"\([^()]*\)|[\W_]", "", folded(heading).replace("#", "no")) for heading in header]
    places = {
        column: [keys.index(each) for each in names.split() if each in keys]
        for column, names in _HEADINGS.items()
    }
    return {column: found[0] for column, found in places.items() if found}


def _rows(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    number = 1
    try:
        for cells in reader:
            yield number, [cell.strip(" \t\r\n\xa0\u200b\ufeff\x1a") for cell in cells]
            number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {number} has a quotation mark out of place ({error})") from None
