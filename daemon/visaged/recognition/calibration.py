"""How close strangers come, and the thresholds that follow from it. docs/accuracy.md gives the method."""

import json
import math
from pathlib import Path
from statistics import NormalDist
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from visaged.errors import ModelError
from visaged.recognition.vectors import mean_distance
from visaged.records import Floats

LOOKS = 6  # the chances at a name that a visit gets, however long it lasts
_LATE_SHARE = 0.05  # of one chance, for the first look after those; all later ones add up to 8%
NEAR_MISSES = 0.01  # the share of strangers' visits that come within `stranger` of a given person
_SMALL_GALLERY = 50


class Tail(BaseModel):
    """The near tail of the distance between two different people, as that of a normal distribution."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    centre: float
    spread: Annotated[float, Field(gt=0)]

    def distance(self, share: float) -> float:
        """The distance within which that share of pairs falls."""
        return NormalDist(self.centre, self.spread).inv_cdf(share)


class Line(BaseModel):
    """A distance that depends on how good the views on both sides are."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    intercept: float = 0
    window: float = 0  # for each unit of the window's strength
    gallery: float = 0  # for each unit of the enrolled pictures'
    photographed: float = 0  # for someone who has only a few
    weakest: float = 0  # weaker views count as this, since look-alikes gain from more room as much as anyone

    def at(self, window: float, gallery: float, photographed: bool = False) -> float:
        window, gallery = max(window, self.weakest), max(gallery, self.weakest)
        return (
            self.intercept + self.window * window + self.gallery * gallery + self.photographed * photographed
        )


class Calibration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # For windows of 1, 2, ... frames; the last serves longer ones too.
    tails: Annotated[tuple[Tail, ...], Field(min_length=1)]
    margin: float  # how much closer strangers come over a whole visit on real video
    photo_margin: float = 0  # and how much closer still to someone who was enrolled from a few photos
    stranger: float  # good views that come no closer than this to anyone make a stranger
    faint: float  # features shorter than this are ignored
    clear: float  # features longer than this are a good view
    shrinkage: Annotated[float, Field(ge=0, le=1)] = 0.9  # of FLDA's within-class scatter
    quality: Line = Line()  # how much further off strangers stay than the tails say
    own: Line | None = None  # the distance within which nearly all of a person's own visits come
    safe: Line = Line()  # and that within which not even a look-alike came
    camera_margin: float | None = None  # as `margin`, for two faces at one camera
    # The median distances between different people: enrolled ones, and those at one camera.
    typical: float | None = None
    typical_on_camera: float | None = None

    @classmethod
    def read(cls, path: Path, shipped: Self | None = None) -> Self:
        """A key that the file leaves out keeps its `shipped` value."""
        try:
            found = cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise ModelError(f"{path} is not a calibration: {error.errors()[0]['msg']}") from None
        return (
            shipped.model_copy(update={key: getattr(found, key) for key in found.model_fields_set})
            if shipped
            else found
        )

    def write(self, path: Path) -> None:
        rounded = json.loads(self.model_dump_json(), parse_float=lambda number: float(f"{float(number):.5g}"))
        path.write_text(json.dumps(rounded, indent=2) + "\n")

    def tail(self, frames: int) -> Tail:
        return self.tails[min(frames, len(self.tails)) - 1]

    def threshold(self, false_name_rate: float, people: int, frames: int, look: int = 1) -> float:
        """The distance within which a window is named. Each enrolled person bears an equal risk."""
        chance = 1 if look <= LOOKS else _LATE_SHARE / (look - LOOKS) ** 2
        return self.tail(frames).distance(false_name_rate * chance / people) - self.margin

    def ceiling(self, window: float, gallery: float, photographed: bool) -> float:
        """A threshold beyond this would name more strangers, and hardly any more of the enrolled."""
        strengths = window, gallery, photographed
        return max(self.own.at(*strengths), self.safe.at(*strengths)) if self.own else math.inf

    def on_camera(self, share: float) -> float:
        """The distance within which that share of pairs of different people at one camera falls."""
        return self.tails[-1].distance(share) - (
            self.margin if self.camera_margin is None else self.camera_margin
        )

    def stranger_distance(self, people: int) -> float:
        """In a large gallery even a stranger comes near someone, so this distance shrinks."""
        tail, share = self.tails[-1], NEAR_MISSES * min(1, _SMALL_GALLERY / people)
        return self.stranger - tail.distance(NEAR_MISSES) + tail.distance(share)

    def same_person(self, a: Floats, b: Floats, rate: float) -> bool:
        """Whether two sets of features are closer than all but `rate` of the pairs of different people."""
        return mean_distance(a, b) < self.tail(max(len(a), len(b))).distance(rate) - self.margin

    def different_people(self, a: Floats, b: Floats) -> bool:
        return mean_distance(a, b) > self.stranger
