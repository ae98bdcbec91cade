"""The records that pass between stages, with their shapes and units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import av

Pixels = NDArray[np.uint8]  # (height, width, 3) in BGR order, or (height, width) where it says grey
Floats = NDArray[np.float32]

CROP_SIDE = 112  # an aligned face, with eyes, nose and mouth where ArcFace-style models expect them
MARGIN = 24
PORTRAIT_SIDE = CROP_SIDE + 2 * MARGIN  # a crop with a margin, in which another detector can find the face
_NO_COLOURS = np.zeros(24, np.float32)

Flaw = Literal["small", "cut_off", "turned", "blurred", "damaged", "doubtful", "distorted", "hidden"]
_SURE_THOUGH_DAMAGED = 0.85  # the detector's score


class Box(NamedTuple):
    """A rectangle in pixels."""

    x: float
    y: float
    width: float
    height: float

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def side(self) -> float:
        """The side of a square of the same area: what "face size" means throughout."""
        return float(self.area**0.5)

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    @classmethod
    def around(cls, boxes: Sequence["Box"]) -> "Box":
        x, y = min(box.x for box in boxes), min(box.y for box in boxes)
        right, bottom = max(box.x + box.width for box in boxes), max(box.y + box.height for box in boxes)
        return cls(x, y, right - x, bottom - y)

    def share_in(self, other: "Box") -> float:
        return self.intersection(other).area / self.area

    def intersection(self, other: "Box") -> "Box":
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(x, y, max(0, right - x), max(0, bottom - y))

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self.intersection(other).area
        return shared / (self.area + other.area - shared)

    def grown(self, margin: float) -> "Box":
        return Box(self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin)

    def moved(self, shift: complex) -> "Box":
        return self._replace(x=self.x + shift.real, y=self.y + shift.imag)

    def scaled(self, across: float, down: float) -> "Box":
        return Box(self.x * across, self.y * down, self.width * across, self.height * down)

    def rounded(self) -> list[int]:
        return [round(value) for value in self]


@dataclass(frozen=True, eq=False)
class Detection:
    box: Box
    landmarks: Floats  # (5, 2) as x, y: the eyes, the nose tip, the mouth's corners; left of picture first
    score: float  # 0 to 1
    roll: float = 0  # the detector was looking for faces that lean this many degrees clockwise


@dataclass(frozen=True, eq=False)
class Face:
    """One view of a face, aligned and assessed."""

    box: Box  # in source pixels
    portrait: Pixels  # (PORTRAIT_SIDE, PORTRAIT_SIDE, 3)
    quality: float  # 0 to 1
    flaw: Flaw | None  # why this view must not be used, if it must not
    roll: float = 0  # degrees by which it leans clockwise in the picture
    score: float = 1  # the detector's
    surroundings: Pixels | None = None  # as the liveness model takes them; None where it cannot judge

    @property
    def crop(self) -> Pixels:
        return crop_of(self.portrait)

    @property
    def is_unsure(self) -> bool:
        """Whether it does not even prove that someone is near."""
        if self.flaw == "damaged":
            return self.score < _SURE_THOUGH_DAMAGED
        return self.flaw in ("small", "doubtful")


class Body(NamedTuple):
    box: Box
    score: float  # 0 to 1
    animal: bool = False
    roll: float = 0  # as in `Detection`
    colours: Floats = _NO_COLOURS  # from the head down, as a unit vector; the daemon adds them


def crop_of(portrait: Pixels) -> Pixels:
    return portrait[MARGIN:-MARGIN, MARGIN:-MARGIN]


class Picture(Protocol):
    """An upright picture whose pixels are converted only where someone looks."""

    @property
    def bounds(self) -> Box: ...

    def cut(self, region: Box, scale: float) -> tuple[Pixels, Box]:
        """The pixels of `region`, resized by about `scale`, and the exact region that they show."""

    def shrunk(self, side: int) -> "Picture":
        """A copy to keep, no longer than `side`. A decoder's frame that is kept grows its pool for good."""


class Framing(NamedTuple):
    """What it takes to show a stream's pictures upright and in proportion."""

    pixel_aspect: float = 0  # a pixel's width over its height, as the stream declares it; 0 if it does not
    aspect: float | None = None  # the operator's word on the whole picture's, before it is turned
    rotate: float = 0  # degrees clockwise


@dataclass(frozen=True, eq=False)
class Packet:
    """One compressed frame."""

    data: "av.Packet[av.VideoStream]"
    codec: "av.VideoCodecContext"  # the same object for all packets of one connection
    time: float  # when it is shown, in seconds from the stream's start, with jumps repaired
    clock: float  # when it was captured, in Unix seconds
    framing: Framing
    template: "av.VideoStream | None" = None  # by which it can be copied into a clip
