"""What a recording's path says: when it began, and which other files the same camera made."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import NamedTuple

_YEAR = r"(?<!\d)(?P<year>20\d\d)"
_DATE = rf"{_YEAR}[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)"
_FOLDERS = rf"/{_YEAR}[-_./]?(?P<month>\d\d)[-_./]?(?P<day>\d\d)"
_HALF = r"(?:[\s_]?(?P<half>[ap]m)(?![a-z]))?"
_CLOCK = r"(?P<hour>\d\d|\d(?=[.:]))[-_.:h]?(?P<minute>\d\d)[-_.:m]?(?P<second>\d\d)s?"
# Six digits after a time are its end, unless it is written as mediamtx does.
_FRACTION = r"(?P<fraction>\d{3}|\.\d{1,6}|(?<=-\d\d-\d\d)-\d{6})?(?!\d)"
# A bare -0500 may be a counter, so it is a zone only in ISO 8601's form or UniFi's.
_OFFSET = r"\d\d[:_]?[0134][05](?!\d)"
_ZONE = (
    rf"(?P<zone>z(?![a-z])|[ _]?(?:gmt|utc)(?:[+-]\d\d?(?:[:._]?\d\d)?)?|\+{_OFFSET}"
    rf"|(?:(?<=t\d{{6}})|(?<=t\d\d.\d\d.\d\d)|(?<= \d\d\.\d\d\.\d\d))-{_OFFSET})?"
)
_TIME = _CLOCK + _FRACTION + _HALF + _ZONE
_STAMP = rf"{_DATE}(?:[-_ .,t]{{0,3}}| at ){_TIME}"
_IN_NAME = r"(?=[^/]*$)"


class _Form(NamedTuple):
    """The named groups are all that differs between the files of one camera."""

    pattern: re.Pattern[str]
    zone: tzinfo | None  # None for the local one


def _form(pattern: str, zone: tzinfo | None = None) -> _Form:
    return _Form(re.compile(pattern, re.IGNORECASE), zone)


_FORMS = [
    _form(rf"/PXL_{_STAMP}{_IN_NAME}", UTC),  # Pixel phones
    _form(rf"/Rec[MS]\w\w_(?P<summer>DST)?{_STAMP}(?P<rest>\w*){_IN_NAME}"),  # Reolink
    # Hikvision, Dahua's recorders, Synology, Blue Iris, motion, mediamtx, FFmpeg, most phones. An end time,
    # a Unix time or a serial number may follow.
    _form(rf"{_STAMP}(?P<rest>[-_~](?:\d{{8}}[-_t]?)?\d{{6,}}(?:[-_]\d{{5,}})?)?{_IN_NAME}"),
    _form(rf"{_DATE}[-_ t](?P<hour>\d\d)[-_.:h](?P<minute>\d\d)(?![-_.:m]?\d){_IN_NAME}"),
    _form(rf"(?<!\d)(?P<month>\d\d?)-(?P<day>\d\d?)-{_YEAR}, {_TIME}(?P<rest> - [^/]*)?{_IN_NAME}"),  # UniFi
    # Elsewhere, a year that comes last leaves the order of day and month open, unless the day is over 12.
    _form(rf"(?<!\d)(?P<day>1[3-9]|[23]\d)[-_.](?P<month>\d\d)[-_.]{_YEAR}[-_ ]{_TIME}{_IN_NAME}"),
    _form(rf"(?<!\d)(?P<month>\d\d)[-_.](?P<day>1[3-9]|[23]\d)[-_.]{_YEAR}[-_ ]{_TIME}{_IN_NAME}"),
    _form(
        rf"(?<![\da-f])(?P<unix>1\d{{9}})(?P<fraction>\.\d+|\d{{3}}|\d{{6}})?"
        rf"(?P<rest>-1\d{{9}})?(?![\da-f]){_IN_NAME}"
    ),
    _form(rf"{_FOLDERS}/(?P<hour>\d\d)/[^/]+/(?P<minute>\d\d)\.(?P<second>\d\d)\.mp4$", UTC),  # Frigate
    # Dahua's cameras, and FFmpeg with a folder a day.
    _form(
        rf"{_FOLDERS}/(?:[^/]+/){{0,3}}(?:[^/]*[-_ ])??{_TIME}"
        rf"(?P<rest>-[\d.]{{8}}[][@\w]*)?(?!-video){_IN_NAME}"
    ),
    _form(rf"{_FOLDERS}/(?P<hour>\d\d)/(?P<minute>\d\d)[-_.m](?P<second>\d\d)(?!\d){_IN_NAME}"),
    _form(  # ZoneMinder's "deep" storage
        r"/(?P<year>\d\d)/(?P<month>\d\d)/(?P<day>\d\d)/(?P<hour>\d\d)/(?P<minute>\d\d)/(?P<second>\d\d)"
        r"/(?P<rest>\d+)-video\.\w+$"
    ),
    _form(rf"{_STAMP}[^/]*/[^/]*$"),  # a folder a recording
]
_DAY_FOLDER = re.compile(rf"{_FOLDERS}(?:AM|PM)?(?=/)")
_COUNTER = re.compile(r"(?P<before>.*?)(?P<digits>\d{1,9})(?P<after>[^\d/]*\.\w+)", re.DOTALL)
_CAMERA_WORD = re.compile(r"(?<![a-z])(?:cam|camera|ch|channel|c)[-_ ]?$", re.IGNORECASE)
_SEGMENT_WORD = re.compile(r"(?:part|seg|segment|chunk)[-_ ]?$", re.IGNORECASE)


class NamedTime(NamedTuple):
    start: float  # Unix seconds
    series: str  # the path less its times, which the files of one camera share


class Counter(NamedTuple):
    """The last number in a file's name."""

    series: str  # the path less that number
    number: int
    is_of_segments: bool  # whether it is written as recorders number their segments


