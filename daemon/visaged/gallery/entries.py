"""What goes into the gallery and what comes out of it."""

from dataclasses import dataclass
from typing import NamedTuple

from visaged.events import Person


@dataclass(frozen=True)
class NewPicture:
    png: bytes  # a portrait
    detector: str  # the name of the detector that aligned it
    source: str  # a file's name without its folders, or a word such as "camera"
    source_digest: str = ""  # of the file, so that it is not read twice
    impostor: bool = False  # "this is not them"
    space: str = ""  # the engine whose features `vector` holds, if it holds any
    vector: bytes = b""  # float32


class StoredPicture(NamedTuple):
    id: int
    person: str  # their id
    source: str
    added: float  # Unix seconds
    impostor: bool
    detector: str
    source_digest: str


@dataclass(frozen=True)
class Listing:
    """One line in a list of people."""

    person: Person
    added: float  # Unix seconds
    pictures: int
    cover: int  # the id of their first picture


class FeatureRow(NamedTuple):
    person: str
    name: str
    picture: int
    impostor: bool
    vector: bytes | None  # None until it has been derived
