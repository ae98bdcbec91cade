"""HTTP's Retry-After header (RFC 9110, section 10.2.3)."""

import time
from email.utils import mktime_tz, parsedate_tz


def retry_seconds(header: str) -> float:
    """The wait that it asks for, as a number or a date. 0 if it is empty, unreadable or past."""
    if header.isdecimal():
        return float(header)
    try:
        return max(0, mktime_tz(date) - time.time()) if (date := parsedate_tz(header)) else 0
    except (ValueError, OverflowError):
        return 0
