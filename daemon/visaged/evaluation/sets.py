"""The FLDA+EMD paper's Table 1 and Figure 4: rank-1 rates on sets of frames."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from visaged.errors import InputError
from visaged.evaluation import baselines
from visaged.evaluation.folders import fitted
from visaged.plugins import Progress, no_progress
from visaged.recognition.emd import emd
from visaged.recognition.flda import FisherProjection
from visaged.recognition.signature import signature_of
from visaged.records import Floats, Pixels

Model = TypeVar("Model")


class Partition(NamedTuple):
    training: int  # frames
    sets: int  # to test, at most: a person with fewer frames gives as many whole sets as they have
    size: int  # of each, in frames

    def __str__(self) -> str:
        return f"{self.training}/{self.sets}x{self.size}"


PARTITIONS = (Partition(60, 8, 30), Partition(60, 4, 60), Partition(100, 5, 40), Partition(100, 4, 50))
METHODS = ("msm", "kl", "flda+kl", "flda+emd", "emd")
FIGURE_PARTITION = PARTITIONS[1]
FIGURE_METHODS = ("msm", "flda+kl", "flda+emd")
FIGURE_FEATURES = range(2, 25, 2)
FRAMES = 300  # a person, at most
SIDE = 30
FEWEST_FRAMES = min(each.training + each.size for each in PARTITIONS)


class Results(NamedTuple):
    table: dict[str, list[float | None]]  # percentages by partition; None where frames were too few
    tests: list[int]  # sets tested in each partition
    figure: dict[str, dict[int, float]]  # percentages by the number of features


class Trial:
    """One partition of everyone who has frames enough to train on."""

    def __init__(self, people: Sequence[Floats], partition: Partition) -> None:
        start, sets, size = partition
        people = [frames for frames in people if len(frames) >= start]
        self.training = [frames[:start] for frames in people]
        self.tests = [
            (owner, frames[start + index * size :][:size])
            for owner, frames in enumerate(people if len(people) > 1 else ())
            for index in range(min(sets, (len(frames) - start) // size))
        ]
        self._sets = self.training + [frames for _, frames in self.tests]

    def rank1(self, method: str, features: int | None = None) -> float:
        """With that many of FLDA's axes or MSM's eigenvectors; by default, the most that the paper tries."""
        if method == "msm":
            spans = [span[: features or max(FIGURE_FEATURES)] for span in self._subspaces]
            return self._score(spans, baselines.subspace_distance)
        sets = [self._flda(each)[:, :features] for each in self._sets] if "flda" in method else self._sets
        if method.endswith("kl"):
            return self._score([baselines.gaussian_of(each) for each in sets], baselines.divergence)
        return self._score([signature_of(each) for each in sets], emd)

    def _score(self, models: Sequence[Model], distance: Callable[[Model, Model], float]) -> float:
        """Eq. 9, since the least distance is the greatest similarity."""
        known, asked = models[: len(self.training)], models[len(self.training) :]
        answers = [np.argmin([distance(probe, each) for each in known]) for probe in asked]
        return 100 * float(np.mean(np.equal(answers, [owner for owner, _ in self.tests])))

    @cached_property
    def _subspaces(self) -> list[baselines.Doubles]:
        return [baselines.subspace_of(each) for each in self._sets]

    @cached_property
    def _flda(self) -> FisherProjection:
        labels = np.repeat(np.arange(len(self.training)), len(self.training[0]))
        return baselines.textbook_flda(np.concatenate(self.training), labels)


def evaluate_sets(people: Sequence[Sequence[Pixels]], progress: Progress = no_progress) -> Results:
    vectors = [np.array([fitted(face, (SIDE, SIDE)).ravel() for face in own], np.float32) for own in people]
    trials = {partition: Trial(vectors, partition) for partition in PARTITIONS}
    if not any(trial.tests for trial in trials.values()):
        most = max(map(len, people))
        raise InputError(f"it takes two people with {FEWEST_FRAMES} faces each, and the most here is {most}")
    cells: list[tuple[Partition, str, int | None]] = [
        (each, name, None) for each in PARTITIONS for name in METHODS
    ]
    cells += [(FIGURE_PARTITION, name, count) for name in FIGURE_METHODS for count in FIGURE_FEATURES]
    cells = [cell for cell in cells if trials[cell[0]].tests]
    rates = {}
    for partition, method, features in cells:
        rates[partition, method, features] = trials[partition].rank1(method, features)
        progress("Matching", len(rates), len(cells))
    return Results(
        {name: [rates.get((each, name, None)) for each in PARTITIONS] for name in METHODS},
        [len(trial.tests) for trial in trials.values()],
        {
            name: {count: rate for (_, method, count), rate in rates.items() if method == name and count}
            for name in FIGURE_METHODS
        },
    )
