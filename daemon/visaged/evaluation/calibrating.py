"""Derives a calibration from labelled visits. docs/accuracy.md gives the method."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from visaged.engine import Engine
from visaged.enrolment.candidates import candidates_in
from visaged.enrolment.inputs import FileInput
from visaged.errors import InputError
from visaged.evaluation.footage import Looks
from visaged.evaluation.rates import Rate
from visaged.events import Person
from visaged.parallel import on_all_cores
from visaged.recognition.calibration import NEAR_MISSES, Calibration, Tail
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.settings.recognition import RecognitionSettings
from visaged.tracking.window import SIZE

FEWEST_PAIRS = 100
_NEAREST = 32  # people compared with each window; the tail lies well within them
_FEWEST_IN_TAIL = 8  # pairs, for a quantile to mean something
_FOLDS = 5
_OWN_VISITS = 0.75  # the least share of enrolled people's visits that must come within `stranger`


@dataclass(frozen=True)
class Pair:
    """One visit against one enrolled person."""

    visitor: str
    enrolled: str
    distances: list[tuple[int, float]]  # frames in the window and distance, for each look that came near

    def closest(self, calibration: Calibration, share: float) -> float:
        """How far the visit stayed outside the distance within which `share` of single windows fall."""
        outside = (distance - calibration.tail(frames).distance(share) for frames, distance in self.distances)
        return min(outside, default=np.inf)


@dataclass(frozen=True)
class Trials:
    visits: Sequence[Looks]
    people: Sequence[str]
    pairs: Sequence[Pair]  # all but the distant ones

    @property
    def strangers(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.visitor != pair.enrolled]

    def count(self, visits: Iterable[Looks]) -> int:
        """The number of pairs of a visit and a different person."""
        people = set(self.people)
        return sum(len(people) - (visit.person in people) for visit in visits)

    def among(self, visitors: set[str], enrolled: set[str]) -> "Trials":
        return Trials(
            [visit for visit in self.visits if visit.person in visitors],
            [person for person in self.people if person in enrolled],
            [pair for pair in self.pairs if pair.visitor in visitors and pair.enrolled in enrolled],
        )


def enrolled_from(
    files: Sequence[tuple[str, Path | bytes]], engine: Engine, settings: RecognitionSettings
) -> list[Enrolled]:
    """The main face in each file, taken as enrolment would take it."""
    found = on_all_cores(lambda file: candidates_in(FileInput(*file), engine, settings), files)
    features = defaultdict(list)
    for (name, _), candidates in zip(files, found, strict=True):
        if candidates:
            features[name].append(max(candidates, key=lambda each: each.prominence).features)
    return [Enrolled(Person(name, name), np.vstack(own)) for name, own in features.items()]


def trials(enrolled: Sequence[Enrolled], visits: Sequence[Looks], calibration: Calibration) -> Trials:
    gallery_index = GalleryIndex.fit(enrolled, calibration, false_name_rate=0)
    visits = [visit for visit in visits if visit.windows]
    pairs = []
    for visit in visits:
        near = defaultdict(list)
        for window in visit.windows:
            for distance, person in islice(gallery_index.candidates(window), _NEAREST):
                near[person.name].append((len(window), distance + gallery_index.handicap(person)))
        pairs += [Pair(visit.person, name, distances) for name, distances in near.items()]
    result = Trials(visits, [person.name for person in gallery_index.people], pairs)
    if result.count(visits) < FEWEST_PAIRS:
        raise InputError(
            f"the footage gives {result.count(visits)} pairs of a visit and another person, "
            f"and a calibration needs {FEWEST_PAIRS}: add people or visits"
        )
    return result


def strengths(visits: Sequence[Looks]) -> Calibration:
    """A first calibration, with only `faint` and `clear` fitted, from the features' lengths."""
    lengths = [np.linalg.norm(window[-1]) for visit in visits for window in visit.windows]
    if not lengths:
        raise InputError("the footage shows no usable face")
    weakest, weak = np.quantile(lengths, [0.001, 0.05]).tolist()
    # The factors leave room for features whose length is always the same.
    return Calibration(
        tails=(Tail(centre=0, spread=1),), margin=0, stranger=2, faint=0.9 * weakest, clear=0.99 * weak
    )


def with_tails(calibration: Calibration, trials: Trials) -> Calibration:
    """Fits a line to the probit plot of strangers' nearest distances, for each size of window."""
    tails, strangers = [], trials.strangers
    for frames in range(1, SIZE + 1):
        windows = (visit for visit in trials.visits for window in visit.windows if len(window) == frames)
        count = trials.count(windows)
        if count < FEWEST_PAIRS:
            break
        distances = np.sort([far for pair in strangers for size, far in pair.distances if size == frames])
        ranks = np.geomspace(_FEWEST_IN_TAIL, _tail_share(trials) * count, 12).astype(int)
        spread, centre = np.polyfit(ndtri(ranks / count), distances[ranks - 1], 1)
        tails.append(Tail(centre=centre, spread=max(spread, 1e-3)))
    return calibration.model_copy(update={"tails": tuple(tails)})


def with_margin(calibration: Calibration, trials: Trials) -> Calibration:
    """Shifts the tails until they hold for whole visits, at the worst of several depths."""
    count = trials.count(trials.visits)
    shallowest = max(_FEWEST_IN_TAIL, min(_tail_share(trials), 0.01) * count)
    margins = []
    for rank in np.geomspace(_FEWEST_IN_TAIL, shallowest, 4).astype(int):
        closest = sorted(pair.closest(calibration, rank / count) for pair in trials.strangers)
        margins.append(-closest[rank - round(rank**0.5) - 1])  # a standard error on the safe side
    stranger = calibration.tails[-1].distance(NEAR_MISSES) - max(margins)
    # Weak features leave the enrolled far from themselves, which must not make strangers of them.
    own_pairs = (pair for pair in trials.pairs if pair.visitor == pair.enrolled)
    if own := [min(far for _, far in pair.distances) for pair in own_pairs]:
        stranger = max(stranger, float(np.quantile(own, _OWN_VISITS)))
    return calibration.model_copy(update={"margin": max(margins), "stranger": stranger})


def cross_validated(calibration: Calibration, trials: Trials, share: float) -> Rate:
    """How many pairs come within the threshold for `share`, with a margin fitted without the visitor."""
    everyone = sorted({visit.person for visit in trials.visits})
    within = 0
    for fold in range(_FOLDS):
        held_out = set(everyone[fold::_FOLDS])
        rest = trials.among(set(everyone) - held_out, set(trials.people) - held_out)
        margin = with_margin(calibration, rest).margin
        tested = replace(trials, pairs=[pair for pair in trials.pairs if pair.visitor in held_out])
        within += sum(pair.closest(calibration, share) < -margin for pair in tested.strangers)
    return Rate(within, trials.count(trials.visits))


def _tail_share(trials: Trials) -> float:
    """The share of pairs that counts as the tail: less, where there are enough to go deeper."""
    return float(np.clip(4 / len(trials.people), 0.003, 0.25))
