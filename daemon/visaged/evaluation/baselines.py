"""What the FLDA+EMD paper compares: its own method in textbook form, MSM and the K-L divergence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from visaged.recognition.flda import FisherProjection, Labels, fisher_axes
from visaged.records import Floats

Doubles = NDArray[np.float64]

_EXPLAINED = 0.9  # the share of a set's variance that its Gaussian models axis by axis
_LEAST_VARIANCE = 1e-6


def textbook_flda(samples: Floats, labels: Labels) -> FisherProjection:
    """Eq. 5 with its C - 1 axes, and no more shrinkage than a pixel that never changes calls for.

    With too few samples for a full-rank within-class scatter, PCA comes first, as in Fisherfaces.
    """
    origin, classes = samples.mean(axis=0), int(labels.max()) + 1
    rank, features = len(samples) - classes, samples.shape[1]
    kept = np.eye(features) if rank >= features else _principal(samples - origin)[1][:rank]
    axes = fisher_axes((samples - origin) @ kept.T, labels, shrinkage=1e-9)
    return FisherProjection(origin, (kept.T @ axes[:, : classes - 1]).astype(np.float32))


def subspace_of(samples: Floats) -> Doubles:
    """MSM's model of a set: (axes, features), the strongest first. As in MSM, the mean stays in."""
    return _principal(samples)[1]


def subspace_distance(a: Doubles, b: Doubles) -> float:
    """The squared sine of the smallest angle between two subspaces."""
    return 1 - float(np.linalg.norm(a @ b.T, ord=2)) ** 2


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Probabilistic PCA, since a set has too few samples for a full covariance."""

    mean: Doubles
    axes: Doubles  # (axes, features)
    variances: Doubles  # along those axes
    rest: float  # the variance in every other direction

    @property
    def trace(self) -> float:
        return float(self.variances.sum() + self.rest * (len(self.mean) - len(self.axes)))

    @property
    def log_determinant(self) -> float:
        return float(np.log(self.variances).sum() + np.log(self.rest) * (len(self.mean) - len(self.axes)))


def gaussian_of(samples: Floats) -> Gaussian:
    mean = samples.mean(axis=0, dtype=np.float64)
    variances, axes = _principal(samples - mean)
    variances = np.maximum(variances, _LEAST_VARIANCE)
    count = min(int(np.searchsorted(variances.cumsum(), _EXPLAINED * variances.sum())) + 1, len(axes) - 1)
    return Gaussian(
        mean, axes[:count], variances[:count], float(variances[count:].sum() / (len(mean) - count))
    )


def divergence(p: Gaussian, q: Gaussian) -> float:
    """KL(p || q), without ever forming a (features, features) matrix."""
    offset = p.mean - q.mean
    # p's second moments about q's mean: in all directions together, and along each of q's axes.
    overall = p.trace + offset @ offset
    along = p.rest + (q.axes @ p.axes.T) ** 2 @ (p.variances - p.rest) + (q.axes @ offset) ** 2
    mahalanobis = (overall - along.sum()) / q.rest + (along / q.variances).sum()
    return float(mahalanobis - len(offset) + q.log_determinant - p.log_determinant) / 2


def _principal(samples: Floats | Doubles) -> tuple[Doubles, Doubles]:
    """Mean squares along the principal axes, and those axes as rows."""
    _, singular, axes = np.linalg.svd(samples.astype(np.float64), full_matrices=False)
    return singular**2 / len(samples), axes
