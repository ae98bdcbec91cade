import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans

from visaged.recognition.signature import CLUSTERS, signature_of


def blobs(*sizes):
    noise = np.random.default_rng(0).normal(size=(sum(sizes), 3))
    return (100 * np.repeat(np.eye(3), sizes, axis=0) + noise).astype(np.float32)


def test_agrees_with_scikit_learn():
    points = blobs(10, 20, 30)
    signature, oracle = signature_of(points), KMeans(3, random_state=0).fit(points)
    ours, theirs = np.argsort(signature.weights), np.argsort(np.bincount(oracle.labels_))
    assert signature.centres[ours] == pytest.approx(oracle.cluster_centers_[theirs], abs=1e-3)
    assert signature.weights[ours] == pytest.approx([1 / 6, 2 / 6, 3 / 6])


def test_a_light_cluster_is_dropped_with_its_weight():
    signature = signature_of(blobs(2, 18, 20))
    assert sorted(signature.weights) == pytest.approx([0.45, 0.5])
    assert signature.centres[:, 0].max() < 5


def test_weights_move_the_centres():
    signature = signature_of(np.float32([[0, 0], [4, 8]]), np.float32([3, 1]), clusters=1)
    assert signature.centres == pytest.approx(np.array([[1, 2]]))


@given(st.integers(1, 40), st.integers(1, CLUSTERS), st.booleans())
def test_any_set_gives_one_sound_signature(count, clusters, alike):
    points = np.random.default_rng(count).normal(size=(count, 5)).astype(np.float32) * (not alike)
    first, second = signature_of(points, clusters=clusters), signature_of(points, clusters=clusters)
    assert 1 <= len(first.centres) <= clusters
    assert np.isfinite(first.centres).all()
    assert 0 < first.weights.sum() <= 1.0001
    assert np.array_equal(first.centres, second.centres)
