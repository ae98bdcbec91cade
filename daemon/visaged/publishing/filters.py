"""Which events a sink is given."""

import math

from visaged.events import Event, EventType
from visaged.publishing.company import Company
from visaged.publishing.history import VisitHistory
from visaged.publishing.people_filter import PeopleFilter
from visaged.settings.schedule import Schedule
from visaged.settings.sinks import SinkSettings

_VERDICTS = ("identified", "stranger", "spoof")


class Filters:
    """Whether a visit was reported is worked out anew from the journal, so a restart changes nothing."""

    def __init__(
        self, settings: SinkSettings, people: PeopleFilter, history: VisitHistory, visit_gap: float
    ) -> None:
        self._settings, self.people, self._history, self._visit_gap = settings, people, history, visit_gap
        self._schedule = Schedule(settings.hours, settings.days)
        self._company = Company(history, settings.company_seconds, visit_gap)
        self._last_delivered: dict[tuple[str | None, ...], float] = {}

    def covers_camera(self, event: Event) -> bool:
        cameras = self._settings.cameras
        return not cameras or event["camera"] in (None, *cameras)

    def admit(self, event: Event) -> bool:
        """Raises TooEarly while the event must be held back."""
        if "visit" not in event:
            return self._is_of_type(event)
        if not self._is_of_type(event) or self._is_cooling(event):
            return False
        if self._is_in_scope(event) and not self._needs_solitude(event):
            return True
        follows = event["type"] in ("corrected", "left") and self._was_reported(event)
        return follows or self._passes(event)

    def due(self, event: Event) -> float:
        """When it could first be delivered. A `left` bears the time of the last sighting."""
        gap = self._visit_gap if event["type"] == "left" else 0
        hold = self._settings.company_seconds if self._needs_solitude(event) else 0
        return event.get("corrected_at", event["time"] + max(gap, hold))

    def start_cooldown(self, event: Event) -> None:
        if self._settings.cooldown:
            self._last_delivered[_kind(event)] = event["time"]

    def _passes(self, event: Event) -> bool:
        """On its own merits. Company comes last, so that nothing is held only to be dropped."""
        return (
            self._is_of_type(event)
            and self._is_in_scope(event)
            and (not self._needs_solitude(event) or self._company.is_alone(event))
        )

    def _was_reported(self, event: Event) -> bool:
        return any(map(self._passes, self._earlier(event)))

    def _earlier(self, event: Event) -> list[Event]:
        return [each for each in self._history.of(event["visit"]) if each["seq"] < event["seq"]]

    def _is_of_type(self, event: Event) -> bool:
        types, outcomes = self._settings.types, self._settings.outcomes
        if types and event["type"] not in types:
            return False
        return not outcomes or event["type"] != "left" or event["outcome"] in outcomes

    def _is_in_scope(self, event: Event) -> bool:
        return self.people.admits(event) and self._schedule.covers(event["time"])

    def _needs_solitude(self, event: Event) -> bool:
        is_nameless = event["type"] in ("stranger", "corrected", "left") and not event.get("person")
        return self._settings.unaccompanied and is_nameless

    def _is_cooling(self, event: Event) -> bool:
        # Holding back a correction would leave the receiver with a wrong name.
        elapsed = abs(event["time"] - self._last_delivered.get(_kind(event), -math.inf))
        return event["type"] != "corrected" and elapsed < self._settings.cooldown


class AlertFilters(Filters):
    """For a Notifier: the first event of a visit that passes, and then only its corrections."""

    def admit(self, event: Event) -> bool:
        if "visit" not in event:
            return event["type"] in self._settings.types
        if self._was_reported(event):
            return event["type"] == "corrected"
        return not self._is_cooling(event) and self._passes(event)

    def _is_of_type(self, event: Event) -> bool:
        types = self._settings.types
        if event["type"] == "corrected":
            # With nothing to correct it is news like any verdict, unless the visit is over.
            verdict = _verdict_of(event)
            return "corrected" in types or (not event.get("past") and verdict in (types or _VERDICTS))
        if types:
            return super()._is_of_type(event)
        if event["type"] == "left":
            has_verdict = any(each["type"] in (*_VERDICTS, "corrected") for each in self._earlier(event))
            return event["outcome"] == "unclear" and not has_verdict and super()._is_of_type(event)
        return event["type"] in _VERDICTS


def _verdict_of(correction: Event) -> EventType | None:
    if correction.get("person"):
        return "identified"
    return "stranger" if correction.get("outcome") == "stranger" else None


def _kind(event: Event) -> tuple[str | None, ...]:
    """Strangers are not told apart, so on each camera they share one cooldown."""
    person = event.get("person") or event.get("resembles")
    return event["type"], event["camera"], person["id"] if person else event.get("outcome")
