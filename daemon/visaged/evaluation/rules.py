"""Misses against wrong names, for visaged's rule and for two baselines on the same features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from visaged.evaluation.footage import Looks
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.recognition.vectors import direction, unit
from visaged.records import Floats
from visaged.visits.verdict import judge

_BASELINE_FRAMES = 12
Claim = tuple[float, str]  # how doubtful a name is, in the rule's own units, and the name


@dataclass(frozen=True)
class Curve:
    """One point for each threshold, from the strictest to the loosest."""

    wrong_names: NDArray[np.float64]
    misses: NDArray[np.float64]

    def misses_at(self, wrong_names: float) -> float:
        return float(self.misses[self.wrong_names <= wrong_names].min(initial=1))


def curves(
    galleries: Sequence[Sequence[Enrolled]], gallery_indexes: Sequence[GalleryIndex], visits: Sequence[Looks]
) -> dict[str, Curve]:
    names = [[each.person.name for each in gallery] for gallery in galleries]
    means = [np.array([direction(unit(each.features)) for each in gallery]) for gallery in galleries]

    def nearest(probes: Floats, gallery: int) -> list[Claim]:
        return [(-float(row.max()), names[gallery][row.argmax()]) for row in unit(probes) @ means[gallery].T]

    rules: dict[str, Callable[[Looks, int], list[Claim]]] = {
        "visaged": lambda visit, gallery: _our_claims(visit, gallery_indexes[gallery]),
        "best single frame of 12": lambda visit, gallery: nearest(visit.features[:_BASELINE_FRAMES], gallery),
        "mean embedding": lambda visit, gallery: nearest(unit(visit.features).sum(axis=0)[None], gallery),
    }
    return {label: _curve(rule, names, visits) for label, rule in rules.items()}


def _our_claims(visit: Looks, gallery_index: GalleryIndex) -> list[Claim]:
    """Each look's name, with the share of strangers that would come as close."""
    assert gallery_index.calibration
    loosest = replace(gallery_index, false_name_rate=0.5)
    claims = []
    for window in visit.windows:
        verdict, tail = judge(loosest, window), gallery_index.calibration.tail(len(window))
        if verdict.person and verdict.distance is not None:
            distance = verdict.distance + gallery_index.handicap(verdict.person)
            claims.append((float(ndtr((distance - tail.centre) / tail.spread)), verdict.person.name))
    return claims


def _curve(
    rule: Callable[[Looks, int], list[Claim]], names: Sequence[Sequence[str]], visits: Sequence[Looks]
) -> Curve:
    strangers, enrolled = [], []
    for gallery, own in enumerate(names):
        for visit in visits:
            doubt, name = min(rule(visit, gallery) if visit.windows else [], default=(np.inf, ""))
            if visit.person in own:
                enrolled.append(doubt if name == visit.person else np.inf)
            else:
                strangers.append(doubt)
    thresholds = np.sort(strangers)
    wrong = np.searchsorted(thresholds, thresholds) / max(1, len(strangers))
    named = np.searchsorted(np.sort(enrolled), thresholds) / max(1, len(enrolled))
    return Curve(wrong, 1 - named)
