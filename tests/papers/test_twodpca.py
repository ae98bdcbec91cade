import cv2
import numpy as np
import pytest
from scipy.spatial import distance as oracle
from sklearn.decomposition import TruncatedSVD

from visaged.recognition import distances
from visaged.recognition.tuned import TunedIndex, variants
from visaged.recognition.twodpca import fit_basis

EIGENVALUES = np.float32([9, 4, 2, 0.5])
WEIGHTS = np.tile(1 / EIGENVALUES, 7)
ORACLES = {
    "cosine": lambda x, y: oracle.cosine(x, y) - 1,
    "euclidean": oracle.euclidean,
    "mse": lambda x, y: oracle.sqeuclidean(x, y) / 28,
    "manhattan": oracle.cityblock,
    "correlation": lambda x, y: -np.corrcoef(x, y)[0, 1],
    "modified_manhattan": lambda x, y: oracle.cityblock(x, y) / (x @ x) / (y @ y),
    "weighted_p": lambda x, y: oracle.minkowski(x, y, 2.5, WEIGHTS),
}


@pytest.fixture(scope="module")
def pictures(faces):
    return np.float32([cv2.imread(path, 0) for own in faces[:10] for path in own[:7]])


def test_the_basis_is_the_pca_of_the_pictures_rows(pictures):
    basis = fit_basis(pictures)
    rows = (pictures - pictures.mean(axis=0, dtype=float)).reshape(-1, 92)
    svd = TruncatedSVD(4, algorithm="arpack", random_state=0).fit(rows)
    assert basis.eigenvalues == pytest.approx(svd.singular_values_**2 / len(pictures), rel=1e-3)
    assert np.abs(basis(pictures)).reshape(-1, 4) == pytest.approx(np.abs(svd.transform(rows)), abs=0.1)


@pytest.mark.parametrize("name", distances.PRINTED)
def test_each_printed_distance_agrees_with_scipy(name):
    probe, *gallery = np.random.default_rng(0).normal(1, size=(4, 7, 4)).astype(np.float32)
    expected = [ORACLES[name](probe.ravel(), each.ravel()) for each in gallery]
    assert distances.PRINTED[name](probe, np.array(gallery), EIGENVALUES) == pytest.approx(expected, rel=1e-4)


def test_the_tuned_distance_takes_a_root_in_each_column():
    x, y = np.random.default_rng(0).normal(size=(2, 7, 4)).astype(np.float32)
    columns = [oracle.minkowski(x[:, j], y[:, j], 2.5) / EIGENVALUES[j] ** 0.4 for j in range(4)]
    assert distances.columnwise_p(x, y, EIGENVALUES) == pytest.approx(sum(columns), rel=1e-4)


@pytest.mark.parametrize("name", ["cosine", "correlation", "modified_manhattan"])
def test_an_undefined_distance_never_wins(name):
    probe = np.float32(np.arange(28).reshape(7, 4))
    assert distances.PRINTED[name](probe, np.array([0 * probe, -probe]), EIGENVALUES).argmin() == 1


def test_the_tuned_form_sees_through_a_mirror_and_a_shift(pictures):
    index = TunedIndex(fit_basis(pictures), pictures)
    row, distance = index.nearest(np.roll(pictures[23, :, ::-1], (3, -3), axis=(0, 1)))
    assert row == 23
    assert distance < 0.5 * np.partition(index.closest(pictures[23], 70)[1], 1)[1]


def test_the_shortlist_finds_the_person_that_an_exhaustive_search_does(pictures):
    gallery = pictures.reshape(10, 7, 112, 92)[:, :6].reshape(-1, 112, 92)
    basis = fit_basis(gallery)
    for probe in pictures[6::7]:
        every = distances.columnwise_p(basis(variants(probe))[:, None], basis(gallery), basis.eigenvalues)
        row, distance = TunedIndex(basis, gallery).nearest(probe)
        assert row // 6 == every.min(axis=0).argmin() // 6
        assert distance == pytest.approx(every.min(), rel=0.05)
