"""What subscribers are told. docs/events.md specifies the wire format."""

from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

WIRE_VERSION = 1

EventType = Literal[
    "appeared", "identified", "stranger", "corrected", "left", "forgotten", "camera_up", "camera_down"
]
Outcome = Literal["known", "stranger", "unclear"]


class PersonField(TypedDict):
    id: str
    name: str | None  # None once the person is forgotten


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
    previous: NotRequired[PersonField | None]
    outcome: NotRequired[Outcome]
    reason: NotRequired[str]
    snapshot: NotRequired[str]  # a path in the HTTP API
    durable: NotRequired[bool]
    replayed: NotRequired[bool]


@dataclass(frozen=True)
class Person:
    id: str  # random, and never used again
    name: str

    def as_field(self) -> PersonField:
        return {"id": self.id, "name": self.name}
