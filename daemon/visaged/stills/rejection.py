"""Statistics of faces in general, from which 2D-PCA's threshold follows for any gallery.

tools/calibrate_2dpca.py derives it, and docs/check.md gives the method.
"""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import NDArray

from visaged.recognition.twodpca import Basis, basis_of, covariance
from visaged.records import Floats

FILE = Path(__file__).with_suffix(".json")
AXES = 8
_PRIOR_IMAGES = 100  # the gallery's own covariance counts for half once it has this many
_MOST_IMAGES = 1000  # more would not change the covariance


@dataclass(frozen=True, eq=False)
class Rejection:
    scatter: Floats  # eq. 1 for the edges of many people
    # For each kind of image, (a, b): a share q of strangers' pairs is closer than exp(a + b * probit(q)).
    tails: dict[str, tuple[float, float]]

    @classmethod
    def read(cls, path: Path = FILE) -> Self:
        stored = json.loads(path.read_text())
        return cls(np.array(stored["scatter"], np.float32), stored["tails"])

    def write(self, path: Path = FILE) -> None:
        rows = ",\n".join(json.dumps(row) for row in np.rint(self.scatter).astype(int).tolist())
        path.write_text(f'{{"tails": {json.dumps(self.tails, indent=1)},\n"scatter": [\n{rows}\n]}}\n')

    def basis(self, images: Floats | NDArray[np.int8]) -> Basis:
        """The gallery's basis, blended with the general one, with eigenvalues that always sum to 1."""
        sample = np.asarray(images[:: math.ceil(len(images) / _MOST_IMAGES)], np.float32)
        mean = sample.mean(axis=0)
        scatter = len(images) * covariance(sample, mean) + _PRIOR_IMAGES * self.scatter
        basis = basis_of(mean, scatter, AXES)
        return replace(basis, eigenvalues=basis.eigenvalues / basis.eigenvalues.sum())

    def threshold(self, false_name_rate: float, images: int) -> float:
        """Each gallery image is one more chance for a stranger, so they share the rate between them."""
        probit = NormalDist().inv_cdf(false_name_rate / images)
        return float(np.exp(min(a + b * probit for a, b in self.tails.values())))
