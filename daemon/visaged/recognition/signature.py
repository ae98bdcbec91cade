"""A set of points summed up as a few weighted clusters: section 2.2 of the FLDA+EMD paper."""

from dataclasses import dataclass

import cv2
import numpy as np

from visaged.records import Floats

CLUSTERS = 3
LIGHT_CLUSTER = 0.1  # a cluster with less of the weight is taken for bad views, and dropped
_UNTIL_SETTLED = (cv2.TERM_CRITERIA_MAX_ITER | cv2.TERM_CRITERIA_EPS, 20, 1e-4)


@dataclass(frozen=True, eq=False)
class Signature:
    centres: Floats  # (clusters, axes)
    weights: Floats  # (clusters,); they sum to 1, less what was dropped


def signature_of(points: Floats, weights: Floats | None = None, clusters: int = CLUSTERS) -> Signature:
    """Clusters (points, axes) by k-means. The same points always give the same signature."""
    shares = np.ones(len(points), np.float32) if weights is None else weights
    shares = shares / shares.sum()
    if len(points) <= clusters:
        heavy = shares >= min(LIGHT_CLUSTER, shares.max())
        return Signature(points[heavy], shares[heavy])
    # OpenCV's k-means costs tens of microseconds a call, where scikit-learn's costs milliseconds.
    cv2.setRNGSeed(1)
    samples = np.ascontiguousarray(points, np.float32)
    _, labels, _ = cv2.kmeans(samples, clusters, None, _UNTIL_SETTLED, 1, cv2.KMEANS_PP_CENTERS)
    membership = (np.arange(clusters)[:, None] == labels.T) * shares
    masses = membership.sum(axis=1)
    heavy = masses >= min(LIGHT_CLUSTER, masses.max())
    return Signature(membership[heavy] @ samples / masses[heavy, None], masses[heavy])
