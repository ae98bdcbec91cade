"""Decides which of the offers for one person are enrolled, and why the others are not."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from visaged.enrolment.candidates import Candidate
from visaged.enrolment.choosing import choose, consensus
from visaged.enrolment.likeness import Likeness
from visaged.enrolment.offers import Offer
from visaged.events import Person
from visaged.records import Flaw, Floats

FLAWS: dict[Flaw, str] = {
    "small": "the face is too small",
    "cut_off": "the face is cut off by the picture's edge",
    "turned": "the face is turned too far aside",
    "blurred": "the face is too blurred",
    "damaged": "the picture is damaged",
    "doubtful": "the face is too indistinct",
    "distorted": "the camera's picture is squeezed or turned: set its `aspect` or `rotate`",
}


@dataclass(frozen=True)
class Vetting:
    person: Person | None  # None if they are new
    likeness: Likeness
    force: bool

    def settle(self, offers: Sequence[Offer], face: int | None) -> None:
        if face is not None:
            _ask_for(face, [offer for offer in offers if not offer.status])
        waiting = [offer for offer in offers if not offer.status]
        reference = self.likeness.features_of(self.person)
        if reference is None:
            groups = ([offer.asked_for] if offer.asked_for else offer.candidates for offer in waiting)
            sound = [group for group in groups if len(group) > 1 or not self._objection(group[0])]
            reference = consensus(sound, self.likeness)
        # A picture that fits none of the reference may yet fit one that has just been taken.
        while taken := [each.features for offer in waiting if (each := self._judge(offer, reference))]:
            waiting = [offer for offer in waiting if offer.status != "enrolled"]
            reference = np.vstack(taken if reference is None else [reference, *taken])

    def _judge(self, offer: Offer, reference: Floats | None) -> Candidate | None:
        """Settles the offer, and returns its face if that is to be enrolled."""
        asked = offer.asked_for and (offer.asked_for, "as asked")
        offer.chosen, how = asked or choose(offer.candidates, reference, self.likeness)
        if offer.chosen is None:
            offer.settle("ambiguous", f"it shows {len(offer.candidates)} faces")
        elif offer.chosen.flaw == "distorted":  # it would lend the name to strangers, so `force` cannot help
            offer.settle("failed", FLAWS["distorted"])
        elif objection := self._objection(offer.chosen) or self._misfit(offer.chosen, reference):
            offer.settle("held", objection)
        else:
            return offer.settle("enrolled", how).chosen
        return None

    def _objection(self, candidate: Candidate) -> str | None:
        if self.force and candidate.flaw != "distorted":
            return None
        if candidate.flaw:
            return FLAWS[candidate.flaw]
        other = self.likeness.someone_else(candidate.features, self.person)
        return f"the face matches {other.name}, who is enrolled already" if other else None

    def _misfit(self, candidate: Candidate, reference: Floats | None) -> str | None:
        if self.force:
            return None
        if reference is None:
            return "the pictures seem to be of different people, and nothing says which is meant"
        fits = self.likeness.may_be(candidate.features, reference)
        return None if fits else "the face does not fit their other pictures"


def _ask_for(face: int, offers: Sequence[Offer]) -> None:
    """The number is meant for the sources that show several faces, if there are any."""
    for offer in [offer for offer in offers if len(offer.candidates) > 1] or offers:
        if 1 <= face <= len(offer.candidates):
            offer.asked_for = offer.candidates[face - 1]
        else:
            offer.settle("failed", f"it has no face {face}: it shows {len(offer.candidates)}")
