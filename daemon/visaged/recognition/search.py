"""The nearest signatures by EMD, solving only those that two lower bounds cannot rule out.

Both bounds hold under partial matching, where the heavier signature leaves its surplus unmoved.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from visaged.recognition.emd import emd
from visaged.recognition.signature import CLUSTERS, Signature
from visaged.records import Floats

_ROUNDING = 2e-5  # of a squared length, in single precision
_FIRST_BATCH = 32
_ROUGH, _CLOSE, _SOLVED = range(3)  # what is known of a signature's distance


class SignatureIndex:
    def __init__(self, signatures: Sequence[Signature]) -> None:
        axes = signatures[0].centres.shape[1] if signatures else 0
        self._centres = np.zeros((CLUSTERS, len(signatures), axes), np.float32)
        self._weights = np.zeros((CLUSTERS, len(signatures)), np.float32)
        for index, signature in enumerate(signatures):
            self._centres[:, index] = signature.centres[0]  # padding: a weightless copy changes no bound
            self._centres[: len(signature.weights), index] = signature.centres
            self._weights[: len(signature.weights), index] = signature.weights
        self._squares = _squares(self._centres)
        self._masses = self._weights.sum(axis=0)
        self._centroids, self._radii = _centroids_and_radii(self._centres, self._weights)
        self._centroid_squares = _squares(self._centroids)

    def __getitem__(self, index: int) -> Signature:
        real = self._weights[:, index] > 0
        return Signature(self._centres[real, index], self._weights[real, index])

    def nearest(self, probe: Signature) -> Iterator[tuple[float, int]]:
        """Each finite distance with its signature's index, nearest first, worked out only when asked for."""
        if not self._masses.size:
            return
        bounds = self.rough_bounds(probe)
        known = np.full(len(bounds), _ROUGH, np.int8)
        refined = np.empty(0, np.intp)
        while bounds[least := int(bounds.argmin())] < math.inf:
            if known[least] == _SOLVED:
                yield float(bounds[least]), least
                bounds[least] = math.inf
            elif known[least] == _CLOSE:
                bounds[least], known[least] = emd(probe, self[least]), _SOLVED
            else:  # refine, in one go, all that might be nearer than the best of those refined before
                horizon = bounds[refined].min() if len(refined) else _kth_least(bounds, _FIRST_BATCH)
                batch = np.flatnonzero((bounds <= horizon) & (known == _ROUGH))
                bounds[batch], known[batch] = self.close_bounds(probe, batch), _CLOSE
                refined = np.concatenate([refined, batch])

    def rough_bounds(self, probe: Signature) -> NDArray[np.float64]:
        """For all signatures, from one product of a matrix and a vector.

        Earth moves on average at least as far as its centroid does (Rubner, Tomasi and Guibas). Leaving a
        surplus behind shifts the centroid of what does move, by at most `radius * surplus / moved`.
        """
        mass = probe.weights.sum()
        centroid, radius = _centroids_and_radii(probe.centres, probe.weights)
        apart = _distances(self._centroids @ centroid, self._centroid_squares + _squares(centroid))
        moved = np.minimum(self._masses, mass)
        shift = (self._radii * (self._masses - moved) + radius * (mass - moved)) / moved
        return np.asarray(np.fmax(apart - shift, 0), np.float64)

    def close_bounds(self, probe: Signature, indices: NDArray[np.intp]) -> Floats:
        """For some signatures, by the dual of eq. 6.

        Give each cluster a dual potential, such that no two sum to more than the distance between their
        clusters. The potentials, weighted by the mass that must move, are then a lower bound on the work.
        """
        products = probe.centres @ self._centres.take(indices, axis=1).transpose(0, 2, 1)
        squares = self._squares[:, None, indices] + _squares(probe.centres)[:, None]
        ground = _distances(products, squares)  # (their clusters, the probe's clusters, signatures)
        demand, supply = self._weights[:, indices], probe.weights[:, None]
        moved = np.minimum(self._masses[indices], supply.sum())

        def dual_value(weights: Floats, potentials: Floats) -> Floats:
            unmoved = (weights.sum(axis=0) - moved) * potentials.max(axis=0)
            return np.asarray((weights * potentials).sum(axis=0) - unmoved)

        def work(leaving: Floats) -> Floats:
            arriving = (ground - leaving).min(axis=1)
            leaving = (ground - arriving[:, None]).min(axis=0)
            return dual_value(supply, leaving) + dual_value(demand, arriving)

        # Two first guesses at the probe's potentials. Each is raised as far as the other side's allow.
        best = np.maximum(work(ground.min(axis=0)), work((ground * demand[:, None]).sum(axis=0)))
        return np.asarray(np.fmax(best / moved, 0))


def _centroids_and_radii(centres: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Of (clusters, ..., axes) centres. A radius is the distance from the centroid to the farthest centre."""
    centroids = np.einsum("c...,c...a->...a", weights / weights.sum(axis=0), centres)
    return centroids, np.sqrt(np.max([_squares(cluster - centroids) for cluster in centres], axis=0))


def _squares(vectors: Floats) -> Floats:
    return np.asarray(np.vecdot(vectors, vectors))


def _distances(products: Floats, squares: Floats) -> Floats:
    """|a - b| from a·b and |a|² + |b|², rounded down."""
    return np.asarray(np.sqrt(np.maximum(0, (1 - _ROUNDING) * squares - 2 * products)))


def _kth_least(values: NDArray[np.float64], k: int) -> float:
    return float(np.partition(values, k)[k]) if k < len(values) else math.inf
