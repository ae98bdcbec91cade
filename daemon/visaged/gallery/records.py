"""What goes into the gallery, and what comes out of it."""

import hashlib
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple, TypedDict

from visaged.events import Person


@dataclass(frozen=True)
class NewPerson:
    """Someone to enrol, who is told from any namesake by their external id."""

    name: str
    external_id: str | None = None
    groups: tuple[str, ...] = ()
    end_date: date | None = None


class Changes(TypedDict, total=False):
    """To a person's record. What is left out stays as it is."""

    name: str
    external_id: str | None
    groups: tuple[str, ...]
    end_date: date | None


@dataclass(frozen=True)
class NewPicture:
    png: bytes  # a portrait
    detector: str  # the name of the detector that aligned it
    source: str  # a file's name without its folders, or a word such as "camera"
    source_digest: str = ""  # of the file, so that it is not read twice
    impostor: bool = False  # "this is not them"
    space: str = ""  # the engine whose features `vector` holds, if it holds any
    vector: bytes = b""  # float32

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.png).hexdigest()


class LessonOrigin(NamedTuple):
    """Where learned views come from."""

    visit: str
    camera: str  # its id; empty for a recording of no known camera
    version: int  # of the gallery by which the visit was first judged


class StoredPicture(NamedTuple):
    id: int
    person: str  # their id
    source: str
    added: float  # Unix seconds
    impostor: bool
    detector: str
    source_digest: str
    visit: str | None  # None unless it was learned, as is the camera
    camera: str | None

    @property
    def learned(self) -> bool:
        return self.visit is not None

    @property
    def enrolled(self) -> bool:
        return not (self.impostor or self.learned)


@dataclass(frozen=True)
class PersonSummary:
    """One line in a list of people."""

    person: Person
    added: float  # Unix seconds
    pictures: int  # those that were enrolled
    cover: int  # the id of their first picture


class FeatureRow(NamedTuple):
    person: Person
    picture: int
    impostor: bool
    vector: bytes | None  # None until it has been derived
    camera: str | None  # None unless it was learned

    @property
    def learned(self) -> bool:
        return self.camera is not None
