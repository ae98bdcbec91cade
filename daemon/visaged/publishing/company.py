"""Whether someone with no name came with an enrolled person.

Every deadline is in the time of capture, so the journal gives the same answer however much later it is asked.
"""

import time
from functools import lru_cache

from visaged.events import Event
from visaged.publishing.history import VisitHistory

# Seconds after the window.
ANNOUNCING = 5  # for which a visit that began in it may not yet have sent `appeared`
NAMING = 20  # for which one that has no verdict is waited for
_LAG = 1  # from capture to the journal


class TooEarly(Exception):
    """The answer depends on what happens next."""


class Company:
    def __init__(self, history: VisitHistory, seconds: float, visit_gap: float) -> None:
        self._history, self._seconds, self._visit_gap = history, seconds, visit_gap
        self._first_asked = lru_cache(maxsize=64)(lambda _seq: time.monotonic())

    def is_alone(self, event: Event) -> bool:
        """Raises TooEarly until the window has passed, but says no as soon as that is sure."""
        now = self._now(event) - _LAG
        arrival = (self._history.of(event["visit"]) or [event])[0]
        start, end = arrival["time"] - self._seconds, event["time"] + self._seconds
        in_doubt = now < end + ANNOUNCING
        for visit in self._history.around(event, start, end):
            left = next((each for each in visit if each["type"] == "left"), None)
            if left and _was_gone(left, start, event):
                continue
            if not _is_named(visit, event, end):
                in_doubt |= visit[-1]["type"] == "appeared" and now < end + NAMING
            # Someone whose visit is still open was in view within the last `visit_gap`.
            elif left or max(visit[-1]["time"], now - self._visit_gap) >= start:
                return False
            else:
                in_doubt = True
        if in_doubt:
            raise TooEarly
        return True

    def _now(self, event: Event) -> float:
        """A clock that is set back does not lengthen the wait."""
        return max(time.time(), event["time"] - self._first_asked(event["seq"]) + time.monotonic())


def _was_gone(left: Event, start: float, event: Event) -> bool:
    # After a crash, `left` has only the time of the visit's verdict. They were there until the crash.
    return left["time"] < start and not (left.get("reason") == "interrupted" and left["seq"] > event["seq"])


def _is_named(visit: list[Event], event: Event, end: float) -> bool:
    """Whether it bore a name when `event` was sent, or got one while that was held."""
    deadlines = {"identified": end + NAMING, "corrected": end + ANNOUNCING}
    earlier = [each for each in visit if each["seq"] <= event["seq"]]
    in_time = [
        each
        for each in visit[len(earlier) :]
        if each["type"] in deadlines and each.get("corrected_at", each["time"]) <= deadlines[each["type"]]
    ]
    return any(each.get("person") for each in earlier[-1:] + in_time)
