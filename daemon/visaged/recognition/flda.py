"""Fisher's linear discriminant: eq. 3 to 5 of the FLDA+EMD paper."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from visaged.records import Floats

Labels = NDArray[np.intp]  # (samples,): each sample's class, numbered from 0 with no gaps


@dataclass(frozen=True, eq=False)
class FisherProjection:
    origin: Floats  # (features,)
    axes: Floats  # (features, axes), the most discriminating first

    def __call__(self, samples: Floats) -> Floats:
        return (samples - self.origin) @ self.axes


def scatters(samples: Floats, labels: Labels) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The between-class scatter (eq. 3) and the within-class scatter (eq. 4)."""
    from scipy.sparse import csr_array

    sizes = np.bincount(labels)
    averaging = csr_array((1 / sizes[labels], (labels, np.arange(len(labels)))), dtype=samples.dtype)
    means = averaging @ samples
    spread = (means - samples.mean(axis=0)) * np.sqrt(sizes, dtype=samples.dtype)[:, None]
    residuals = samples - means[labels]
    return (spread.T @ spread).astype(np.float64), (residuals.T @ residuals).astype(np.float64)


def fisher_axes(samples: Floats, labels: Labels, shrinkage: float) -> Floats:
    """Every axis of eq. 5, best first, with the within-class scatter shrunk towards a multiple of I.

    The axes whiten that scatter. Classes of one sample have none, and then the axes are a rotation.
    """
    between, within = scatters(samples, labels)
    identity = np.eye(len(within))
    variance = np.trace(within) / len(within)
    within = (1 - shrinkage) * within / variance + shrinkage * identity if variance > 1e-9 else identity
    _, axes = linalg.eigh(between, within)
    return np.ascontiguousarray(axes[:, ::-1], dtype=np.float32)
