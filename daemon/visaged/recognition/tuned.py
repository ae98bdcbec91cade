"""The tuned form of 2D-PCA matching: `columnwise_p`, with the probe also tried mirrored and shifted."""

import numpy as np
from numpy.typing import NDArray

from visaged.recognition.distances import P, columnwise_p
from visaged.recognition.twodpca import Basis
from visaged.records import Floats

SHORTLIST = 32
_STEPS_ACROSS = 30  # a shift is this fraction of the image's width
_AT_ONCE = 256  # images; a large gallery is never held whole in floating point


class TunedIndex:
    """Gallery images, projected and ready to search."""

    def __init__(self, basis: Basis, images: Floats | NDArray[np.int8]) -> None:
        self.basis = basis
        batches = (images[start : start + _AT_ONCE] for start in range(0, len(images), _AT_ONCE))
        self._projections = np.concatenate([basis(np.asarray(batch, np.float32)) for batch in batches])
        self._weighted = self._flattened(self._projections)
        self._half_squares = np.einsum("ij,ij->i", self._weighted, self._weighted) / 2

    def nearest(self, image: Floats) -> tuple[int, float]:
        rows, distances = self.closest(image, SHORTLIST)
        return int(rows[distances.argmin()]), float(distances.min())

    def closest(self, image: Floats, count: int) -> tuple[NDArray[np.intp], Floats]:
        """The rows of the `count` closest images, in no order, and their distances.

        Powers are slow. So one matrix product, in the Euclidean distance with the same weights, picks those
        images and the best variant for each.
        """
        probes = self.basis(variants(image))
        weighted = self._flattened(probes)
        rough = self._half_squares - weighted @ self._weighted.T + (weighted**2).sum(axis=1)[:, None] / 2
        rows = np.argpartition(rough.min(axis=0), min(count, rough.shape[1]) - 1)[:count]
        best = probes[rough[:, rows].argmin(axis=0)]
        return rows, columnwise_p(best, self._projections[rows], self.basis.eigenvalues)

    def _flattened(self, projections: Floats) -> Floats:
        weights = self.basis.eigenvalues ** np.float32(-1 / P)
        return (projections * weights).reshape(len(projections), -1)


def variants(image: Floats) -> Floats:
    """(18, rows, columns): moved one step in each of eight directions or not at all, mirrored or not."""
    step = max(1, image.shape[1] // _STEPS_ACROSS)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, step, "edge"), image.shape)
    shifted = windows[::step, ::step].reshape(-1, *image.shape)
    return np.concatenate([shifted, shifted[..., ::-1]])
