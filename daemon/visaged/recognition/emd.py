"""Earth Mover's Distance with partial matching: eq. 6 to 8 of the FLDA+EMD paper."""

import math
import os

import numpy as np
from scipy.spatial.distance import cdist

from visaged.recognition.signature import Signature

# POT would otherwise import every array framework that is installed.
for _framework in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):
    os.environ.setdefault(f"POT_BACKEND_DISABLE_{_framework}", "1")
from ot.partial import partial_wasserstein2  # noqa: E402


def emd(a: Signature, b: Signature) -> float:
    """The least work that moves the lighter signature into the other (eq. 6), per unit moved (eq. 7)."""
    ground = cdist(a.centres, b.centres)
    if not np.isfinite(ground).all():
        return math.inf  # POT would answer 0, a perfect match
    supply, demand = a.weights.astype(np.float64), b.weights.astype(np.float64)
    moved = min(supply.sum(), demand.sum())
    return float(partial_wasserstein2(supply, demand, ground, m=moved) / moved)


def similarity(distance: float, sigma: float = 1.0) -> float:
    """Eq. 8: 1 for the same signature, falling towards 0."""
    return math.exp(-distance / sigma**2)
