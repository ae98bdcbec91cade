"""Keeps the Visit entity's events while Home Assistant is offline, since the broker keeps none for it."""

import math
import time
from collections import deque
from collections.abc import Callable

from visaged.events import Event, people_in

RECONNECT_SECONDS = 15  # Home Assistant tries the broker every 10 s
RESTART_SECONDS = 180
_MARGIN_SECONDS = 5  # an event this near to being late goes out anyway, in case Home Assistant is there


class HeldEvents:
    def __init__(self, max_age: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._max_age, self._clock = max_age, clock
        self._events: deque[tuple[Event, float]] = deque()  # each with the moment at which it becomes late
        self._until = -math.inf

    @property
    def holding(self) -> bool:
        return bool(self._events) or self._clock() < self._until

    def hold_for(self, seconds: float) -> None:
        """Replaces any earlier hold, whose end may have been published while the sink was offline."""
        self._until = self._clock() + seconds

    def stop_holding(self) -> None:
        self._until = -math.inf

    def add(self, event: Event) -> None:
        # A `left` bears the time of the last sighting, which is earlier than its own.
        age = 0 if event["type"] == "left" else time.time() - event["time"]
        seconds_left = math.inf if event["type"] == "forgotten" else self._max_age - age
        self._events.append((event, self._clock() + seconds_left))

    def forget(self, person_id: str) -> None:
        self._events = deque(each for each in self._events if person_id not in people_in(each[0]))

    def release(self, fire: Callable[[Event], None]) -> None:
        """Fires those that are due, in order, and drops late ones. If `fire` raises, its event stays."""
        now = self._clock()
        while self._events and (
            now >= self._until or any(late - now < _MARGIN_SECONDS for _, late in self._events)
        ):
            event, late = self._events[0]
            if now <= late:
                fire(event)
            self._events.popleft()
