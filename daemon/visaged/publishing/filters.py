"""Which events a sink is given."""

import math

from visaged.events import Event
from visaged.settings.sinks import SinkSettings


class Filters:
    def __init__(self, settings: SinkSettings) -> None:
        self._settings = settings
        self._last_delivered: dict[tuple[str | None, ...], float] = {}

    def covers_camera(self, event: Event) -> bool:
        cameras = self._settings.cameras
        return not cameras or event["camera"] in (None, *cameras)

    def admit(self, event: Event) -> bool:
        types, outcomes = self._settings.types, self._settings.outcomes
        if types and event["type"] not in types:
            return False
        if outcomes and event["type"] == "left" and event["outcome"] not in outcomes:
            return False
        # Holding back a correction would leave the receiver with a wrong name.
        if "visit" not in event or event["type"] == "corrected":
            return True
        elapsed = abs(event["time"] - self._last_delivered.get(_kind(event), -math.inf))
        return elapsed >= self._settings.cooldown

    def start_cooldown(self, event: Event) -> None:
        if self._settings.cooldown:
            self._last_delivered[_kind(event)] = event["time"]


def _kind(event: Event) -> tuple[str | None, ...]:
    """Strangers are not told apart, so on each camera they share one cooldown."""
    person = event.get("person") or event.get("resembles")
    return event["type"], event["camera"], person["id"] if person else event.get("outcome")
