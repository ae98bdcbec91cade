import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from visaged.recognition.emd import emd, similarity
from visaged.recognition.signature import Signature


@st.composite
def signatures(draw):
    """Some with their whole mass, some with light clusters dropped."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    clusters, mass = draw(st.integers(1, 5)), draw(st.just(1.0) | st.floats(0.3, 1))
    centres = random.normal(size=(clusters, 4)) * draw(st.sampled_from([0.01, 1, 1000]))
    return Signature(centres.astype(np.float32), (mass * random.dirichlet([2] * clusters)).astype(np.float32))


def by_linear_programme(a, b):
    """Eq. 6 and 7, constraint by constraint."""
    supply, demand = a.weights.astype(float), b.weights.astype(float)
    m, n, moved = len(supply), len(demand), min(supply.sum(), demand.sum())
    ground = np.linalg.norm(a.centres[:, None].astype(float) - b.centres, axis=2)
    limits = np.vstack([np.kron(np.eye(m), np.ones(n)), np.kron(np.ones(m), np.eye(n))])
    solved = linprog(ground.ravel(), limits, np.r_[supply, demand], np.ones((1, m * n)), [moved])
    assert solved.success
    return solved.fun / moved


@given(signatures(), signatures())
def test_agrees_with_a_linear_programme(a, b):
    assert emd(a, b) == pytest.approx(by_linear_programme(a, b), rel=1e-4)
    assert emd(b, a) == pytest.approx(emd(a, b), rel=1e-4)


def test_the_lighter_signature_need_not_fill_the_other():
    part = Signature(np.float32([[0, 0]]), np.float32([0.5]))
    whole = Signature(np.float32([[3, 4], [100, 0]]), np.float32([0.6, 0.4]))
    assert emd(part, whole) == pytest.approx(5)


@given(signatures())
def test_a_signature_is_no_distance_from_itself(a):
    assert emd(a, a) == pytest.approx(0, abs=1e-6 * float(np.abs(a.centres).max()))


@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_a_broken_feature_is_far_from_everything(broken):
    sound = Signature(np.float32([[0, 0]]), np.float32([1]))
    assert emd(Signature(np.float32([[broken, 0]]), sound.weights), sound) == math.inf


def test_similarity_is_eq_8():
    assert [similarity(0), similarity(2, sigma=2), similarity(math.inf)] == [1, math.exp(-0.5), 0]
