import numpy as np
import pytest
from hypothesis import given, settings, strategies

from visaged.recognition import search
from visaged.recognition.emd import emd
from visaged.recognition.search import SignatureIndex
from visaged.recognition.signature import Signature
from visaged.recognition.vectors import unit


def signatures(chance, count, axes, spread, lightest):
    made = []
    for clusters in chance.integers(1, 4, count):
        centres = unit(chance.normal(size=axes) + spread * chance.normal(size=(clusters, axes)))
        weights = chance.dirichlet(np.ones(clusters)) * chance.choice([1, chance.uniform(lightest, 1)])
        made.append(Signature(centres.astype(np.float32), weights.astype(np.float32)))
    return made


@settings(max_examples=100)
@given(
    seed=strategies.integers(0, 2**32),
    count=strategies.integers(1, 70),
    axes=strategies.sampled_from([2, 3, 16, 128, 900]),
    spread=strategies.sampled_from([0, 0.01, 0.5, 5]),
    lightest=strategies.sampled_from([1, 0.8, 0.05]),  # below 1, masses differ and matching is partial
    probe_is_enrolled=strategies.booleans(),
)
def test_the_search_agrees_with_the_exhaustive_one(seed, count, axes, spread, lightest, probe_is_enrolled):
    probe, *gallery = signatures(np.random.default_rng(seed), count + 1, axes, spread, lightest)
    gallery += [probe, probe] * probe_is_enrolled
    index = SignatureIndex(gallery)
    exact = np.array([emd(probe, each) for each in gallery])

    distances, order = zip(*index.nearest(probe), strict=True)

    assert sorted(order) == list(range(len(gallery)))
    assert list(distances) == exact[list(order)].tolist() == pytest.approx(sorted(exact), abs=1e-6)
    assert (index.rough_bounds(probe) <= exact + 1e-6).all()
    assert (index.close_bounds(probe, np.arange(len(gallery))) <= exact + 1e-6).all()


def test_a_light_probe_may_match_one_cluster_of_a_far_centroid():
    """The plain centroid bound would rule out the true nearest here."""
    east, west, north_east = np.array([[1, 0], [-1, 0], [0.8, 0.6]], np.float32)
    split = Signature(np.stack([east, west]), np.float32([0.3, 0.7]))
    index = SignatureIndex([*[Signature(north_east[None], np.float32([1]))] * 50, split])
    assert next(index.nearest(Signature(east[None], np.float32([0.3])))) == (0, 50)


def test_few_of_a_large_gallery_are_solved(monkeypatch):
    made = signatures(np.random.default_rng(0), 3020, 128, 0.5, 0.8)
    index, solved = SignatureIndex(made[20:]), []
    monkeypatch.setattr(search, "emd", lambda a, b: solved.append(b) or emd(a, b))
    for stranger in made[:20]:
        next(index.nearest(stranger))
    assert 20 <= len(solved) <= 60


def test_an_empty_gallery_and_broken_signatures_match_nothing():
    probe, sound = signatures(np.random.default_rng(0), 2, 8, 0.5, 1)
    broken = Signature(np.full((1, 8), np.nan, np.float32), np.float32([1]))
    assert list(SignatureIndex([]).nearest(probe)) == []
    assert [place for _, place in SignatureIndex([broken, sound]).nearest(probe)] == [1]
    assert list(SignatureIndex([sound]).nearest(broken)) == []
