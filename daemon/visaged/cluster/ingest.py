"""Takes the workers' events into the journal, many to a transaction, and knows whose each open visit is."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from visaged.errors import StorageError
from visaged.events import Event
from visaged.evidence.store import EvidenceStore
from visaged.journal.sequencer import WRITE_BATCH
from visaged.journal.store import has_ended, outcome_after
from visaged.processes.messages import Assignment, ConnectionChange
from visaged.publishing.publisher import Publisher


@dataclass(frozen=True)
class Host:
    """What a cluster uses of its supervisor."""

    publisher: Publisher
    evidence: EvidenceStore
    relay: Callable[[Iterable[Event], Callable[[list[Event]], object]], None]  # as `Corrector.relay_all`
    take: Callable[[object], None]  # a capture worker's message, as on one machine
    note_connection: Callable[[ConnectionChange], Event | None]  # gives the event that is due, if one is
    assign_here: Callable[[Assignment], None]
    call_soon: Callable[[Callable[[], object]], None]  # on the supervisor's loop


class VisitOwner(NamedTuple):
    worker: str | None  # None for one from before the supervisor's start, until a worker claims it
    camera: str


class Ingest:
    """The supervisor's loop drives it. What is added waits for `flush`."""

    def __init__(self, host: Host) -> None:
        self.open_visits = {
            event["visit"]: VisitOwner(None, event["camera"] or "") for event in host.publisher.open_visits()
        }
        self.positions: dict[str, int] = {}  # to be journalled with the events that wait
        self._host = host
        self._events: list[Event] = []

    def add(self, event: Event, worker: str) -> None:
        visit = event["visit"]
        is_known = visit in self.open_visits or event["type"] == "appeared"
        if not is_known and (latest := self._latest_of(visit)) and has_ended(latest):
            self._queue(_after_the_end(event, latest))
            return
        self.open_visits[visit] = VisitOwner(worker, event["camera"] or "")
        if event["type"] == "left":
            del self.open_visits[visit]
        self._queue(event)

    def note_connection(self, change: ConnectionChange, held_since: float | None = None) -> None:
        event = self._host.note_connection(change)
        if event and held_since:
            event.update({"time": held_since, "replayed": True})
        self._queue(event)

    def claim(self, worker: str, visits: Collection[str]) -> None:
        """A worker that joins will end these. Any other that it had, it no longer knows."""
        for visit in self.open_visits.keys() & visits:
            self.open_visits[visit] = self.open_visits[visit]._replace(worker=worker)
        self._close(self.visits_where(lambda owner: owner.worker == worker).difference(visits))

    def visits_where(self, is_chosen: Callable[[VisitOwner], bool]) -> set[str]:
        return {visit for visit, owner in self.open_visits.items() if is_chosen(owner)}

    def close_where(self, is_chosen: Callable[[VisitOwner], bool]) -> None:
        self._close(self.visits_where(is_chosen))

    def flush(self) -> None:
        if self._events:
            events, positions, self._events, self.positions = self._events, self.positions, [], {}
            self._host.relay(events, partial(self._host.publisher.emit_all, positions=positions))

    def _close(self, visits: set[str]) -> None:
        if visits:
            self.flush()
            self._host.publisher.close_visits(visits=visits)
            for visit in visits:
                del self.open_visits[visit]

    def _queue(self, event: Event | None) -> None:
        if event:
            self._events.append(event)
        if len(self._events) >= WRITE_BATCH:
            self.flush()

    def _latest_of(self, visit: str) -> Event | None:
        """Those that wait count too."""
        with suppress(StorageError):
            waiting = (*self._host.publisher.unwritten(), *self._events)
            unwritten = [each for each in waiting if each.get("visit") == visit]
            return unwritten[-1] if unwritten else self._host.publisher.journal.latest_of(visit)
        return None


def _after_the_end(event: Event, latest: Event) -> Event | None:
    """For a visit that the supervisor closed while its worker was out of reach. Only a verdict is news."""
    person, previous = event["person"], latest.get("person")
    if "corrected_at" in latest or (previous and previous["name"] is None):
        return None  # an operator has corrected it, or its person is forgotten
    if event["type"] == "spoof":
        return {**event, "past": True, "replayed": True}
    if (outcome_after(event), person and person["id"]) == (
        outcome_after(latest),
        previous and previous["id"],
    ):
        return None
    return {
        **event,
        "type": "corrected",
        "previous": previous,
        "outcome": outcome_after(event),
        "frames": event.get("frames", 0),
        "past": True,
        "replayed": True,
    }
