"""Two-dimensional PCA: eq. 1 to 6 of the 2D-PCA paper."""

from dataclasses import dataclass

import numpy as np

from visaged.records import Floats

AXES = 4  # the paper's d


@dataclass(frozen=True, eq=False)
class Basis:
    mean: Floats  # (rows, columns): eq. 2
    axes: Floats  # (columns, axes), the largest eigenvalue's first: eq. 4
    eigenvalues: Floats  # (axes,)

    def __call__(self, images: Floats) -> Floats:
        """Eq. 5 and 6: from (..., rows, columns) to (..., rows, axes)."""
        return (images - self.mean) @ self.axes


def fit_basis(images: Floats, axes: int = AXES) -> Basis:
    """The basis of (images, rows, columns)."""
    mean = images.mean(axis=0)
    return basis_of(mean, covariance(images, mean), axes)


def covariance(images: Floats, mean: Floats) -> Floats:
    """Eq. 1: (columns, columns)."""
    rows = (images - mean).reshape(-1, images.shape[-1])
    return np.asarray(rows.T @ rows / len(images), np.float32)


def basis_of(mean: Floats, scatter: Floats, axes: int) -> Basis:
    """Eq. 3 and 4."""
    eigenvalues, vectors = np.linalg.eigh(scatter.astype(np.float64))
    eigenvalues, vectors = eigenvalues[::-1][:axes], vectors[:, ::-1][:, :axes]
    # An eigenvector's sign is arbitrary, and the correlation distance depends on it. This fixes one.
    vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])])
    return Basis(mean, vectors.astype(np.float32), np.maximum(eigenvalues, 1e-9).astype(np.float32))
