"""Derives a calibration from labelled visits. docs/accuracy.md gives the method."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.linear_model import QuantileRegressor
from sklearn.model_selection import GroupKFold

from visaged.engine import Engine
from visaged.enrolment.candidates import candidates_in
from visaged.enrolment.inputs import FileInput
from visaged.errors import InputError
from visaged.evaluation.footage import Looks
from visaged.evaluation.rates import Rate
from visaged.events import Person
from visaged.parallel import on_all_cores
from visaged.recognition.calibration import NEAR_MISSES, Calibration, Line, Tail
from visaged.recognition.gallery_index import Enrolled, GalleryIndex, Projection
from visaged.recognition.site import FEWEST_IN_TAIL, fitted_tail
from visaged.recognition.vectors import direction, strength
from visaged.settings.recognition import RecognitionSettings
from visaged.tracking.window import SIZE

FEWEST_PAIRS = 100
_NEAREST = 32  # people compared with each window; the tail lies well within them
_FOLDS = 5
_OWN_VISITS = 0.75  # of enrolled people's visits, at least, come too near to make a stranger
_WITHIN_CEILING = 0.995  # of enrolled people's visits
_WEAK_VISITS = 0.1  # of them, whose views earn no more room than the rest
_CLIP_ROOM, _PHOTO_ROOM = 0.1, 0.5  # spreads below the nearest stranger, who varies more against one photo
_NEAR_TAIL = 0.02  # of strangers' pairs, at which the effect of quality is measured


class LookMatch(NamedTuple):
    """One look against one enrolled person."""

    distance: float
    frames: int
    strength: float


@dataclass(frozen=True)
class Pair:
    """One visit against one enrolled person."""

    visitor: str
    enrolled: str
    strength: float  # of the enrolled pictures
    photographed: bool
    matches: list[LookMatch]  # for each look that came near

    @property
    def best(self) -> LookMatch:
        return min(self.matches)

    def closest(self, calibration: Calibration, share: float) -> float:
        """How far the visit stayed outside the distance within which `share` of single windows fall."""
        handicap = calibration.photo_margin * self.photographed
        return handicap + min(
            distance - calibration.tail(frames).distance(share) - calibration.quality.at(own, self.strength)
            for distance, frames, own in self.matches
        )


@dataclass(frozen=True)
class Trials:
    visits: Sequence[Looks]
    people: Sequence[str]
    pairs: Sequence[Pair]  # all but the distant ones

    @property
    def strangers(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.visitor != pair.enrolled]

    @property
    def own(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.visitor == pair.enrolled]

    def count(self, visits: Iterable[Looks]) -> int:
        """Of pairs of different people."""
        people = set(self.people)
        return sum(len(people) - (visit.person in people) for visit in visits)

    def without(self, people: set[str]) -> "Trials":
        return Trials(
            [visit for visit in self.visits if visit.person not in people],
            [person for person in self.people if person not in people],
            [pair for pair in self.pairs if not {pair.visitor, pair.enrolled} & people],
        )


def enrolled_from(
    files: Sequence[tuple[str, Path | bytes]], engine: Engine, settings: RecognitionSettings
) -> list[Enrolled]:
    """The main face in each file, taken as enrolment would take it."""
    found = on_all_cores(
        lambda file: candidates_in(FileInput(str(file[1]), file[1]), engine, settings), files
    )
    features = defaultdict(list)
    for (name, _), candidates in zip(files, found, strict=True):
        if candidates:
            features[name].append(max(candidates, key=lambda each: each.prominence).features)
    return [Enrolled(Person(name, name), np.vstack(own)) for name, own in features.items()]


def trials(enrolled: Sequence[Enrolled], visits: Sequence[Looks], calibration: Calibration) -> Trials:
    index = GalleryIndex.fit(enrolled, calibration, false_name_rate=0)
    visits = [visit for visit in visits if visit.windows]
    pairs = []
    for visit in visits:
        near = defaultdict(list)
        for window in visit.windows:
            for distance, person in islice(index.candidates(window), _NEAREST):
                near[person].append(LookMatch(distance, len(window), strength(window)))
        pairs += [Pair(visit.person, each.name, *index.entries[each.id][1:], near[each]) for each in near]
    result = Trials(visits, [person.name for person in index.people], pairs)
    if result.count(visits) < FEWEST_PAIRS:
        raise InputError(
            f"the footage gives {result.count(visits)} pairs of a visit and another person, "
            f"and a calibration needs {FEWEST_PAIRS}: add people or visits"
        )
    return result


def strengths(visits: Sequence[Looks]) -> Calibration:
    """A start: what can be told from the features' lengths alone."""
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
    tails = []
    for frames in range(1, SIZE + 1):
        windows = (visit for visit in trials.visits for window in visit.windows if len(window) == frames)
        count = trials.count(windows)
        if count < FEWEST_PAIRS:
            break
        distances = np.sort(
            [each.distance for pair in trials.strangers for each in pair.matches if each.frames == frames]
        )
        tails.append(fitted_tail(distances, count, _tail_share(trials)))
    return calibration.model_copy(update={"tails": tuple(tails)})


