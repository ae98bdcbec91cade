"""The part of an event that a spreadsheet shows, which is read several times as fast as the whole."""

from typing import NamedTuple

from msgspec import Struct
from msgspec.msgpack import Decoder


class Mention(Struct, gc=False):
    id: str


class Outline(Struct, gc=False):
    seq: int
    time: float
    type: str
    camera: str | None
    visit: str | None = None
    person: Mention | None = None
    previous: Mention | None = None
    resembles: Mention | None = None
    outcome: str | None = None
    reason: str | None = None
    distance: int | float | None = None
    similarity: int | float | None = None
    live: bool | None = None
    face_seen: bool | None = None


class Outlines(NamedTuple):
    events: list[Outline]
    names: dict[str, str | None]  # by id, of all whom they mention; None once someone is forgotten


outline_of = Decoder(Outline).decode
