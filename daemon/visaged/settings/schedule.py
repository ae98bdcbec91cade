"""Hours of the day and days of the week, as people type them."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

_DAY = 24 * 60  # minutes
_WEEK = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SPANS = {"weekday": "mon-fri", "weekend": "sat-sun", "daily": "mon-sun", "every day": "mon-sun"}
_TO = re.compile(r"\s*[-\u2010-\u2015\u2212]\s*|\s+(?:to|until|through)\s+")
_TIME = re.compile(r"(\d\d?)(?:[:.h]?([0-5]\d)(?::00)?)?\s*(?:h|([ap])\.?m?\.?)?", re.ASCII)


class Schedule:
    """In local time. With no hours it covers whole days, and with no days, all of them."""

    def __init__(self, hours: Iterable[str] = (), days: Iterable[str] = ()) -> None:
        self._ranges = [_minute_range(each) for each in _items(hours)] or [(0, _DAY)]
        self._days = {day for each in _items(days) for day in _day_range(each)} or set(range(7))

    def covers(self, time: float) -> bool:
        """A range that passes midnight belongs to the day on which it begins."""
        local = datetime.fromtimestamp(time)
        return any(
            start <= days_ago * _DAY + 60 * local.hour + local.minute < end
            and (local.weekday() - days_ago) % 7 in self._days
            for start, end in self._ranges
            for days_ago in (0, 1)
        )


def _items(lists: Iterable[str]) -> Iterator[str]:
    for typed in lists:
        items = re.split(r"[,;&]|\band\b", " ".join(typed.lower().split()))
        yield from filter(None, map(str.strip, items))


def _minute_range(typed: str) -> tuple[int, int]:
    """From the midnight before its start, so the end may be over a day."""
    ends = _TO.split(typed.replace("midnight", "00:00").replace("noon", "12pm"))
    times = [match for each in ends if (match := _TIME.fullmatch(each))]
    if len(ends) != 2 or len(times) != 2:
        raise ValueError(f'{typed!r} is no range of hours: write it as "22:00-06:00" or "10pm-6am"')
    start, end = _minute(times[0]) % _DAY, _minute(times[1])
    if start == end:
        raise ValueError(f"{typed!r} ends as it starts: for the whole day, leave `hours` out")
    # "9-5" is hardly meant as twenty hours, and "7-9pm" may be two or fourteen.
    either_half = [not time[3] and time[1][0] != "0" and int(time[1]) <= 12 for time in times]
    if (all(either_half) and end < start) or (any(either_half) and any(time[3] for time in times)):
        raise ValueError(f'{typed!r} could be morning or evening: write it as "09:00-17:00" or "9am-5pm"')
    return start, end if start < end else end + _DAY


def _minute(time: re.Match[str]) -> int:
    hour, minute, half = int(time[1]), int(time[2] or 0), time[3]
    if 60 * hour + minute > _DAY or (half and not 1 <= hour <= 12):
        raise ValueError(f"{time[0]!r} is no time of day")
    return 60 * (hour % 12 + 12 * (half == "p") if half else hour) + minute


def _day_range(typed: str) -> list[int]:
    ends = _TO.split(_SPANS.get(typed.removesuffix("s"), typed), maxsplit=1)
    first, last = _day(ends[0]), _day(ends[-1])
    return [(first + offset) % 7 for offset in range((last - first) % 7 + 1)]


def _day(typed: str) -> int:
    days = [day for day, name in enumerate(_WEEK) if name.startswith(typed.rstrip(".").removesuffix("s"))]
    if len(days) != 1:
        raise ValueError(f'{typed!r} is no day: write days as "mon-fri", "sat, sun" or "weekends"')
    return days[0]