def with_quality(calibration: Calibration, strangers: Sequence[Pair], own: Sequence[Pair]) -> Calibration:
    """How both sides' strengths move strangers' near tail, and the far tail of a person's own visits."""
    weakest = float(np.quantile([pair.best.strength for pair in own], _WEAK_VISITS))
    near = _line(strangers, _NEAR_TAIL)
    # Only the slopes are taken, since the margins set the level.
    quality = Line(window=near.window, gallery=near.gallery, weakest=weakest)
    typical = np.mean([quality.at(pair.best.strength, pair.strength) for pair in strangers])
    quality = quality.model_copy(update={"intercept": -float(typical)})
    # A line at the median is far steadier than one at the edge, so it is fitted there and then raised.
    line = _line(own, 0.5)
    above = [
        pair.best.distance - line.at(pair.best.strength, pair.strength, pair.photographed) for pair in own
    ]
    intercept = line.intercept + float(np.quantile(above, _WITHIN_CEILING))
    ceiling = line.model_copy(update={"intercept": intercept, "weakest": weakest})
    by_clip, by_photo = (
        min(pair.best.distance for pair in strangers if pair.photographed == kind)
        - room * calibration.tails[-1].spread
        for kind, room in ((False, _CLIP_ROOM), (True, _PHOTO_ROOM))
    )
    safe = Line(intercept=by_clip, photographed=by_photo - by_clip)
    return calibration.model_copy(
        update={"quality": quality, "own": ceiling, "safe": safe, "photo_margin": max(0, -near.photographed)}
    )


def with_margin(calibration: Calibration, trials: Trials) -> Calibration:
    """Shifts the tails until they hold for whole visits, at the worst of several depths."""
    count = trials.count(trials.visits)
    margin = max(
        -_nearest([pair.closest(calibration, rank / count) for pair in trials.strangers], rank)
        for rank in _depths(count, min(_tail_share(trials), 0.01))
    )
    stranger = calibration.tails[-1].distance(NEAR_MISSES) - margin
    # Weak features leave the enrolled far from themselves, which must not make strangers of them.
    if own := [pair.best.distance for pair in trials.own]:
        stranger = max(stranger, float(np.quantile(own, _OWN_VISITS)))
    return calibration.model_copy(update={"margin": margin, "stranger": stranger})


def with_cameras(
    calibration: Calibration, enrolled: Sequence[Enrolled], cameras: Iterable[Sequence[Looks]]
) -> Calibration:
    """Measures pairs of different people: those who are enrolled, and the visits at each one camera."""
    projection = Projection.fit([each.features for each in enrolled], calibration)
    distances = [
        projection.distance(a.windows[-1], b.windows[-1])
        for visits in cameras
        for a, b in combinations(visits, 2)
        if a.person != b.person and a.windows and b.windows
    ]
    count, tail = len(distances), calibration.tails[-1]
    margin = max(tail.distance(rank / count) - _nearest(distances, rank) for rank in _depths(count, 0.01))
    typical = np.median(pdist([direction(each.features) for each in enrolled]))
    update = {"camera_margin": margin, "typical": typical, "typical_on_camera": np.median(distances)}
    return calibration.model_copy(update={key: float(value) for key, value in update.items()})


def folds(trials: Trials) -> list[set[str]]:
    """The people whom each fold holds out."""
    people = np.array([visit.person for visit in trials.visits])
    splits = GroupKFold(min(_FOLDS, len(set(people)))).split(people, groups=people)
    return [set(people[held_out]) for _, held_out in splits]


def cross_validated(calibration: Calibration, trials: Trials, share: float) -> Rate:
    """How many pairs come within the threshold for `share`, with a margin fitted without the visitor."""
    within = 0
    for held_out in folds(trials):
        margin = with_margin(calibration, trials.without(held_out)).margin
        tested = replace(trials, pairs=[pair for pair in trials.pairs if pair.visitor in held_out])
        within += sum(pair.closest(calibration, share) < -margin for pair in tested.strangers)
    return Rate(within, trials.count(trials.visits))


def _line(pairs: Sequence[Pair], quantile: float) -> Line:
    inputs = [(pair.best.strength, pair.strength, pair.photographed) for pair in pairs]
    fit = QuantileRegressor(quantile=quantile, alpha=0).fit(inputs, [pair.best.distance for pair in pairs])
    window, gallery, photographed = fit.coef_.tolist()
    return Line(intercept=fit.intercept_, window=window, gallery=gallery, photographed=photographed)


def _depths(count: int, shallowest: float) -> list[int]:
    """The ranks at which a margin must hold."""
    return list(np.geomspace(FEWEST_IN_TAIL, max(FEWEST_IN_TAIL, shallowest * count), 4).astype(int))


def _nearest(values: Sequence[float], rank: int) -> float:
    """The value of that rank, less a standard error to be on the safe side."""
    return float(sorted(values)[rank - round(rank**0.5) - 1])


def _tail_share(trials: Trials) -> float:
    """The share of pairs that counts as the tail: less, where there are enough to go deeper."""
    return float(np.clip(4 / len(trials.people), 0.003, 0.25))
