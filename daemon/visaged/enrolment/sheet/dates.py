"""Dates as spreadsheets and people write them. One that can be read in two ways is never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

from dateutil import parser

from visaged.errors import InputError

ORDERS = ("dmy", "mdy", "ymd")
_NO_DATE = {"", "-", "\u2013", "\u2014", "n/a", "na", "none", "null", "never", "permanent", "0000-00-00"}
_NUMERIC = re.compile(r"(\d{1,4}) ?([-/. ]) ?(\d{1,2}) ?[-/. ] ?(\d{1,4})\.?(?:[ T,]+\d\d?:\d\d.*)?")
_SERIAL = re.compile(r"([2-9]\d{4}|2958465)(?:[.,]\d+)?")  # days, from 1954; the last is Excel's 9999-12-31
_SERIAL_EPOCH = date(1899, 12, 30)
_LONGEST = 60  # characters


class AmbiguousDateError(InputError):
    """Nothing says which number is the day."""


def parse_date(text: str, order: str | None = None) -> date | None:
    """None for a text that says that there is no date."""
    if text.strip().lower() in _NO_DATE:
        return None
    readings = _readings(text.strip())
    if order in readings:
        return readings[order]
    days = sorted(set(readings.values()))
    if not days:
        raise InputError(f"{text[:_LONGEST]!r} is not a date: write it like 2031-12-31")
    if len(days) > 1:
        raise AmbiguousDateError(f"{text!r} could be {' or '.join(map(str, days))}: write it as one of those")
    return days[0]


def order_shown_by(texts: Iterable[str]) -> str | None:
    """The one order that fits all of a column's dates, as 31/12/2031 settles 01/02/2031."""
    possible = set(ORDERS)
    for text in set(texts):
        if orders := _readings(text).keys() & ORDERS:
            possible &= orders
    return possible.pop() if len(possible) == 1 else None


def _readings(text: str) -> dict[str, date]:
    """Each date that it may be, by the order of its parts; under "" if its form leaves no choice."""
    if len(text) > _LONGEST:
        return {}
    if serial := _SERIAL.fullmatch(text):
        return {"": _SERIAL_EPOCH + timedelta(int(serial[1]))}
    if numeric := _NUMERIC.fullmatch(text):
        return _numeric_readings(*numeric.groups())
    with suppress(ValueError, OverflowError):
        if re.fullmatch(r"\d{8}", text):
            return {"": date.fromisoformat(text)}
        # What the text leaves out comes from the default, so two defaults show whether it is whole.
        one, other = (
            parser.parse(text, default=default, ignoretz=True).date()
            for default in (datetime(2000, 1, 1), datetime(2004, 12, 31))
        )
        if one == other and re.search("[a-z]{3}", text, re.IGNORECASE):
            return {"": one}
    return {}


def _numeric_readings(first: str, separator: str, second: str, third: str) -> dict[str, date]:
    parts = {"dmy": (third, second, first), "mdy": (third, first, second)}
    if len(first) == 4:
        parts = {"": (first, second, third)}
    elif separator == "-" and len(third) <= 2:
        parts["ymd"] = first, second, third
    readings = {}
    for order, (year, month, day) in parts.items():
        with suppress(ValueError):
            if len(year) in (2, 4):
                readings[order] = date(int(year) + (2000 if len(year) == 2 else 0), int(month), int(day))
    return readings
