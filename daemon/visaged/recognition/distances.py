"""The distances of the 2D-PCA paper, eq. 7 to 13, exactly as printed.

Each takes projections of shape (..., rows, axes) that broadcast together, and the axes' eigenvalues.
"""

from collections.abc import Callable

import numpy as np

from visaged.records import Floats

Distance = Callable[[Floats, Floats, Floats], Floats]

P = 2.5


def euclidean(x: Floats, y: Floats, eigenvalues: Floats) -> Floats:
    """Eq. 7."""
    return np.sqrt(_total((x - y) ** 2))


def cosine(x: Floats, y: Floats, eigenvalues: Floats) -> Floats:
    """Eq. 8."""
    return _ratio(-_total(x * y), np.sqrt(_total(x**2) * _total(y**2)))


def mse(x: Floats, y: Floats, eigenvalues: Floats) -> Floats:
    """Eq. 9."""
    return _total((x - y) ** 2) / np.float32(x.shape[-2] * x.shape[-1])


def manhattan(x: Floats, y: Floats, eigenvalues: Floats) -> Floats:
    """Eq. 10."""
    return _total(np.abs(x - y))


def correlation(x: Floats, y: Floats, eigenvalues: Floats) -> Floats:
    """Eq. 11, which is eq. 8 once each matrix has lost its mean."""
    x, y = (each - each.mean(axis=(-2, -1), keepdims=True) for each in (x, y))
    return cosine(x, y, eigenvalues)


def modified_manhattan(x: Floats, y: Floats, eigenvalues: Floats) -> Floats:
    """Eq. 12."""
    return _ratio(manhattan(x, y, eigenvalues), _total(x**2) * _total(y**2))


def weighted_p(x: Floats, y: Floats, eigenvalues: Floats) -> Floats:
    """Eq. 13."""
    return _total(np.abs(x - y) ** P / eigenvalues) ** np.float32(1 / P)


def columnwise_p(x: Floats, y: Floats, eigenvalues: Floats) -> Floats:
    """Not in the paper: eq. 13 with the root taken in each column, so that no one column decides."""
    columns = (np.abs(x - y) ** P).sum(axis=-2) / eigenvalues
    return np.asarray((columns ** (1 / P)).sum(axis=-1))


PRINTED: dict[str, Distance] = {
    each.__name__: each
    for each in (cosine, euclidean, mse, manhattan, correlation, modified_manhattan, weighted_p)
}


def _total(matrices: Floats) -> Floats:
    return np.asarray(matrices.sum(axis=(-2, -1)))


def _ratio(above: Floats, below: Floats) -> Floats:
    """Infinite where it is undefined: the mean image itself projects to zero, and is near nothing."""
    return np.divide(above, below, out=np.full_like(above, np.inf), where=below > 0)
