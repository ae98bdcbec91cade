"""Turns tracks into visits: when to look at a face, whose visit it continues, and what to say of it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from visaged.recognition.calibration import mean_distance
from visaged.recognition.roster import Roster, Verdict
from visaged.records import Face, Floats, Picture
from visaged.tally import Tally
from visaged.tracking.fixtures import Fixtures
from visaged.tracking.tracker import Track
from visaged.tracking.visit import Report, Sighting, Visit
from visaged.tracking.window import Window

# The share of other people who would pass for the same face, in each use of resemblance.
_REJOINS = 5e-5  # a new track, as an open visit
_SURVIVES_DOUBT = 0.01  # a track that may have jumped, as itself
_SURVIVES = 0.1  # any other track, as itself
_ABSORBED = 0.03  # a glimpse that came to nothing, as an open visit

_GHOSTLY = 0.3  # the quality of a reflection in a window, against that of the faces beside it
_SURE_VIEWS = 3  # make a visit of a face that gave no usable view
_ANNOUNCED_AFTER = 1.0  # seconds, for such a face
_ANNOUNCED_IN_COMPANY_AFTER = 5.0  # an undecided face may yet turn out to be one of the others
_STRANGER_VIEWS, _STRANGER_AFTER = 3, 1.3
_PASSING_STRANGER_VIEWS = 2  # once the face has gone, there is no better view to wait for


@dataclass(eq=False)
class _Lead:
    """What one track has shown."""

    visit: Visit
    window: Window = field(default_factory=Window)
    verdict: Verdict = field(default_factory=lambda: Verdict("unclear"))
    named: bool = False  # by its own window, and not merely by resembling a named visit
    firm: bool = False


class Visits:
    def __init__(
        self,
        camera: str,
        roster: Roster,
        embed: Callable[[Face], Floats],
        gap: float,
        faces_kept: int,
        tally: Tally,
    ) -> None:
        self._camera = camera
        self._roster = roster
        self._embed = embed
        self._gap = gap
        self._faces_kept = faces_kept
        self._tally = tally
        self._fixtures = Fixtures()
        self._leads: dict[Track, _Lead] = {}
        self._open: list[Visit] = []

    def of(self, track: Track) -> Visit | None:
        return self._leads[track].visit if track in self._leads else None

    def is_lively(self, track: Track) -> bool:
        """Whether a track needs watching even though nothing moves."""
        return track in self._leads and track not in self._fixtures.tracks

    def observe(
        self, tracks: Sequence[Track], picture: Picture, time: float, clock: float
    ) -> Iterator[Report]:
        """Takes all the current tracks, after each analysed picture."""
        for track in [track for track in self._leads if track not in tracks]:
            yield from self._finish(track)
        self._fixtures.update(tracks, picture, time)
        for track in tracks:
            if track.missing_since is None:
                yield from self._see(track, Sighting(time, clock, track.face.box))
            elif track in self._leads and not self._leads[track].firm and time > track.missing_since:
                yield from self._look(track)  # it may not come back, so its best view cannot wait

    def linger(self, time: float, clock: float) -> None:
        """The scene has not changed, so whoever was in view still is."""
        for lead in self._leads.values():
            lead.visit.last = lead.visit.last._replace(time=time, clock=clock)

    def expire(self, time: float) -> Iterator[Report]:
        followed = [lead.visit for lead in self._leads.values()]
        for visit in [each for each in self._open if time - each.last.time > self._gap]:
            if visit not in followed:
                yield from self._end(visit)

    def close(self) -> Iterator[Report]:
        for track in list(self._leads):
            yield from self._finish(track)
        for visit in sorted(self._open, key=lambda visit: visit.decided):
            yield from self._end(visit)

    def adopt(self, roster: Roster) -> Iterator[Report]:
        self._roster = roster
        named = [(visit, visit.person.id) for visit in self._open if visit.person]
        people = {person.id: person for person in roster.people} if named else {}
        for visit, person_id in named:
            if person_id in people:
                visit.verdict = replace(visit.verdict, candidate=people[person_id])
            else:
                visit.faces, visit.features = [], None
                (withdrawal,) = visit.decide(Verdict("unclear"))
                withdrawal.event["previous"] = {"id": person_id, "name": None}
                yield withdrawal
        for lead in self._leads.values():
            if lead.visit.person is None:  # they may just have been enrolled
                lead.named, lead.firm, lead.visit.looks = False, False, 0
                lead.window.hurry()

    def _see(self, track: Track, sighting: Sighting) -> Iterator[Report]:
        face = track.face
        if track not in self._leads:
            if track in self._fixtures.tracks:
                return
            self._leads[track] = _Lead(self._begin(sighting))
        lead = self._leads[track]
        if track.may_have_jumped and not self._fixtures.is_unchanged(track):
            lead.window.doubt(lead.firm)
        lead.visit.last = sighting
        others = (other.visit for other in self._leads.values() if other.visit is not lead.visit)
        company = [other.faces[0].quality for other in others if other.announced and other.faces]
        lead.visit.company = max([lead.visit.company, *company])
        lead.visit.sure_views += face.flaw not in ("damaged", "small", "doubtful")
        if face.flaw is None and face.quality >= _GHOSTLY * max(company, default=0):
            lead.window.add(face, sighting.time)
        elif lead.visit.features is None:
            lead.visit.collect([face], self._faces_kept)
        if lead.window.is_due(sighting.time, lead.firm):
            yield from self._look(track)
        lead = self._leads[track]
        if sighting.time - lead.visit.first.time >= _STRANGER_AFTER:
            yield from self._call_stranger(lead, _STRANGER_VIEWS)
        if not lead.visit.announced and self._is_due_announcement(lead.visit):
            yield from lead.visit.announce()

    def _look(self, track: Track) -> Iterator[Report]:
        """Embeds the best waiting view, and acts on the window's new verdict."""
        lead, calibration = self._leads[track], self._roster.calibration
        views = lead.window.take(track.seen, checking=lead.firm)
        if not views:
            return
        feature = self._embed(views[0])
        if not (calibration.faint if calibration else 0) < np.linalg.norm(feature) < np.inf:
            self._tally.rejected["doubtful"] += 1
            return
        if self._has_jumped(lead, feature):
            yield from self._call_stranger(lead, _PASSING_STRANGER_VIEWS)
            lead = self._leads[track] = _Lead(self._begin(lead.visit.last))
            views = views[:1]
            lead.window.add(views[0], track.seen)
            lead.window.take(track.seen)
        lead.window.keep(feature, track.seen)
        with self._tally.timing("match"):
            reports = list(self._judge(lead, views))
        yield from reports

    def _has_jumped(self, lead: _Lead, feature: Floats) -> bool:
        calibration = self._roster.calibration
        if calibration is None or not lead.window:
            return False
        views = feature[None], lead.window.features
        rate = _SURVIVES_DOUBT if lead.window.doubted or lead.named else _SURVIVES
        return calibration.different_people(*views) and not calibration.same_person(*views, rate)

    def _judge(self, lead: _Lead, views: list[Face]) -> Iterator[Report]:
        features = lead.window.features
        kin = None if lead.visit.decided else self._resembling(lead.visit, features, _REJOINS)
        look = 1 + max(lead.visit.looks, kin.looks if kin else 0)
        lead.verdict = verdict = self._roster.judge(features, look)
        person = verdict.person
        if person and person != lead.visit.person:
            if lead.visit.person and not lead.named:  # it only resembled that visit
                lead.visit = self._begin(lead.visit.last)
            own = next((visit for visit in self._continuable(lead.visit) if visit.person == person), None)
            kin = own or (kin if kin and kin.person is None else None)
        if kin and (person or not lead.visit.announced or not kin.announced):
            yield from self._join(lead, kin, verdict)
        visit = lead.visit
        visit.looks = look
        visit.collect(views, self._faces_kept)
        if person or lead.named or visit.person is None:
            visit.features = features
        if not visit.decided and not person:
            visit.verdict = replace(verdict, outcome="unclear")
        if person and person != visit.person:
            self._tally.times_to_name.append(visit.last.time - visit.first.time)
            self._tally.deciding_frames.append(len(features))
            yield from visit.decide(verdict)
        lead.named |= person is not None
        if lead.named or (visit.person and not lead.firm):
            lead.firm = True
            lead.window.relax()

    def _call_stranger(self, lead: _Lead, views: int) -> Iterator[Report]:
        calibration, visit = self._roster.calibration, lead.visit
        if lead.verdict.outcome != "stranger" or calibration is None or visit.outcome == "stranger":
            return
        if lead.window.views_stronger_than(calibration.clear) < views:
            return
        # A name is withdrawn only by the track that gave it, when the same face has come to match no one.
        if not visit.decided or (lead.named and views == _STRANGER_VIEWS):
            lead.named = False
            yield from visit.decide(lead.verdict)

    def _join(self, lead: _Lead, kin: Visit, verdict: Verdict) -> Iterator[Report]:
        """Makes one visit of two, under the id that subscribers know."""
        kept, spare = (lead.visit, kin) if lead.visit.announced and not kin.announced else (kin, lead.visit)
        kept.last = lead.visit.last
        kept.sure_views += spare.sure_views
        if not kept.announced:
            kept.first = min(kept.first, spare.first)
        for other in self._leads.values():
            if other.visit is spare:
                other.visit = kept
        self._open.remove(spare)
        if spare.decided:
            yield from spare.decide(verdict)
        if spare.announced:
            yield from spare.leave()

    def _continuable(self, visit: Visit) -> list[Visit]:
        """The other open visits. Someone who walks past their own portrait is not its reflection."""
        portraits = [lead.visit for track, lead in self._leads.items() if self._fixtures.is_lifeless(track)]
        return [other for other in self._open if other is not visit and other not in portraits]

    def _resembling(self, visit: Visit, features: Floats, rate: float) -> Visit | None:
        calibration = self._roster.calibration
        alike = {
            other: mean_distance(features, other.features)
            for other in self._continuable(visit)
            if calibration
            and other.features is not None
            and calibration.same_person(features, other.features, rate)
        }
        return min(alike, key=alike.__getitem__, default=None)

    def _is_due_announcement(self, visit: Visit) -> bool:
        age = visit.last.time - visit.first.time
        if any(other.announced for other in self._open):
            return visit.sure_views >= _SURE_VIEWS and age >= _ANNOUNCED_IN_COMPANY_AFTER
        return visit.features is not None or (visit.sure_views >= _SURE_VIEWS and age >= _ANNOUNCED_AFTER)

    def _begin(self, sighting: Sighting) -> Visit:
        self._open.append(Visit(self._camera, sighting, sighting))
        return self._open[-1]

    def _finish(self, track: Track) -> Iterator[Report]:
        if not self._leads[track].firm or self._leads[track].window.doubted:
            yield from self._look(track)
        lead = self._leads.pop(track)
        if not lead.window.doubted:
            lead.visit.collect(lead.window.take(track.seen), self._faces_kept)
        yield from self._call_stranger(lead, _PASSING_STRANGER_VIEWS)

    def _end(self, visit: Visit) -> Iterator[Report]:
        self._open.remove(visit)
        if visit.announced or (visit.sure_views >= _SURE_VIEWS and not self._is_glimpse_of_another(visit)):
            yield from visit.leave()

    def _is_glimpse_of_another(self, visit: Visit) -> bool:
        if visit.faces and visit.faces[0].quality < _GHOSTLY * visit.company:
            return True
        return visit.features is not None and self._resembling(visit, visit.features, _ABSORBED) is not None
