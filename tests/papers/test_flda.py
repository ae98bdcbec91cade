import cv2
import numpy as np
import pytest
from scipy.spatial.distance import pdist

from visaged.evaluation.baselines import textbook_flda
from visaged.recognition.flda import fisher_axes, scatters


def classes(sizes, features=6):
    random, labels = np.random.default_rng(1), np.repeat(np.arange(len(sizes)), sizes)
    noise = random.normal(size=(len(labels), features)) @ random.normal(size=(features, features))
    return (3 * random.normal(size=(len(sizes), features))[labels] + noise).astype(np.float32), labels


def test_scatters_are_eq_3_and_4():
    samples, labels = classes([4, 9, 1])
    between, within = np.zeros((2, 6, 6))
    for own in (samples[labels == label] for label in range(3)):
        between += len(own) * np.outer(own.mean(0) - samples.mean(0), own.mean(0) - samples.mean(0))
        within += sum(np.outer(each - own.mean(0), each - own.mean(0)) for each in own)
    assert np.allclose(scatters(samples, labels), (between, within), atol=1e-2)


@pytest.mark.parametrize("side", [5, 20], ids=["full rank", "PCA first"])
def test_the_textbook_form_finds_the_axes_of_opencvs_fisherfaces(faces, side):
    paths = [path for own in faces[:8] for path in own[:7]]
    pictures = [cv2.resize(cv2.imread(path, 0), (side, side), interpolation=cv2.INTER_AREA) for path in paths]
    labels = np.repeat(np.arange(8), 7)
    oracle = cv2.face.FisherFaceRecognizer.create()
    oracle.train(pictures, labels.astype(np.int32))
    ours = textbook_flda(np.float32(pictures).reshape(len(labels), -1), labels).axes
    theirs = oracle.getEigenVectors()
    assert ours.shape == theirs.shape == (side * side, 7)
    cosines = (ours * theirs).sum(0) / np.linalg.norm(ours, axis=0) / np.linalg.norm(theirs, axis=0)
    assert np.abs(cosines) == pytest.approx(1, abs=1e-3)


def test_with_every_axis_kept_it_whitens_within_classes():
    samples, labels = classes([30, 30, 30])
    _, within = scatters(samples @ fisher_axes(samples, labels, shrinkage=0), labels)
    assert within / within[0, 0] == pytest.approx(np.eye(6), abs=1e-3)


def test_with_one_sample_each_it_changes_no_distance():
    samples, labels = classes([1] * 5)
    assert pdist(samples @ fisher_axes(samples, labels, 0.9)) == pytest.approx(pdist(samples), rel=1e-4)


def test_one_class_keeps_every_axis():
    samples, labels = classes([3])
    assert np.linalg.matrix_rank(fisher_axes(samples, labels, 0.9)) == 6
