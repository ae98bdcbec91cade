"""The questions that enrolment asks of a face: is it this person's, and is it someone else's?"""

from collections.abc import Iterable

import numpy as np

from visaged.events import Person
from visaged.recognition.calibration import Calibration
from visaged.recognition.gallery_index import Enrolled
from visaged.recognition.vectors import direction
from visaged.records import Floats

_FALSE_AGREEMENT_RATE = 0.01  # the share of group photos in which a stranger may pass for the person
# The chance that a new person is taken for an enrolled one. It is tiny because a look-alike must be able
# to enrol, and look-alikes come much closer than the calibration's tail, above all if views are averaged.
_PHOTO_MIXUP_RATE, _VIEWS_MIXUP_RATE = 1e-5, 1e-7


def plainly_differ(a: Floats, b: Floats, calibration: Calibration | None) -> bool:
    if calibration is None or not calibration.different_people(a, b):
        return False
    # A weak engine puts someone's own pictures as far apart as the nearer strangers, so ask for more.
    weak = calibration.stranger > calibration.tail(1).distance(_FALSE_AGREEMENT_RATE)
    return not (weak and calibration.same_person(a, b, rate=0.5))


class Likeness:
    """Holds everyone's features, including those who are added during the enrolment."""

    def __init__(self, enrolled: Iterable[Enrolled], calibration: Calibration | None) -> None:
        self._calibration = calibration
        self._enrolled: list[Enrolled] = []
        self._rows: dict[str, int] = {}
        self._directions: Floats = np.empty((0, 0), np.float32)  # has room for more rows than are in use
        for each in enrolled:
            self.add(each.person, each.features)

    def add(self, person: Person, features: Floats) -> None:
        row = self._rows.setdefault(person.id, len(self._rows))
        if row < len(self._enrolled):
            self._enrolled[row] = Enrolled(person, np.vstack([self._enrolled[row].features, features]))
        else:
            self._enrolled.append(Enrolled(person, features))
        if row == len(self._directions):
            self._directions = np.resize(self._directions, (2 * row + 1, features.shape[1]))
        self._directions[row] = direction(self._enrolled[row].features)

    def features_of(self, person: Person | None) -> Floats | None:
        row = self._rows.get(person.id) if person else None
        return None if row is None else self._enrolled[row].features

    def is_clear(self, features: Floats) -> bool:
        strength = np.linalg.norm(features, axis=1).max()
        return self._calibration is None or bool(strength >= self._calibration.clear)

    def may_be(self, features: Floats, reference: Floats) -> bool:
        return not plainly_differ(features, reference, self._calibration)

    def surely_is(self, features: Floats, reference: Floats, chances: int) -> bool:
        """Whether they are one person, given that this is the nearest of `chances` faces."""
        rate = _FALSE_AGREEMENT_RATE / chances
        return self._calibration is not None and self._calibration.same_person(features, reference, rate)

    def is_same_face(self, a: Floats, b: Floats) -> bool:
        """Whether they are as close as one person's own pictures are, which a look-alike seldom comes."""
        return self._calibration is not None and self._calibration.same_person(a, b, _VIEWS_MIXUP_RATE)

    def someone_else(self, features: Floats, person: Person | None) -> Person | None:
        """Whoever this face matches better than it does `person`."""
        if self._calibration is None or not self._enrolled:
            return None
        nearest = self._enrolled[int((self._directions[: len(self._rows)] @ direction(features)).argmax())]
        if person and nearest.person.id == person.id:
            return None
        averaged = max(len(features), len(nearest.features)) > 1
        rate = _VIEWS_MIXUP_RATE if averaged else _PHOTO_MIXUP_RATE
        rate /= len(self._rows)  # each enrolled person is one more chance of a likeness by accident
        return nearest.person if self._calibration.same_person(features, nearest.features, rate) else None
