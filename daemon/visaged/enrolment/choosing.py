"""Which face is the person's, in each of the pictures and clips that were offered for them."""

from collections.abc import Sequence

import numpy as np

from visaged.enrolment.candidates import Candidate
from visaged.enrolment.likeness import Likeness
from visaged.recognition.vectors import direction, mean_distance
from visaged.records import Floats

_BACKGROUND_SIZE = 0.6  # of the subject's face
_PASSING_BY = 0.25  # of the subject's time in a clip

Group = Sequence[Candidate]  # everyone in one source


def choose(group: Group, reference: Floats | None, likeness: Likeness) -> tuple[Candidate | None, str | None]:
    """The face to take and why, or None rather than a guess. `reference` is their other pictures."""
    if len(group) == 1:
        return group[0], None
    subject = _subject(group)
    agreeing = [] if reference is None else _agreeing(group, reference, likeness)
    if subject and (not agreeing or subject is agreeing[0]):
        return subject, "passed over the rest, which are in the background"
    if len(agreeing) == 1:
        return agreeing[0], "it agrees with their other pictures"
    return None, None


def consensus(groups: Sequence[Group], likeness: Likeness) -> Floats | None:
    """The features of whoever these sources are of, or None if they might as well be of someone else."""
    subjects = [subject for group in groups if (subject := _subject(group))]
    if subjects:
        alone = [group[0] for group in groups if len(group) == 1]
        first = _sightings(_most_typical(alone or subjects), groups, likeness)
        others = [subject for subject in subjects if subject not in first]
        second = _sightings(_most_typical(others), groups, likeness) - first if others else set()
        ranks = [
            (
                len(each.intersection(subjects)),
                len(each),
                any(likeness.is_clear(view.features) for view in each),
            )
            for each in (first, second)
        ]
        winner = None if ranks[0] == ranks[1] else first if ranks[0] > ranks[1] else second
    elif groups:  # nothing but group photos: one face must be in them all, and any other in few
        first, second, *_ = sorted((_sightings(each, groups, likeness) for each in groups[0]), key=len)[::-1]
        winner = first if len(first) == len(groups) >= 2 * len(second) else None
    else:
        winner = None
    in_order = [each.features for group in groups for each in group if winner and each in winner]
    return np.vstack(in_order) if in_order else None


def _subject(group: Group) -> Candidate | None:
    """The one whom the picture is plainly of."""
    main = max(group, key=lambda each: each.box.side * each.views)

    def is_background(other: Candidate) -> bool:
        size = other.box.side / main.box.side
        passing = other.views < _PASSING_BY * main.views and not other.takes_turns
        incidental = passing or (other.flaw and not main.flaw)
        return size < _BACKGROUND_SIZE or bool(incidental and size <= 1)

    return main if all(is_background(other) for other in group if other is not main) else None


def _agreeing(group: Group, reference: Floats, likeness: Likeness) -> list[Candidate]:
    """The likest first."""
    found = [each for each in group if likeness.surely_is(each.features, reference, len(group))]
    return sorted(found, key=lambda each: mean_distance(each.features, reference))


def _most_typical(candidates: Sequence[Candidate]) -> Candidate:
    directions = np.stack([direction(each.features) for each in candidates])
    return candidates[int((directions @ directions.sum(axis=0)).argmax())]


def _sightings(seed: Candidate, groups: Sequence[Group], likeness: Likeness) -> set[Candidate]:
    """The seed, and the same face wherever another source shows it."""
    found = {seed}
    for group in groups:
        likest = min(group, key=lambda each: mean_distance(each.features, seed.features))
        if likest is _subject(group):
            if likeness.may_be(likest.features, seed.features):
                found.add(likest)
        elif likeness.surely_is(likest.features, seed.features, len(group)):
            found.add(likest)
    return found
