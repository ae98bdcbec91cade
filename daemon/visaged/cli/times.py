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
_MONTHS = re.compile(
    r"(?:(?:the )?past |(?:(?:the )?(?:last|past) )?(?P<count>\d{1,4}) ?)(?P<unit>month|year)s?(?: ago)?"
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# Hours from the day's start.
_PARTS_OF_DAY = {"morning": (0, 12), "afternoon": (12, 18), "evening": (18, 24), "night": (18, 30)}
_CLOCK = r"(?:at )?(\d[\d:]* ?(?:[ap]m)?)"


def parse_time(text: str, now: datetime, at_end: bool = False) -> float:
    """Unix seconds. A time is local unless it says otherwise. A period means its start, or its end."""
    words = " ".join(text.lower().split())
    if words == "now":
        return now.timestamp()
    if re.fullmatch(r"\d{9,11}(\.\d+)?", words):
        return float(words)
    if (seconds := _span(_length_in(words))) is not None:
        return max(0, now.timestamp() - seconds)  # nothing was recorded before 1970
    try:
        with warnings.catch_warnings(action="error"):  # an unknown time zone would only be warned of
            period = _period(words, now)
            return (period[at_end] if period else _moment(words, now, at_end)).timestamp()
    except (ValueError, ArithmeticError, Warning):
        raise InputError(
            f"{text[:80]!r} is not a time: write it like 2h, last night, 14:30 or '2025-03-01 14:30+01:00'"
        ) from None


def parse_period(text: str, now: datetime) -> tuple[float, float]:
    """Its start and its end. A length of time runs up to now."""
    start, end = parse_time(text, now), parse_time(text, now, at_end=True)
    if start < end:
        return start, end
    words = " ".join(text.lower().split())
    if words.endswith(" ago") or (_span(_length_in(words)) is None and not _MONTHS.fullmatch(words)):
        raise InputError(f"{text[:80]!r} is a moment: write a period like last night, friday or last month")
    return start, now.timestamp()


def _length_in(words: str) -> str:
    """The past week and the last hour are lengths, but last week is the calendar's."""
    words = re.sub(r"^(?:the )?(?:past (?=[a-z])|last (?=hour|minute))", "1 ", words)
    return re.sub(r"^(?:-|(?:the )?(?:last|past) )", "", words).removesuffix(" ago")


def _period(words: str, now: datetime) -> tuple[datetime, datetime] | None:
    """In times of the wall clock, so that a night is an hour longer or shorter when that changes."""
    today = datetime(now.year, now.month, now.day)
    if months := _MONTHS.fullmatch(words):
        moment = now - relativedelta(
            months=int(months["count"] or 1) * (12 if months["unit"] == "year" else 1)
        )
        return moment, moment
    if named := re.fullmatch(r"(?:the )?(this|last|previous) (week|weekend|month|year)", words):
        return _of_calendar(named[2], today, back=named[1] != "this")
    if named := re.fullmatch(rf"(?:(.+) |to)({'|'.join(_PARTS_OF_DAY)})(?: {_CLOCK})?", words):
        day, part, clock = named.groups()
        if day in (None, "this"):  # until morning, tonight is the night that began yesterday
            midnight = today - timedelta(part == "night" and now.hour + 24 < _PARTS_OF_DAY["night"][1])
        else:
            midnight = _moment("yesterday" if day == "last" else day, now, at_end=False)
        start, end = (midnight + timedelta(hours=hours) for hours in _PARTS_OF_DAY[part])
        return (_within(clock, start, end),) * 2 if clock else (start, end)
    return None


def _of_calendar(unit: str, today: datetime, back: bool) -> tuple[datetime, datetime]:
    monday = today - timedelta(today.weekday())
    if unit == "weekend":
        saturday = monday + timedelta(5 - 7 * back)
        return saturday, saturday + timedelta(2)
    start, length = {
        "week": (monday, relativedelta(weeks=1)),
        "month": (today.replace(day=1), relativedelta(months=1)),
        "year": (today.replace(month=1, day=1), relativedelta(years=1)),
    }[unit]
    return (start - length, start) if back else (start, start + length)


def _within(clock: str, start: datetime, end: datetime) -> datetime:
    """Last night at 11 is before midnight, and at 2 is after it."""
    moment = parser.parse(f"{clock}:00" if clock.isdigit() else clock, default=start.replace(hour=0))
    step = 24 if clock.endswith("m") or moment.hour > 12 else 12
    readings = [moment + timedelta(hours=hours) for hours in range(0, 25, step)]
    return min(readings, key=lambda each: max(start - each, each - end))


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
    day, _, rest = words.removeprefix("last ").partition(" ")
    if day in days_back and re.fullmatch(r"(at )?[\d:]* ?([ap]m)?", rest):
        back = days_back[day] or 7 * words.startswith("last ")
        return f"{today - timedelta(back)} {rest}"
    return words
