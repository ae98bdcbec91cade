"""Misses against wrong names, for visaged's rule and for two rivals' on the same features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from visaged.evaluation.footage import Looks
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.recognition.vectors import direction, unit
from visaged.records import Floats
from visaged.visits.verdict import judge

_RIVAL_FRAMES = 12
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
        "best single frame of 12": lambda visit, gallery: nearest(visit.features[:_RIVAL_FRAMES], gallery),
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


def plot(rules: dict[str, Curve], default: tuple[float, float], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(7, 4.5), layout="constrained")
    axes = figure.subplots()
    for label, curve in rules.items():
        axes.step(curve.wrong_names, curve.misses, where="post", label=label)
    axes.plot(*default, "k*", markersize=11, clip_on=False, label="visaged as set, with no hindsight")
    axes.set(xlabel="Strangers' visits given a name", ylabel="Enrolled people's visits missed")
    highest = max(default[1], *(curve.misses_at(0) for curve in rules.values()))
    axes.set(xlim=(0, max(0.05, 1.2 * default[0])), ylim=(0, max(0.05, min(1, 1.2 * highest))))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=130)
