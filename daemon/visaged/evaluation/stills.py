"""The 2D-PCA paper's Table 1: each distance's rank-1 rate, by the number of training images."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from visaged.errors import InputError
from visaged.evaluation.folders import fitted
from visaged.plugins import Progress, no_progress
from visaged.recognition.distances import PRINTED
from visaged.recognition.tuned import TunedIndex
from visaged.recognition.twodpca import fit_basis
from visaged.records import Floats, Pixels

TRAINING_SIZES = (1, 2, 3, 4, 5)
DISTANCES = (*PRINTED, "tuned")
LONGEST_SIDE = 128

Table = dict[str, list[float | None]]  # percentages; None where no image is left to test


def of_one_size(people: Sequence[Sequence[Pixels]]) -> list[Floats]:
    """Each person's (images, rows, columns), all at the commonest size. People with none are left out."""
    people = [faces for faces in people if faces]
    if len(people) < 2 or max(map(len, people)) < 2:
        raise InputError("it takes two people with a face each, and two faces of one of them")
    [(shape, _)] = Counter(face.shape for faces in people for face in faces).most_common(1)
    return [np.array([fitted(face, shape) for face in faces], np.float32) for faces in people]


def rank1_table(people: Sequence[Floats], progress: Progress = no_progress) -> Table:
    """As the paper does it: each person's first images train, and the rest test."""
    columns = []
    for size in TRAINING_SIZES:
        columns.append(_rank1(people, size))
        progress("Matching", len(columns), len(TRAINING_SIZES))
    return {name: [column.get(name) for column in columns] for name in DISTANCES}


def random_splits(
    people: Sequence[Floats], count: int, progress: Progress = no_progress
) -> tuple[Table, Table]:
    """The mean and standard deviation of the table over seeded shuffles of each person's images."""
    random, tables = np.random.default_rng(0), []
    for done in range(1, count + 1):
        tables.append(rank1_table([random.permutation(images) for images in people]))
        progress("Random splits", done, count)
    rates = np.array([list(table.values()) for table in tables], float)
    return _as_table(rates.mean(axis=0)), _as_table(rates.std(axis=0, ddof=1))


def _as_table(rates: NDArray[np.float64]) -> Table:
    rows = ([None if np.isnan(rate) else float(rate) for rate in row] for row in rates)
    return dict(zip(DISTANCES, rows, strict=True))


def _rank1(people: Sequence[Floats], size: int) -> dict[str, float]:
    gallery, probes = (np.concatenate([own[part] for own in people]) for part in (np.s_[:size], np.s_[size:]))
    if not len(probes):
        return {}
    owners = np.repeat(np.arange(len(people)), [len(own[:size]) for own in people])
    truth = np.repeat(np.arange(len(people)), [len(own[size:]) for own in people])
    basis = fit_basis(gallery)
    known, asked, tuned = basis(gallery), basis(probes), TunedIndex(basis, gallery)
    nearest = {
        name: [int(distance(probe, known, basis.eigenvalues).argmin()) for probe in asked]
        for name, distance in PRINTED.items()
    }
    nearest["tuned"] = [tuned.nearest(probe)[0] for probe in probes]
    return {name: 100 * float(np.mean(owners[rows] == truth)) for name, rows in nearest.items()}
