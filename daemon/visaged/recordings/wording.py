"""Times and verdicts in the words that the terminal and the index page share."""

from datetime import datetime

from visaged.recordings.findings import FoundVisit
from visaged.recordings.segment import TimeSource

SOURCES: dict[TimeSource | None, str] = {
    "start": "dated by --start",
    "metadata": "dated by its creation time",
    "name": "dated by its name",
    None: "with no time in its metadata or name",
}


def when(seconds: float, source: TimeSource | None) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%F %T %z}" if source else "undated"


def offset(seconds: float) -> str:
    """As a player shows it."""
    minutes, tenths = divmod(round(10 * seconds), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"


def who(visit: FoundVisit) -> str:
    person = visit.left["person"]
    return (person and person["name"]) or ("spoof" if visit.left["live"] is False else visit.left["outcome"])


def likeness(hit: FoundVisit) -> str:
    return "match" if hit.left["person"] else "near miss"
