"""Misses against wrong names, for visaged's rule and for two baselines on the same features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from visaged.evaluation.footage import Looks
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.recognition.vectors import direction, unit
from visaged.records import Floats
from visaged.visits.verdict import Look, threshold

_BASELINE_FRAMES = 12
_NEVER = 1e9  # the doubt of a visit that no threshold would name rightly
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
    means = [np.array([direction(unit(each.views)) for each in gallery]) for gallery in galleries]

    def nearest(probes: Floats, gallery: int) -> list[Claim]:
        return [(-float(row.max()), names[gallery][row.argmax()]) for row in unit(probes) @ means[gallery].T]

    rules: dict[str, Callable[[Looks, int], list[Claim]]] = {
        "visaged": lambda visit, gallery: _our_claims(visit, gallery_indexes[gallery]),
        "best single frame of 12": lambda visit, gallery: nearest(visit.features[:_BASELINE_FRAMES], gallery),
        "mean embedding": lambda visit, gallery: nearest(unit(visit.features).sum(axis=0)[None], gallery),
    }
    return {label: _curve(rule, names, visits) for label, rule in rules.items()}


def _our_claims(visit: Looks, gallery_index: GalleryIndex) -> list[Claim]:
    """Each look's nearest person, with how far beyond the threshold they are."""
    claims = []
    for window in visit.windows:
        look = Look(is_last=window is visit.windows[-1])
        for distance, person in islice(gallery_index.candidates(window), 1):
            claims.append((distance - threshold(gallery_index, person, window, look), person.name))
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
    doubts = np.nan_to_num([*strangers, *enrolled], posinf=_NEVER)
    wrong, named, limits = roc_curve(
        [0] * len(strangers) + [1] * len(enrolled), -doubts, drop_intermediate=False
    )
    return Curve(np.nan_to_num(wrong)[limits > -_NEVER], 1 - np.nan_to_num(named)[limits > -_NEVER])
