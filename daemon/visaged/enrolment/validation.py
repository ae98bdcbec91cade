"""Decides which face is the person's in each of their inputs, and whether it may be enrolled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from visaged.enrolment.candidates import Candidate, Reading
from visaged.enrolment.likeness import Likeness
from visaged.enrolment.results import Force, Hold, Status
from visaged.events import Person
from visaged.recognition.vectors import direction, mean_distance
from visaged.records import Flaw, Floats

FLAWS: dict[Flaw, str] = {
    "small": "the face is too small",
    "cut_off": "the face is cut off by the picture's edge",
    "turned": "the face is turned too far aside",
    "blurred": "the face is too blurred",
    "damaged": "the picture is damaged",
    "doubtful": "the face is too indistinct",
    "distorted": "the face looks squeezed or turned: use another picture, or set the camera's `aspect`",
    "hidden": "the visit showed no face",
}
NEVER_ENROLLED = ("distorted", "hidden")  # strangers would match them, so `force` does not apply
_BACKGROUND_SIZE = 0.6  # of the subject's face
_PASSING_BY = 0.25  # of the subject's time in a clip

Group = Sequence[Candidate]  # everyone in one input


class Decision(NamedTuple):
    status: Status
    reason: str | None
    chosen: Candidate | None = None  # the face that it is about, enrolled or not
    hold: Hold | None = None


@dataclass(frozen=True)
class Validator:
    person: Person | None  # None if they are new
    likeness: Likeness
    force: Force

    def decide(self, readings: Sequence[Reading], face: int | None) -> dict[Reading, Decision]:
        """`face` applies to the inputs that show several faces, or to all if none does."""
        decisions = {each: Decision(*each.skipped) for each in readings if each.skipped}
        waiting = {each: each.candidates for each in readings if not each.skipped}
        asked = []
        if face is not None:
            asked = [each for each in waiting if len(each.candidates) > 1] or list(waiting)
            for each in asked:
                if 1 <= face <= len(each.candidates):
                    waiting[each] = [each.candidates[face - 1]]
                else:
                    reason = f"it has no face {face}: it shows {len(each.candidates)}"
                    decisions[each] = Decision("failed", reason)
                    del waiting[each]
        reference = self.likeness.features_of(self.person)
        if reference is None:
            sound = [group for group in waiting.values() if len(group) > 1 or not self._objection(group[0])]
            reference = _consensus(sound, self.likeness)
        # A face that does not fit the reference may fit one that has just been accepted, so try again.
        while True:
            latest = {each: self._judge(group, reference, each in asked) for each, group in waiting.items()}
            decisions |= latest
            if not (accepted := [each.features for each in accepted_faces(latest).values()]):
                return {each: decisions[each] for each in readings}
            waiting = {each: group for each, group in waiting.items() if latest[each].status != "enrolled"}
            reference = np.vstack(accepted if reference is None else [reference, *accepted])

    def _judge(self, group: Group, reference: Floats | None, asked: bool) -> Decision:
        chosen, how = (group[0], "as asked") if asked else _choose(group, reference, self.likeness)
        if chosen is None:
            return Decision("ambiguous", f"it shows {len(group)} faces")
        return self._objection(chosen) or self._misfit(chosen, reference) or Decision("enrolled", how, chosen)

    def _objection(self, candidate: Candidate) -> Decision | None:
        if candidate.flaw in NEVER_ENROLLED:
            return Decision("failed", FLAWS[candidate.flaw], candidate)
        if candidate.flaw and self.applies("flaw"):
            return Decision("held", FLAWS[candidate.flaw], candidate, "flaw")
        if self.applies("someone_else") and (
            other := self.likeness.someone_else(candidate.features, self.person)
        ):
            reason = f"the face matches {other.name}, who is enrolled already"
            return Decision("held", reason, candidate, "someone_else")
        return None

    def _misfit(self, candidate: Candidate, reference: Floats | None) -> Decision | None:
        if not self.applies("misfit"):
            return None
        if reference is None:
            reason = "the pictures seem to be of different people, and nothing says which is meant"
        elif self.likeness.may_be(candidate.features, reference):
            return None
        else:
            reason = "the face does not fit their other pictures"
        return Decision("held", reason, candidate, "misfit")

    def applies(self, hold: Hold) -> bool:
        return not self.force if isinstance(self.force, bool) else hold not in self.force


def accepted_faces(decisions: dict[Reading, Decision]) -> dict[Reading, Candidate]:
    return {
        each: chosen for each, (status, _, chosen, _) in decisions.items() if chosen and status == "enrolled"
    }


def _choose(
    group: Group, reference: Floats | None, likeness: Likeness
) -> tuple[Candidate | None, str | None]:
    """The face to take and why; None if unsure. `reference` holds the features of their other pictures."""
    if len(group) == 1:
        return group[0], None
    subject = _subject(group)
    agreeing = [] if reference is None else _agreeing(group, reference, likeness)
    if subject and (not agreeing or subject is agreeing[0]):
        return subject, "passed over the rest, which are in the background"
    if len(agreeing) == 1:
        return agreeing[0], "it agrees with their other pictures"
    return None, None


def _consensus(groups: Sequence[Group], likeness: Likeness) -> Floats | None:
    """The features of whoever most of the inputs show, or None if two people tie."""
    subjects = [subject for group in groups if (subject := _subject(group))]
    if subjects:
        alone = [group[0] for group in groups if len(group) == 1]
        first = _same_face(_most_typical(alone or subjects), groups, likeness)
        others = [subject for subject in subjects if subject not in first]
        second = _same_face(_most_typical(others), groups, likeness) - first if others else set()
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
        first, second, *_ = sorted((_same_face(each, groups, likeness) for each in groups[0]), key=len)[::-1]
        winner = first if len(first) == len(groups) >= 2 * len(second) else None
    else:
        winner = None
    in_order = [each.features for group in groups for each in group if winner and each in winner]
    return np.vstack(in_order) if in_order else None


def _subject(group: Group) -> Candidate | None:
    """The one who is in the foreground, if everyone else is in the background."""
    main = max(group, key=lambda each: each.prominence)

    def is_background(other: Candidate) -> bool:
        size = other.box.side / main.box.side
        passing = other.views < _PASSING_BY * main.views and not other.takes_turns
        incidental = passing or (other.flaw and not main.flaw)
        return size < _BACKGROUND_SIZE or bool(incidental and size <= 1)

    return main if all(is_background(other) for other in group if other is not main) else None


def _agreeing(group: Group, reference: Floats, likeness: Likeness) -> list[Candidate]:
    """The candidates who match the reference, nearest first."""
    found = [each for each in group if likeness.surely_is(each.features, reference, len(group))]
    return sorted(found, key=lambda each: mean_distance(each.features, reference))


def _most_typical(candidates: Sequence[Candidate]) -> Candidate:
    directions = np.stack([direction(each.features) for each in candidates])
    return candidates[int((directions @ directions.sum(axis=0)).argmax())]


def _same_face(seed: Candidate, groups: Sequence[Group], likeness: Likeness) -> set[Candidate]:
    """The seed, and the same face wherever another input shows it."""
    found = {seed}
    for group in groups:
        nearest = min(group, key=lambda each: mean_distance(each.features, seed.features))
        if nearest is _subject(group):
            if likeness.may_be(nearest.features, seed.features):
                found.add(nearest)
        elif likeness.surely_is(nearest.features, seed.features, len(group)):
            found.add(nearest)
    return found