def time_in(path: str) -> NamedTime | None:
    """`path` is absolute, since the folders may hold the date."""
    for pattern, zone in _FORMS:
        for found in pattern.finditer(path):
            with suppress(ValueError):  # its digits are no date after all
                return NamedTime(_seconds(found.groupdict(""), zone), _series(found))
    return None


def counter_in(path: str) -> Counter | None:
    folder, _, name = path.rpartition("/")
    found = _COUNTER.fullmatch(name)
    if found is None or (len(found["digits"]) < 3 and _CAMERA_WORD.search(found["before"])):
        return None
    before, digits, after = found.groups()
    is_of_segments = len(digits) >= 3 or bool(_SEGMENT_WORD.search(before))
    return Counter(f"{folder}/{before}/{after}", int(digits), is_of_segments)


def _seconds(fields: dict[str, str], zone: tzinfo | None) -> float:
    fraction = float("0." + fields.get("fraction", "").lstrip(".-"))
    if "unix" in fields:
        return int(fields["unix"]) + fraction
    year, month, day, hour, minute, second = (
        int(fields.get(name) or 0) for name in ("year", "month", "day", "hour", "minute", "second")
    )
    if (half := fields.get("half")) and hour <= 12:
        hour = hour % 12 + 12 * (half.lower() == "pm")
    zone = _zone(fields["zone"]) if fields.get("zone") else zone
    return datetime(2000 + year % 100, month, day, hour, minute, second, tzinfo=zone).timestamp() + fraction


def _zone(text: str) -> tzinfo:
    found = re.search(r"([+-])(\d\d?)\D?(\d\d)?$", text)
    if found is None:
        return UTC
    offset = timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
    return timezone(-offset if found[1] == "-" else offset)


def _series(found: re.Match[str]) -> str:
    path = found.string
    spans = [found.span(name) for name, text in found.groupdict().items() if text]
    days = list(_DAY_FOLDER.finditer(path))
    spans += [day.span() for day in days]
    hour = f"/{found.groupdict().get('hour')}/"
    if days and (at := path.rfind(hour, days[-1].end())) >= 0:
        spans.append((at, at + len(hour) - 1))
    blanked = {place for span in spans for place in range(*span)}
    return "".join(letter for place, letter in enumerate(path) if place not in blanked)
