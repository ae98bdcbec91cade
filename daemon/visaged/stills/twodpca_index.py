"""The gallery's portraits, projected for a 2D-PCA search."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from visaged.events import Person
from visaged.gallery.fitting import derived
from visaged.gallery.records import FeatureRow
from visaged.gallery.store import Gallery
from visaged.plugins import Detector, Progress, no_progress
from visaged.recognition.tuned import TunedIndex
from visaged.records import Pixels
from visaged.stills.rejection import Rejection

_EDGES = "edges-1"  # changes whenever the images would, since they are cached under it
_SHAPE = (50, 40)
_HEAD = np.s_[10:146, 26:134]  # of a portrait: hairline to chin, ear to ear
_SPREAD = 24  # the standard deviation of every image; it leaves int8 room for the strongest edges


@dataclass(frozen=True)
class Match:
    # Whose picture is nearest, if it is near enough. Beyond that, it is right about as often as chance.
    person: Person | None
    distance: float


class TwoDPcaIndex:
    """Needs at least one picture."""

    def __init__(self, rows: Sequence[FeatureRow], false_name_rate: float) -> None:
        self._rows = [row for row in rows if not row.impostor]
        self._disowned: dict[str, list[FeatureRow]] = defaultdict(list)
        for row in rows:
            if row.impostor:
                self._disowned[row.person.id].append(row)
        rejection, images = Rejection.read(), _images(self._rows)
        self._index = TunedIndex(rejection.basis(images), images)
        self.threshold = rejection.threshold(false_name_rate, len(images))

    def match(self, portrait: Pixels) -> Match:
        image = edges_of(portrait).astype(np.float32)
        nearest, distance = self._index.nearest(image)
        row, limit = self._rows[nearest], self.threshold
        if disowned := self._disowned.get(row.person.id):
            limit = min(limit, TunedIndex(self._index.basis, _images(disowned)).nearest(image)[1])
        return Match(row.person if distance < limit and not row.person.has_ended() else None, distance)


def prepare(gallery: Gallery, detector: Detector, progress: Progress = no_progress) -> list[FeatureRow]:
    """Every picture's edges. New ones are derived, and cached in the gallery."""
    space = f"{detector.name}/{_EDGES}"
    return derived(gallery, space, detector, lambda portrait: edges_of(portrait).tobytes(), progress)


def edges_of(portrait: Pixels) -> NDArray[np.int8]:
    """2D-PCA's input: the vertical gradient at even contrast, which keeps features and drops side light."""
    head = cv2.cvtColor(portrait[_HEAD], cv2.COLOR_BGR2GRAY)
    grey = cv2.resize(head, _SHAPE[::-1], interpolation=cv2.INTER_AREA)
    slopes = np.asarray(cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1), np.float32)
    energy = slopes**2
    even = slopes / np.sqrt(cv2.GaussianBlur(energy, (0, 0), 3) + 0.1 * energy.mean() + 1e-6)
    return np.asarray(np.clip(np.rint(even * _SPREAD / (even.std() + 1e-6)), -127, 127), np.int8)


def _images(rows: Sequence[FeatureRow]) -> NDArray[np.int8]:
    stored = np.frombuffer(b"".join(row.vector or b"" for row in rows), np.int8)
    return stored.reshape(-1, *_SHAPE)
