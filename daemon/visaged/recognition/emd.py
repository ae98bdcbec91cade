"""Earth Mover's Distance with partial matching: eq. 6 to 8 of the FLDA+EMD paper."""

import math
import os
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.spatial.distance import cdist

from visaged.recognition.signature import Signature

_ROUNDING = 1e-6  # weights are in single precision


@cache
def solver() -> Callable[..., float]:
    """POT takes a second to import, which enrolment and checks never need to spend."""
    for framework in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):  # it would import each that is installed
        os.environ.setdefault(f"POT_BACKEND_DISABLE_{framework}", "1")
    from ot.partial import partial_wasserstein2

    return partial_wasserstein2  # type: ignore[no-any-return]


def emd(a: Signature, b: Signature) -> float:
    """The least work that moves the lighter signature into the other (eq. 6), per unit moved (eq. 7)."""
    ground = cdist(a.centres, b.centres)
    if not np.isfinite(ground).all():
        return math.inf  # POT would answer 0, a perfect match
    supply, demand = a.weights.astype(np.float64), b.weights.astype(np.float64)
    for whole, parts in ((supply, demand), (demand, supply)):
        if len(whole) == 1 and whole[0] >= parts.sum() - _ROUNDING:  # there is only one way to move it
            return float(ground.ravel() @ parts / parts.sum())
    moved = min(supply.sum(), demand.sum())
    return float(solver()(supply, demand, ground, m=moved) / moved)


def similarity(distance: float, sigma: float = 1.0) -> float:
    """Eq. 8: 1 for the same signature, falling towards 0."""
    return math.exp(-distance / sigma**2)
