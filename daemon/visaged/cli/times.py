"""Times as people type them."""

import re
import warnings
from datetime import date, datetime, timedelta

from dateutil import parser
from dateutil.relativedelta import relativedelta

from visaged.errors import InputError

_UNITS = {"seconds": 1, "secs": 1, "minutes": 60, "mins": 60, "hours": 3600, "hrs": 3600}
_UNITS |= {"days": 86400, "weeks": 604800}
_SPAN = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+)[ ,]*")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def parse_time(text: str, now: datetime, at_end: bool = False) -> float:
    """Unix seconds. A time is local unless it says otherwise. A bare day means its start, or its end."""
    words = " ".join(text.lower().split())
    if words == "now":
        return now.timestamp()
    if re.fullmatch(r"\d{9,11}(\.\d+)?", words):
        return float(words)
    if (seconds := _span(words.removeprefix("-").removesuffix(" ago"))) is not None:
        return max(0, now.timestamp() - seconds)  # nothing was recorded before 1970
    try:
        with warnings.catch_warnings(action="error"):  # an unknown time zone would only be warned of
            return _moment(words, now, at_end).timestamp()
    except (ValueError, ArithmeticError, Warning):
        raise InputError(
            f"{text[:80]!r} is not a time: write it like 2h, yesterday, 14:30 or '2025-03-01 14:30+01:00'"
        ) from None


def _span(words: str) -> float | None:
    if not re.fullmatch(f"(?:{_SPAN.pattern})+", words):
        return None
    total = 0.0
    for count, unit in _SPAN.findall(words):
        lengths = [length for name, length in _UNITS.items() if name.startswith(unit)]
        if not lengths:
            return None
        total += float(count) * lengths[0]
    return total


def _moment(words: str, now: datetime, at_end: bool) -> datetime:
    if re.fullmatch(r"\d{0,7}|\d+\.\d+", words):
        raise ValueError  # an hour, a day or a year?
    # dateutil would read GMT+2 as POSIX does, two hours west.
    words = re.sub(r"(utc|gmt) ?(?=[+-])", "", _with_date(words, now.date())).upper()

    def read(default: datetime, dayfirst: bool = False) -> datetime:
        return parser.parse(words, default=default, dayfirst=dayfirst)

    # What the words leave out comes from the default, so two defaults show what that is.
    earliest, latest = read(datetime(2000, 1, 1)), read(datetime(2004, 12, 31, 23))
    if earliest.month != latest.month:
        return read(datetime(now.year, now.month, now.day))
    moment = read(start := datetime(now.year, 1, 1))
    if not re.match(r"\d{4}", words) and moment != (other := read(start, dayfirst=True)):
        raise InputError(f"{words!r} could be {moment.date()} or {other.date()}: write it as one of those")
    if earliest.year != latest.year and moment.date() > now.date():
        moment -= relativedelta(years=1)
    if at_end and earliest.hour != latest.hour:
        moment += relativedelta(days=1) if earliest.day == latest.day else relativedelta(months=1)
    return moment


def _with_date(words: str, today: date) -> str:
    """Spells out today, yesterday, or the latest day of that name."""
    days_back = {"today": 0, "yesterday": 1} | {
        name: (today.weekday() - number) % 7
        for number, day in enumerate(_WEEKDAYS)
        for name in (day, day[:3])
    }
    day, _, rest = words.partition(" ")
    if day in days_back and re.fullmatch(r"(at )?[\d:]* ?([ap]m)?", rest):
        return f"{today - timedelta(days_back[day])} {rest}"
    return words
