"""Features as directions."""

from typing import cast

import numpy as np

from visaged.records import Floats


def unit(vectors: Floats) -> Floats:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return cast(Floats, vectors / np.maximum(lengths, np.float32(1e-12)))


def direction(features: Floats) -> Floats:
    """Of the mean of (frames, features), in which longer ones count for more."""
    return unit(features.sum(axis=0))


def strength(features: Floats) -> float:
    """How good the views are: the mean length of (frames, features)."""
    return float(np.linalg.norm(features, axis=1).mean())


def mean_distance(a: Floats, b: Floats) -> float:
    """The EMD between signatures of one cluster each."""
    return float(np.linalg.norm(direction(a) - direction(b)))
