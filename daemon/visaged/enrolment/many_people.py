"""Notices that one person's pictures are of many people, as when a whole staff folder is given a name."""

from visaged.enrolment.candidates import Reading
from visaged.enrolment.likeness import Likeness
from visaged.enrolment.validation import Decision
from visaged.records import Floats

MANY_PEOPLE = "these pictures show many different people, not one"
_MANY = 3


def unless_many_people(decisions: dict[Reading, Decision], likeness: Likeness) -> dict[Reading, Decision]:
    """Holds everything back if most faces are misfits, and not just of one other person."""
    sound = {reading: each for reading, each in decisions.items() if each.chosen and not each.chosen.flaw}
    misfits = sum(each.status == "held" for each in sound.values())
    if misfits <= sum(each.status in ("enrolled", "unchanged") for each in decisions.values()):
        return decisions
    people: list[Floats] = []
    for face in (each.chosen.features for each in sound.values() if each.chosen):
        if not any(likeness.may_be(face, other) for other in people):
            people.append(face)
        if len(people) == _MANY:
            held = {
                reading: each._replace(status="held", reason=MANY_PEOPLE, hold="misfit")
                for reading, each in sound.items()
            }
            return decisions | held
    return decisions
