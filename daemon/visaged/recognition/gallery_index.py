"""The enrolled people's signatures, ready to search."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from visaged.events import Person
from visaged.recognition.calibration import Calibration
from visaged.recognition.emd import emd
from visaged.recognition.flda import fisher_axes
from visaged.recognition.search import SignatureIndex
from visaged.recognition.signature import CLUSTERS, Signature, signature_of
from visaged.recognition.vectors import unit
from visaged.records import Floats

# A centre that averages a few frames is much less noisy than any one of them.
_FRAMES_A_CLUSTER = 3


@dataclass(frozen=True, eq=False)
class Enrolled:
    person: Person
    features: Floats  # (pictures, features), as extracted
    impostors: Floats | None = None  # of faces that the operator said are not this person
    learned: Floats | None = None  # of views that were kept from their sure visits


@dataclass(frozen=True, eq=False)
class Projection:
    """Where signatures are compared: FLDA with every axis kept, then unit length."""

    axes: Floats | None  # None where no one has two pictures, since FLDA then changes no distance
    faint: float

    def signature(self, features: Floats) -> Signature:
        points = unit(features if self.axes is None else features @ self.axes)
        weights = np.maximum(np.linalg.norm(features, axis=1) - self.faint, np.float32(1e-6))
        found = signature_of(points, weights, min(CLUSTERS, math.ceil(len(points) / _FRAMES_A_CLUSTER)))
        return Signature(unit(found.centres), found.weights)


@dataclass(frozen=True, eq=False)
class GalleryIndex:
    """Projection, signatures and thresholds, which change together as one version."""

    version: int
    people: tuple[Person, ...]
    calibration: Calibration | None
    false_name_rate: float
    projection: Projection
    index: SignatureIndex
    impostors: dict[int, list[Signature]]  # by row in `people`
    anchors: dict[str, Signature]  # by id, for those with learned views: of their enrolled pictures alone
    photographed: frozenset[Person]  # those with too few pictures for more than one cluster

    @classmethod
    def fit(
        cls,
        enrolled: Sequence[Enrolled],
        calibration: Calibration | None,
        false_name_rate: float,
        version: int = 0,
    ) -> Self:
        enrolled = [each for each in enrolled if len(each.features)]
        views = [
            each.features if each.learned is None else np.vstack([each.features, each.learned])
            for each in enrolled
        ]
        sizes = [len(each) for each in views]
        axes = None
        if calibration and (freedom := sum(sizes) - len(sizes)):
            samples = unit(np.concatenate(views))
            # A few samples put all their scatter in a few directions, which must not be erased.
            shrinkage = max(calibration.shrinkage, 1 - freedom / samples.shape[1] / 4)
            axes = fisher_axes(samples, np.repeat(np.arange(len(sizes)), sizes), shrinkage)
        projection = Projection(axes, calibration.faint if calibration else 0)
        impostors = {
            row: [projection.signature(feature[None]) for feature in each.impostors]
            for row, each in enumerate(enrolled)
            if each.impostors is not None
        }
        index = SignatureIndex([projection.signature(each) for each in views])
        anchors = {
            each.person.id: projection.signature(each.features)
            for each in enrolled
            if each.learned is not None
        }
        people = tuple(each.person for each in enrolled)
        photographed = frozenset(each.person for each in enrolled if len(each.features) <= _FRAMES_A_CLUSTER)
        return cls(
            version, people, calibration, false_name_rate, projection, index, impostors, anchors, photographed
        )

    @property
    def why_nameless(self) -> str | None:
        if self.calibration is None:
            return "No one will be named until `visaged calibrate` has measured these features."
        return None if self.people else "No one is enrolled yet: see `visaged enroll --help`."

    def candidates(self, features: Floats) -> Iterator[tuple[float, Person]]:
        """Everyone, nearest first, except those with a "this is not them" portrait that is nearer still."""
        window = self.projection.signature(features)
        for distance, row in self.index.nearest(window):
            if not any(emd(window, impostor) < distance for impostor in self.impostors.get(row, ())):
                yield distance, self.people[row]

    def anchor_distance(self, person: Person, features: Floats) -> float:
        """To the person's enrolled pictures alone, so that nothing learned vouches for more."""
        anchor = self.anchors.get(person.id) or self.index[self.people.index(person)]
        return emd(self.projection.signature(features), anchor)

    def handicap(self, person: Person) -> float:
        """How much nearer than the threshold a window must come to take this name."""
        return self.calibration.photo_margin if self.calibration and person in self.photographed else 0
