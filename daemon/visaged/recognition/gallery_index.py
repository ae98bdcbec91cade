"""The enrolled people's signatures, ready to search."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple, Self

import numpy as np

from visaged.events import Person
from visaged.recognition.calibration import Calibration, Tail
from visaged.recognition.emd import emd
from visaged.recognition.flda import fisher_axes
from visaged.recognition.search import SignatureIndex
from visaged.recognition.signature import CLUSTERS, Signature, signature_of
from visaged.recognition.site import Cohort, gallery_tail
from visaged.recognition.vectors import direction, strength, unit
from visaged.records import Floats

_FRAMES_A_CLUSTER = 2  # a centre that averages frames is much less noisy than any one of them
_FEW_PHOTOS = 3
LARGE_GALLERY = 500  # people
_FEW_CHANGES = 0.05  # as a share of them
_SAME_IMPOSTOR = 0.5  # the cosine of two disowned views that are taken for one face


@dataclass(frozen=True, eq=False)
class Enrolled:
    person: Person
    features: Floats  # (pictures, features), as extracted
    impostors: Floats | None = None  # of faces that the operator said are not this person
    learned: Floats | None = None  # of views that were kept from their sure visits

    @property
    def views(self) -> Floats:
        return self.features if self.learned is None else np.vstack([self.features, self.learned])


class IndexEntry(NamedTuple):
    """What the thresholds need to know of one person's pictures."""

    row: int
    strength: float
    photographed: bool  # they have only a few


@dataclass(frozen=True, eq=False)
class Projection:
    """Where signatures are compared: FLDA with every axis kept, then unit length."""

    axes: Floats | None  # None where no one has two pictures, since FLDA then changes no distance
    faint: float

    @classmethod
    def fit(cls, views: Sequence[Floats], calibration: Calibration | None) -> Self:
        sizes, axes = [len(each) for each in views], None
        if calibration and (freedom := sum(sizes) - len(sizes)):
            samples = unit(np.concatenate(views))
            # A few samples put all their scatter in a few directions, which must not be erased.
            shrinkage = max(calibration.shrinkage, 1 - freedom / samples.shape[1] / 4)
            axes = fisher_axes(samples, np.repeat(np.arange(len(sizes)), sizes), shrinkage)
        return cls(axes, calibration.faint if calibration else 0)

    def signature(self, features: Floats) -> Signature:
        points = unit(features if self.axes is None else features @ self.axes)
        weights = np.maximum(np.linalg.norm(features, axis=1) - self.faint, np.float32(1e-6))
        found = signature_of(points, weights, min(CLUSTERS, math.ceil(len(points) / _FRAMES_A_CLUSTER)))
        return Signature(unit(found.centres), found.weights)

    def distance(self, a: Floats, b: Floats) -> float:
        """Between two windows."""
        return emd(self.signature(a), self.signature(b))


class SteadyProjection:
    """Keeps a large gallery's projection from one fit to the next, while few people come or go.

    A new projection changes every signature, all of which a cluster would then have to send again.
    """

    def __init__(self) -> None:
        self._projection = Projection(None, 0)
        self._people: set[str] = set()  # to whom it was fitted
        self._signatures: dict[bytes, Signature] = {}  # by the digest of their views

    def fit(
        self, people: set[str], views: Sequence[Floats], calibration: Calibration | None
    ) -> tuple[Projection, list[Signature]]:
        has_changed = len(people ^ self._people) > _FEW_CHANGES * len(self._people)
        if has_changed or len(people) < LARGE_GALLERY or self._projection.axes is None:
            self._projection, self._people, self._signatures = Projection.fit(views, calibration), people, {}
        keys = [sha256(each.tobytes()).digest() for each in views]
        self._signatures = {
            key: self._signatures.get(key) or self._projection.signature(each)
            for key, each in zip(keys, views, strict=True)
        }
        return self._projection, [self._signatures[key] for key in keys]


@dataclass(frozen=True, eq=False)
class GalleryIndex:
    """Projection, signatures and thresholds, which change together as one version."""

    version: int
    people: tuple[Person, ...]
    calibration: Calibration | None
    false_name_rate: float
    projection: Projection
    index: SignatureIndex
    entries: dict[str, IndexEntry]  # by id
    impostors: dict[int, list[Signature]]  # by row
    anchors: dict[int, Signature]  # by row, for those with learned views: of their enrolled pictures alone
    site_tail: Tail | None  # as a large gallery measures it
    cohort: Cohort | None  # a small one that calls for tighter thresholds
    # The ids of those past their end date. They stay in the search, or they could take a look-alike's name.
    ended: frozenset[str] = frozenset()

    @classmethod
    def fit(
        cls,
        enrolled: Sequence[Enrolled],
        calibration: Calibration | None,
        false_name_rate: float,
        version: int = 0,
        steady: SteadyProjection | None = None,
    ) -> Self:
        enrolled = [each for each in enrolled if len(each.features)]
        views = [each.views for each in enrolled]
        if steady:
            projection, signatures = steady.fit({each.person.id for each in enrolled}, views, calibration)
        else:
            projection = Projection.fit(views, calibration)
            signatures = [projection.signature(each) for each in views]
        entries, impostors, anchors = {}, {}, {}
        for row, (each, own) in enumerate(zip(enrolled, views, strict=True)):
            entries[each.person.id] = IndexEntry(row, strength(own), len(own) <= _FEW_PHOTOS)
            if each.impostors is not None:
                impostors[row] = [projection.signature(face[None]) for face in _faces(each.impostors)]
            if each.learned is not None:
                anchors[row] = projection.signature(each.features)
        directions = np.array([direction(each) for each in views])
        site_tail = gallery_tail(directions)
        return cls(
            version,
            tuple(each.person for each in enrolled),
            calibration,
            false_name_rate,
            projection,
            SignatureIndex(signatures),
            entries,
            impostors,
            anchors,
            site_tail,
            Cohort.of(directions, calibration) if calibration and enrolled and not site_tail else None,
        )

    @property
    def tightening(self) -> float:
        return self.cohort.tightening if self.cohort else 0

    @property
    def warning(self) -> str | None:
        """Why people may go without a name."""
        if self.calibration is None:
            return "No one will be named until `visaged calibrate` has measured these features."
        if self.cohort:
            return "The enrolled people look unusually alike, so names need closer matches."
        return None if self.people else "No one is enrolled yet: see `visaged enroll --help`."

    def candidates(self, features: Floats) -> Iterator[tuple[float, Person]]:
        """Everyone, nearest first, unless the face is about as near to one that is "not them"."""
        window = self.projection.signature(features)
        leeway = self.calibration.tails[-1].spread if self.calibration else 0
        for distance, row in self.index.nearest(window):
            if not any(emd(window, impostor) < distance + leeway for impostor in self.impostors.get(row, ())):
                yield distance, self.people[row]

    def anchor_distance(self, person: Person, features: Floats) -> float:
        """To the person's enrolled pictures alone, so that nothing learned vouches for more."""
        row = self.entries[person.id].row
        return emd(self.projection.signature(features), self.anchors.get(row) or self.index[row])


def _faces(views: Floats) -> Floats:
    """Each view averaged with those of the same face, which is nearer to that face's other visits."""
    alike = unit(views) @ unit(views).T > _SAME_IMPOSTOR
    return np.asarray(np.unique(alike, axis=0).astype(np.float32) @ views)
