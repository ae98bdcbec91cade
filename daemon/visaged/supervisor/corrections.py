"""Putting a visit right: giving it a name, another name, or none."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import cast

from visaged.access.entries import concerns
from visaged.errors import NotFoundError, VisagedError
from visaged.events import Event, Person, VisitSummary
from visaged.evidence.store import EvidenceStore
from visaged.gallery.store import Gallery
from visaged.journal.reader import face_seen_by
from visaged.journal.sequencer import Sequencer
from visaged.journal.store import Journal, has_ended
from visaged.settings.root import Settings
from visaged.storage import BUSY_SECONDS, require_writable
from visaged.supervisor.handover import hand_over
from visaged.supervisor.host import sole_daemon

_REMEMBERED = 1000  # corrections of open visits
_UNCHANGED = ("time", "camera", "visit", "stream_time", "box", "live", "snapshot")


class Corrector:
    """Any thread may call it. The workers' events pass through it, so that none undoes a correction."""

    def __init__(
        self, journal: Journal, gallery: Gallery, evidence: EvidenceStore, emit: Callable[[Event], object]
    ) -> None:
        self._journal, self._gallery, self._evidence, self._emit = journal, gallery, evidence, emit
        self._settled: dict[str, Person | None] = {}  # by visit, for those that were open
        self._lock = threading.Lock()

    def correct(self, visit: str, person: Person | None) -> None:
        """Sends `corrected`, unless the visit has that name already. A wrong lesson from it goes."""
        if person:
            self._evidence.attribute(visit, person.id)
        learned = self._gallery.learned(visit=visit)
        if wrong := [each.id for each in learned if each.person != (person and person.id)]:
            self._gallery.discard(wrong)
        with self._lock:
            latest = self._journal.latest_of(visit)
            if latest is None:
                raise NotFoundError("the journal has no such visit")
            if not has_ended(latest):
                self._settled = dict([*self._settled.items(), (visit, person)][-_REMEMBERED:])
            previous = latest.get("person")
            if (previous and previous["id"]) != (person and person.id):
                self._emit(_correction(latest, person))

    def correct_by_id(self, visit: str, person_id: str | None = None) -> None:
        self.correct(visit, self._gallery.person(person_id) if person_id else None)

    def relay(self, event: Event) -> None:
        self.relay_all([event], lambda events: list(map(self._emit, events)))

    def relay_all(self, events: Iterable[Event], emit_all: Callable[[list[Event]], object]) -> None:
        with self._lock:
            relayed = []
            for event in events:
                if event.get("visit") not in self._settled:
                    relayed.append(event)
                elif event["type"] == "left":
                    relayed.append(event | _verdict(self._settled[event["visit"]]))
            emit_all(relayed)

    def recall(self, open_visits: Iterable[Event]) -> None:
        """Takes up the corrections that were made before a restart, from each visit's latest event."""
        with self._lock:
            for latest in open_visits:
                if "corrected_at" in latest:
                    person = latest.get("person")
                    self._settled[latest["visit"]] = person and Person(person["id"], person["name"] or "")

    def has_settled(self, visit: str) -> bool:
        return visit in self._settled


def correct(settings: Settings, visit: str, person: Person | None) -> VisitSummary:
    """For a command. `visit` may be the start of an id. Only a running daemon may number events beside it."""
    data_dir = settings.data_dir
    require_writable(data_dir / "journal.db")
    with Journal(data_dir) as journal:
        visit = journal.visit_starting(visit)
        concerns(visit, kind="visit")
        if (before := journal.visit(visit)) and before["person"]:
            concerns(before["person"]["id"])
    if not hand_over(data_dir, ("correct", visit, *([person.id] if person else [])), 2 * BUSY_SECONDS):
        with (
            sole_daemon(data_dir),
            Journal(data_dir) as journal,
            Gallery(data_dir) as gallery,
            closing(Sequencer(journal)) as sequencer,
        ):
            Corrector(journal, gallery, EvidenceStore(settings), sequencer.record).correct(visit, person)
    return _confirmed(data_dir, visit, person)


def _confirmed(data_dir: Path, visit: str, person: Person | None) -> VisitSummary:
    with Journal(data_dir) as journal:
        found = journal.visit(visit)
    if found is None or (found["person"] and found["person"]["id"]) != (person and person.id):
        raise VisagedError("the correction is not in the journal: the daemon's log says why")
    return found


def _verdict(person: Person | None) -> Event:
    verdict = {"person": person and person.as_field(), "outcome": "known" if person else "unclear"}
    return cast(Event, verdict | {"distance": None, "similarity": None, "frames": 0})


def _correction(latest: Event, person: Person | None) -> Event:
    unchanged = cast(Event, {key: value for key, value in latest.items() if key in _UNCHANGED})
    return {
        **unchanged,
        **_verdict(person),
        "type": "corrected",
        "previous": latest.get("person"),
        "face_seen": face_seen_by(latest),
        "corrected_at": round(time.time(), 3),
        "past": has_ended(latest),
    }
