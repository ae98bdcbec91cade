"""CSV that is safe to open in a spreadsheet."""

import sys
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

LINE_END = "\r\n"


def cell(value: object) -> str:
    """As `csv.QUOTE_NONNUMERIC` writes it. That module alone would take 2 s over a million events."""
    if value is None:
        return '""'
    if not isinstance(value, str):
        return str(value)
    if value.isalnum():
        return f'"{value}"'
    # A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
    opening = "\"'" if value.lstrip().startswith(("=", "+", "-", "@")) else '"'
    return opening + value.replace('"', '""') + '"'


class Cells(dict[str | bool | None, str]):
    """The `cell` of each value that repeats. Not for numbers, since 1.0 is the same key as True."""

    def __missing__(self, value: str | bool | None) -> str:
        text = self[value] = cell(value)
        return text


class IsoTimes:
    """Local times to the millisecond. It looks up the zone, which is most of the cost, once a minute."""

    def __init__(self) -> None:
        self._turn_to(0)

    def of(self, seconds: float) -> str:
        microseconds = round((seconds - self._minute) * 1e6)
        if not 0 <= microseconds < 60_000_000:
            self._turn_to(60 * (round(seconds, 6) // 60))
            microseconds = round((seconds - self._minute) * 1e6)
        digits = str(100_000_000 + microseconds)  # far quicker than a format with zeros
        return f"{self._start}{digits[1:3]}.{digits[3:6]}{self._zone}"

    def _turn_to(self, minute: float) -> None:
        text = datetime.fromtimestamp(minute, UTC).astimezone().isoformat()
        self._minute, self._start, self._zone = minute, text[:17], text[19:]


def write_csv(columns: str, rows: Iterable[Mapping[str, object]]) -> None:
    names = columns.split(",")
    write_heading(columns)
    sys.stdout.writelines(",".join(map(cell, map(row.get, names))) + LINE_END for row in rows)


def write_heading(columns: str) -> None:
    sys.stdout.write(",".join(map(cell, columns.split(","))) + LINE_END)
