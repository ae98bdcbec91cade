"""The nearest signatures by EMD, solving only those that a lower bound cannot rule out."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from visaged.recognition.emd import emd
from visaged.recognition.signature import CLUSTERS, Signature
from visaged.records import Floats

_ROUNDING = 1e-3  # the bounds are in single precision


class SignatureIndex:
    """Signatures whose centres have unit length."""

    def __init__(self, signatures: Sequence[Signature]) -> None:
        axes = signatures[0].centres.shape[1] if signatures else 0
        self._centres = np.zeros((CLUSTERS, len(signatures), axes), np.float32)
        self._weights = np.zeros((CLUSTERS, len(signatures)), np.float32)
        for index, signature in enumerate(signatures):
            self._centres[:, index] = signature.centres[0]  # so that padding is never nearer
            self._centres[: len(signature.weights), index] = signature.centres
            self._weights[: len(signature.weights), index] = signature.weights

    def __getitem__(self, index: int) -> Signature:
        real = self._weights[:, index] > 0
        return Signature(self._centres[real, index], self._weights[real, index])

    def nearest(self, probe: Signature) -> Iterator[tuple[float, int]]:
        """Each signature's distance and index, nearest first. Only as many are solved as are asked for."""
        if not self._weights.size:
            return
        bounds = self._bounds(probe) - _ROUNDING
        solved: list[tuple[float, int]] = []
        for index in np.argsort(bounds):
            while solved and solved[0][0] <= bounds[index]:
                yield heapq.heappop(solved)
            heapq.heappush(solved, (emd(probe, self[index]), int(index)))
        yield from sorted(solved)

    def _bounds(self, probe: Signature) -> Floats:
        """Each cluster's earth travels at least to the nearest hole; what stays behind is at most the dearest."""
        ground = np.sqrt(np.maximum(0, 2 - 2 * self._centres @ probe.centres.T))
        moved = np.minimum(self._weights.sum(axis=0), probe.weights.sum())

        def least_work(weights: Floats, costs: Floats) -> Floats:
            work: Floats = (weights * costs).sum(axis=0) - (weights.sum(axis=0) - moved) * costs.max(axis=0)
            return work

        sent = least_work(probe.weights[:, None], ground.min(axis=0).T)
        received = least_work(self._weights, ground.min(axis=2))
        bounds: Floats = np.maximum(sent, received) / moved
        return bounds
