"""What became of each input."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from visaged.events import Person

if TYPE_CHECKING:  # the supervisor imports this module, and never numpy
    from visaged.records import Flaw

Status = Literal[
    "enrolled",
    "unchanged",  # it was enrolled before
    "ignored",  # neither a photo nor a clip, and only found in a folder
    "ambiguous",  # it shows several faces: enrol it again with `face`
    "held",  # it looks like a mistake: enrol it again with `force`
    "failed",
]
Hold = Literal[
    "flaw",  # the view is poor
    "someone_else",  # the face is enrolled under another name
    "misfit",  # it is unlike the person's other pictures
]
Force = bool | Collection[Hold]  # the holds to pass over; True for all


@dataclass(frozen=True)
class NumberedFace:
    face: int  # counted from 1, left to right
    box: list[int]  # x, y, width and height, in pixels of the upright picture
    flaw: "Flaw | None"
    png: bytes


@dataclass(frozen=True)
class DisownResult:
    warning: str | None  # why it may have been a mistake; it is done all the same
    unlearned: int  # how many learned pictures went with it


@dataclass(frozen=True)
class EnrolmentResult:
    file: str  # the input's label
    status: Status
    reason: str | None  # why it was not enrolled, or how its face was chosen
    person: Person | None  # once they are enrolled
    pictures: list[int]  # the ids of those added
    face: int | None  # which of several was taken
    faces: list[NumberedFace]  # empty unless there are several
    hold: Hold | None = None  # why it was held
    portrait: bytes | None = None  # of the face that was taken or refused, as PNG

    @property
    def is_refusal(self) -> bool:
        return self.status in ("ambiguous", "held", "failed")

    def as_record(self) -> dict[str, object]:
        """Plain values for JSON, without the portraits."""
        return {key: value for key, value in vars(self).items() if key != "portrait"} | {
            "person": self.person and self.person.as_field(),
            "faces": [{"face": each.face, "box": each.box, "flaw": each.flaw} for each in self.faces],
        }
