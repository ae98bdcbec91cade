"""Whether two windows from one camera show the same person, by the same signatures and EMD as a name."""

from collections.abc import Callable

from visaged.recognition.emd import emd
from visaged.recognition.gallery_index import GalleryIndex
from visaged.recognition.site import Neighbours
from visaged.records import Floats

# The share of other people at one camera who would pass for a face.
REJOINS = 5e-5  # and so continue its visit
ABSORBED = 0.03  # for an unannounced glimpse, which is only dropped and takes no name
_SURELY_SAME = 1e-9  # since look-alikes come far closer than the tail foresees
_STRICT_JUMP, _JUMP = 0.01, 0.1  # and so go on in its track


class Matcher:
    def __init__(self, index: GalleryIndex, neighbours: Neighbours) -> None:
        self.index, self.neighbours = index, neighbours

    def distance(self, a: Floats, b: Floats) -> float:
        return self.index.projection.distance(a, b)

    def distance_from(self, window: Floats) -> Callable[[Floats], float]:
        """For comparing one window with many."""
        signature = self.index.projection.signature
        own = signature(window)
        return lambda other: emd(own, signature(other))

    def limit(self, rate: float) -> float:
        """The distance within which that share of this camera's pairs of different people falls."""
        calibration = self.index.calibration
        return calibration.on_camera(rate) - self.neighbours.tightening if calibration else 0

    def is_surely_same(self, a: Floats, b: Floats) -> bool:
        return bool(len(a) and len(b)) and self.distance(a, b) < self.limit(_SURELY_SAME)

    def is_someone_else(self, feature: Floats, window: Floats, strict: bool) -> bool:
        """Whether a track's newest view shows another person than its window does."""
        if self.index.calibration is None or not len(window):
            return False
        limit = max(self.index.calibration.stranger, self.limit(_STRICT_JUMP if strict else _JUMP))
        return self.distance(feature[None], window) > limit

    def note_neighbours(self, a: Floats, b: Floats) -> None:
        """Takes the windows of two people who were in view at once."""
        if self.index.calibration:
            self.neighbours.add(self.distance(a, b), self.index.calibration)
