import numpy as np
import pytest
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

from visaged.evaluation.baselines import divergence, gaussian_of, subspace_distance, subspace_of


def samples(seed, count, features=12):
    random = np.random.default_rng(seed)
    return (random.normal(size=(count, features)) @ random.normal(size=(features, features)) + 1).astype("f")


def dense(gaussian):
    rest = gaussian.rest * np.eye(len(gaussian.mean))
    return gaussian.axes.T @ np.diag(gaussian.variances - gaussian.rest) @ gaussian.axes + rest


def test_msm_measures_the_smallest_principal_angle():
    a, b = samples(0, 3), samples(1, 4)
    expected = np.sin(subspace_angles(a.T, b.T).min()) ** 2
    assert subspace_distance(subspace_of(a), subspace_of(b)) == pytest.approx(expected, rel=1e-4)


def test_the_gaussian_is_scikit_learns_probabilistic_pca():
    points = samples(0, 50)
    assert dense(gaussian_of(points)) == pytest.approx(
        PCA(0.9).fit(points).get_covariance() * 49 / 50, abs=1e-3
    )


@pytest.mark.parametrize("count", [6, 50])
def test_the_divergence_is_the_closed_form_on_full_matrices(count):
    p, q = gaussian_of(samples(0, count)), gaussian_of(samples(1, count))
    ratio, offset = np.linalg.solve(dense(q), dense(p)), p.mean - q.mean
    expected = np.trace(ratio) + offset @ np.linalg.solve(dense(q), offset) - 12 - np.linalg.slogdet(ratio)[1]
    assert divergence(p, q) == pytest.approx(expected / 2)
    assert divergence(p, p) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("features", [1, 12])
def test_a_frozen_picture_still_has_a_divergence(features):
    frozen, lively = gaussian_of(np.ones((30, features), "f")), gaussian_of(samples(0, 30, features))
    assert 0 < divergence(frozen, lively) < np.inf
    assert 0 < divergence(lively, frozen) < np.inf
