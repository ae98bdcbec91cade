"""The records of events, live and in the journal. docs/events.md specifies the wire format."""

import time
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple, NotRequired, TypedDict, cast

WIRE_VERSION = 1

EventType = Literal[
    "appeared",
    "identified",
    "stranger",
    "spoof",
    "corrected",
    "left",
    "forgotten",
    "camera_up",
    "camera_down",
]
Outcome = Literal["known", "stranger", "unclear"]
# The keys of an event that hold a person, and so a name.
PERSON_KEYS: tuple[Literal["person", "previous", "resembles"], ...] = ("person", "previous", "resembles")


class PersonField(TypedDict):
    id: str
    name: str | None  # None once the person is forgotten
    external_id: NotRequired[str]  # this and `groups` only if they are set
    groups: NotRequired[list[str]]


class Event(TypedDict):
    """Plain Python values only, so that msgpack and JSON take it as it is."""

    v: NotRequired[int]  # `v` and `seq` are added when the event is numbered
    seq: NotRequired[int]
    type: EventType
    time: float  # of capture, in Unix seconds
    camera: str | None
    visit: NotRequired[str]
    stream_time: NotRequired[float]
    box: NotRequired[list[int]]  # x, y, width and height, in source pixels
    person: NotRequired[PersonField | None]
    distance: NotRequired[float | None]
    similarity: NotRequired[float | None]
    live: NotRequired[bool | None]  # None where it cannot be judged
    resembles: NotRequired[PersonField | None]  # whom a spoof shows
    face_seen: NotRequired[bool]
    frames: NotRequired[int]  # in the window that gave the verdict
    previous: NotRequired[PersonField | None]
    outcome: NotRequired[Outcome]
    reason: NotRequired[str]
    corrected_at: NotRequired[float]  # when an operator made the correction
    past: NotRequired[bool]  # whether the visit had ended by then
    merged_into: NotRequired[str]  # the id that takes the place of a `forgotten` one
    snapshot: NotRequired[str]  # a path in the HTTP API
    links: NotRequired[dict[str, str]]  # signed, to its "snapshot", "scene" and "clip"; never journalled
    durable: NotRequired[bool]
    replayed: NotRequired[bool]


def forgotten_event(person_id: str, survivor: str | None) -> Event:
    id_alone = cast(PersonField, {"id": person_id})
    event: Event = {"type": "forgotten", "time": time.time(), "camera": None, "person": id_alone}
    return event | {"merged_into": survivor} if survivor else event


def people_in(event: Event) -> list[str]:
    """The ids of everyone whom it mentions."""
    return [person["id"] for key in PERSON_KEYS if (person := event.get(key))]


@dataclass(frozen=True)
class Person:
    id: str  # random, and never used again
    name: str
    external_id: str | None = None  # in another system, such as a staff number
    groups: tuple[str, ...] = ()
    end_date: date | None = None  # the last local day on which they may be named

    @property
    def label(self) -> str:
        """Tells namesakes apart."""
        return f"{self.name} ({self.external_id})" if self.external_id else self.name

    def has_ended(self) -> bool:
        return self.end_date is not None and self.end_date < date.today()

    def as_field(self) -> PersonField:
        field: PersonField = {"id": self.id, "name": self.name}
        if self.external_id:
            field["external_id"] = self.external_id
        if self.groups:
            field["groups"] = list(self.groups)
        return field

    def as_record(self) -> dict[str, object]:
        """As in an event, and with the end date if there is one."""
        return {**self.as_field(), **({"end_date": self.end_date.isoformat()} if self.end_date else {})}


@dataclass(frozen=True)
class Gap:
    """Events that will never arrive: those numbered `first` to `last`, both included."""

    first: int
    last: int
    reason: Literal["expired", "lost", "missed", "reset"]

    def __str__(self) -> str:
        fate = {
            "expired": "have expired",
            "lost": "were lost, to a full disk or a restored backup",
            "missed": "were missed, and no request endpoint is known to fetch them from",
            "reset": "are not in the daemon's journal, which was replaced: those numbers will come again",
        }
        return f"events {self.first} to {self.last} {fate[self.reason]}"


@dataclass(frozen=True)
class Query:
    person: str | None = None  # an id
    camera: str | None = None
    types: tuple[EventType, ...] = ()  # narrows events only
    outcome: Outcome | None = None  # narrows visits only
    since: float | None = None  # Unix seconds, included; a visit counts from its start
    until: float | None = None  # excluded


class VisitSummary(TypedDict):
    """The latest state of a visit."""

    visit: str
    seq: int  # of its first event
    camera: str
    started: float
    time: float  # of its latest event
    open: bool
    outcome: Outcome
    person: PersonField | None
    distance: float | None
    similarity: float | None
    live: bool | None
    face_seen: bool  # as far as its events show
    spoof: bool  # whether it raised `spoof`
    resembles: PersonField | None
    snapshot: str | None


class LastSeen(NamedTuple):
    camera: str
    time: float
