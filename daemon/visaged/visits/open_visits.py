"""A camera's open visits: which of them a face continues, when each is announced, and when it ends."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from visaged.events import Person
from visaged.recognition.gallery_index import GalleryIndex
from visaged.records import Floats
from visaged.visits.matching import ABSORBED, REJOINS, Matcher
from visaged.visits.verdict import Verdict
from visaged.visits.visit import Report, Sighting, Step, Visit

_RETURN_AFTER, _RETURN_WITHIN = 2.0, 2.0  # seconds and face sizes, as behind someone who passes
_ANNOUNCED_AFTER = 1.0  # seconds, for such a face
_ANNOUNCED_IN_COMPANY_AFTER = 5.0  # an undecided face may yet turn out to be one of the others


class VisitRules(NamedTuple):
    gap: float  # seconds unseen after which a visit ends
    faces_kept: int = 4
    sure_views: int = 3  # make a visit of a face that gave no usable view


class OpenVisits:
    def __init__(self, camera: str, matcher: Matcher, rules: VisitRules) -> None:
        self.matcher = matcher
        self._camera = camera
        self._rules = rules
        self._open: list[Visit] = []

    def __iter__(self) -> Iterator[Visit]:
        return iter(self._open)

    def begin(self, sighting: Sighting) -> Visit:
        self._open.append(Visit(self._camera, sighting, self._rules.faces_kept))
        return self._open[-1]

    def named(self, person: Person, beside: Visit) -> Visit | None:
        return next((other for other in self._continuable(beside) if other.person == person), None)

    def take_up(self, sighting: Sighting, in_view: Collection[Visit]) -> Visit:
        """The visit for a new track: that of someone unknown who was just lost there, or else a new one."""
        lost = [each for each in self._open if each not in in_view and _leads_to(each.last, sighting)]
        before = min(
            lost, key=lambda each: math.dist(each.last.head.centre, sighting.head.centre), default=None
        )
        if before and before.features is None:
            return before
        visit = self.begin(sighting)
        visit.follows = before
        return visit

    def resembling(self, features: Floats, beside: Visit, rate: float = REJOINS) -> list[Visit]:
        """The likest first."""
        distance_to = self.matcher.distance_from(features)
        distances = {
            other: distance_to(other.features)
            for other in self._continuable(beside)
            if other.features is not None
        }
        limit = self.matcher.limit(rate)
        return sorted((other for other in distances if distances[other] < limit), key=distances.__getitem__)

    def merge(self, visit: Visit, kin: Visit, verdict: Verdict) -> tuple[Visit, list[Report]]:
        """Makes one visit of two, under an id that subscribers know. If they know both, the newer ends."""
        kept, spare = (visit, kin) if visit.announced and not kin.announced else (kin, visit)
        kept.absorb(spare)
        self._open.remove(spare)
        reports = spare.take(Step.NAME, verdict) if spare.decided else []
        return kept, reports + spare.take(Step.LEAVE if spare.announced else Step.DROP)

    def announce_if_due(self, visit: Visit) -> list[Report]:
        age, sure = visit.last.time - visit.first.time, self._is_sure(visit)
        if any(other.announced for other in self._continuable(visit)):
            due = sure and age >= _ANNOUNCED_IN_COMPANY_AFTER
        else:
            due = visit.features is not None or (sure and age >= _ANNOUNCED_AFTER)
        return visit.take(Step.ANNOUNCE) if due else []

    def expire(self, time: float, in_view: Collection[Visit]) -> Iterator[Report]:
        for visit in [each for each in self._open if time - each.last.time > self._rules.gap]:
            if visit not in in_view:
                yield from self._end(visit)

    def close(self) -> Iterator[Report]:
        for visit in sorted(self._open, key=lambda visit: visit.decided):  # glimpses first, to be absorbed
            yield from self._end(visit)

    def adopt(self, gallery_index: GalleryIndex) -> Iterator[Report]:
        """Follows renames, and withdraws the name of whoever was forgotten or merged, or has ended."""
        self.matcher.index = gallery_index
        named = [(visit, visit.person.id) for visit in self._open if visit.person]
        people = {person.id: person for person in gallery_index.people} if named else {}
        for visit, person_id in named:
            if person_id in people and person_id not in gallery_index.ended:
                visit.rename(people[person_id])
            else:
                yield from visit.withdraw()

    def _is_sure(self, visit: Visit) -> bool:
        return visit.sure_views + (visit.features is not None) >= self._rules.sure_views

    def _continuable(self, visit: Visit) -> list[Visit]:
        """Those that it may be part of: a photo is never a person, and a poster stays in its place."""
        return [
            other
            for other in self._open
            if other is not visit
            and (other.live is False) == (visit.live is False)
            and (not other.is_static or other.began_at(visit.last.box))
        ]

    def _end(self, visit: Visit) -> Iterator[Report]:
        self._open.remove(visit)
        counts = visit.announced or (self._is_sure(visit) and not self._is_fragment(visit))
        yield from visit.take(Step.LEAVE if counts else Step.DROP)

    def _is_fragment(self, visit: Visit) -> bool:
        """Whether an undecided glimpse was of someone who has a visit already."""
        if visit.features is None:
            return visit.follows is not None
        return any(
            _leads_to(other.last, visit.first)
            or _leads_to(visit.last, other.first)
            or (other.person and other.person == visit.might_be and not visit.was_beside(other))
            for other in self.resembling(visit.features, visit, ABSORBED)
        )


def _leads_to(last: Sighting, first: Sighting) -> bool:
    """Whether someone who was lost at one sighting may have come back into view at the other."""
    sizes = last.head.side, first.head.side
    near = math.dist(last.head.centre, first.head.centre) < _RETURN_WITHIN * max(sizes)
    return near and max(sizes) < 2 * min(sizes) and 0 < first.time - last.time < _RETURN_AFTER
