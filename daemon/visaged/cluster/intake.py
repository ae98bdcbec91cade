"""Takes the workers' letters into the journal: each once, and all that wait in one transaction."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Protocol

from visaged.cluster.checks import check
from visaged.cluster.member import MARK, Member, Session
from visaged.cluster.protocol import WIRE, Leaving, Letter, Letters
from visaged.errors import StorageError
from visaged.events import Event
from visaged.evidence.store import EvidenceStore
from visaged.journal.store import has_ended, outcome_after
from visaged.media import Media
from visaged.processes.assigned import AssignedCamera
from visaged.processes.messages import ConnectionChange, FirstCertificate, OfferedLesson, Reported
from visaged.processes.wire import MessageError
from visaged.publishing.publisher import Publisher

LATE_SECONDS = 5.0  # an event that took longer from its worker is marked `replayed`


class Host(Protocol):
    """What a cluster uses of its supervisor."""

    publisher: Publisher
    evidence: EvidenceStore

    def relay(self, events: Sequence[Event]) -> None:
        """Journals and publishes them, after any operator's corrections."""

    def receive(self, message: object) -> None:
        """Takes a message as it would from a worker of its own."""

    def connected(self, change: ConnectionChange) -> Event | None:
        """Notes a camera's state, and gives the event that is due, if one is."""


class Oversight(Protocol):
    """What the intake uses of the coordinator."""

    cameras: Mapping[str, AssignedCamera]

    def reject(self, name: str, error: MessageError) -> None: ...

    def heeds(self, change: ConnectionChange, worker: str) -> bool: ...

    def dismiss(self, member: Member) -> None: ...


class Intake:
    def __init__(self, host: Host, oversight: Oversight) -> None:
        self._host, self._oversight = host, oversight
        self._events: list[Event] = []  # for the next transaction

    def take(self, member: Member, session: Session, letters: Letters) -> None:
        """Call `flush` afterwards."""
        for letter in letters.letters:
            if letter.number > member.taken:
                member.taken = letter.number
                try:
                    self._open(member, session, letter)
                except MessageError as error:
                    self._oversight.reject(member.name, error)

    def flush(self) -> None:
        events, self._events = self._events, []
        if events:
            self._host.relay(events)

    def _open(self, member: Member, session: Session, letter: Letter) -> None:
        message, oversight = WIRE.loads(letter.packed), self._oversight
        if isinstance(message, Reported | Media | OfferedLesson):
            check(message, member.name, oversight.cameras)
        match message:
            case Reported(event, portraits):
                self._host.evidence.add(event, portraits)
                if letter.produced < max(session.began, time.time() - LATE_SECONDS):
                    event["replayed"] = True
                event["mark"] = f"{MARK}{member.name}", letter.number
                self._add(member, event)
            case ConnectionChange():
                if oversight.heeds(message, member.name):
                    self._connected(member, message)
            case FirstCertificate():
                if oversight.heeds(ConnectionChange(message.camera, None), member.name):
                    self._host.receive(message)
            case Media() | OfferedLesson():
                self._host.receive(message)
            case Leaving():
                self.flush()
                oversight.dismiss(member)
            case _:
                raise MessageError("it is of no kind that belongs in a letter")

    def _connected(self, member: Member, change: ConnectionChange) -> None:
        if change.failure and not change.substream:  # its process may have died with visits open
            self.flush()
            self._host.publisher.close_visits(change.camera)
            member.open_visits = {key: each for key, each in member.open_visits.items() if each != change.camera}
        self._events += filter(None, [self._host.connected(change)])

    def _add(self, member: Member, event: Event) -> None:
        visit = event["visit"]
        if visit not in member.open_visits and event["type"] != "appeared":
            latest = self._latest_of(visit)
            if latest and has_ended(latest):
                self._events += filter(None, [_after_the_end(event, latest)])
                self.flush()  # for the next to see
                return
        member.open_visits[visit] = event["camera"] or ""
        if event["type"] == "left":
            del member.open_visits[visit]
        self._events.append(event)

    def _latest_of(self, visit: str) -> Event | None:
        with suppress(StorageError):
            return self._host.publisher.journal.latest_of(visit)
        return None


def _after_the_end(event: Event, latest: Event) -> Event | None:
    """For a visit that the supervisor closed while its worker was out of reach. Only a verdict is news."""
    if "corrected_at" in latest:
        return None  # an operator has had the last word
    if event["type"] == "spoof":
        return {**event, "past": True, "replayed": True}
    person, previous = event["person"], latest.get("person")
    if (outcome_after(event), person and person["id"]) == (outcome_after(latest), previous and previous["id"]):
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
