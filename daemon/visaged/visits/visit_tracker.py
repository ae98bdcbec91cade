"""Turns tracks into visits: when to look at a face, and what to make of what is seen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from visaged.recognition.roster import Roster, Verdict
from visaged.records import Face, Floats, Picture
from visaged.tally import Tally
from visaged.tracking.fixtures import Fixtures
from visaged.tracking.tracker import Track
from visaged.tracking.window import Window
from visaged.visits.open_visits import Register
from visaged.visits.visit import Report, Sighting, Visit

# The share of other people who would pass for a track's own face.
_SURVIVES_DOUBT = 0.01  # if it may have jumped, or carries a name
_SURVIVES = 0.1
_LONGEST_DOUBT = 3.0  # seconds for which a face that was lost and found may go unchecked

_GHOSTLY = 0.3  # the quality of a reflection in a window, against that of the faces beside it
_STRANGER_VIEWS, _STRANGER_AFTER = 3, 1.3
_PASSING_STRANGER_VIEWS = 2  # once the face has gone, there is no better view to wait for


@dataclass(eq=False)
class _Lead:
    """What one track has shown. Several may feed one visit, as a face and its reflection do."""

    visit: Visit
    latest: Sighting
    trusted: Sighting  # the latest from before any doubt
    window: Window = field(default_factory=Window)
    verdict: Verdict = field(default_factory=lambda: Verdict("unclear"))
    named: bool = False  # by its own window, and not merely by resembling a named visit
    refound: float | None = None  # when it was picked up again, looking different, if not checked since

    @property
    def firm(self) -> bool:
        return self.visit.person is not None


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
        self._register = Register(camera, roster, gap)
        self._embed = embed
        self._faces_kept = faces_kept
        self._tally = tally
        self._fixtures = Fixtures()
        self._leads: dict[Track, _Lead] = {}

    def of(self, track: Track) -> Visit | None:
        lead = self._leads.get(track)
        return lead.visit if lead and lead.refound is None else None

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
        return self._register.expire(time, [lead.visit for lead in self._leads.values()])

    def close(self) -> Iterator[Report]:
        for track in list(self._leads):
            yield from self._finish(track)
        yield from self._register.close()

    def adopt(self, roster: Roster) -> Iterator[Report]:
        yield from self._register.adopt(roster)
        for lead in self._leads.values():
            if not lead.firm:
                lead.named = False
                # Someone who has just been enrolled deserves fresh chances, and no one else does.
                if lead.window and roster.judge(lead.window.features).person not in (
                    None,
                    lead.verdict.candidate,
                ):
                    lead.visit.looks = 0
                lead.window.hurry()

    def _see(self, track: Track, sighting: Sighting) -> Iterator[Report]:
        if track not in self._leads:
            if track in self._fixtures.tracks:
                return
            self._leads[track] = _Lead(self._register.begin(sighting), sighting, sighting)
        lead = self._leads[track]
        lead.latest = lead.visit.last = sighting
        if track.may_have_jumped and not self._fixtures.is_unchanged(track):
            lead.window.doubt(lead.firm)
            if track.was_lost and lead.visit.decided and lead.refound is None:
                lead.refound = sighting.time
        if not lead.window.doubted:
            lead.trusted = sighting
            lead.visit.is_of_a_picture |= self._fixtures.is_lifeless(track)
            lead.visit.is_of_a_picture &= lead.visit.began_at(sighting.box)
        elif lead.refound is not None and sighting.time - lead.refound > _LONGEST_DOUBT:
            yield from self._split(track)
        self._weigh(track.face, self._leads[track])
        if self._leads[track].window.is_due(sighting.time, self._leads[track].firm):
            yield from self._look(track)
        lead = self._leads[track]
        if sighting.time - lead.visit.first.time >= _STRANGER_AFTER:
            yield from self._call_stranger(lead, _STRANGER_VIEWS)
        if not lead.visit.announced:
            yield from self._register.announce_if_due(lead.visit)

    def _weigh(self, face: Face, lead: _Lead) -> None:
        others = (other.visit for other in self._leads.values() if other.visit is not lead.visit)
        company = (each.faces[0].quality for each in others if each.faces and not each.is_of_a_picture)
        if face.flaw != "turned" and face.quality < _GHOSTLY * max(company, default=0):
            return
        lead.visit.sure_views += face.flaw not in ("damaged", "small", "doubtful")
        if face.flaw is None:
            lead.window.add(face, lead.latest.time)
        elif lead.visit.features is None:
            lead.visit.collect([face], self._faces_kept)

    def _look(self, track: Track) -> Iterator[Report]:
        """Embeds the best waiting view, and acts on the window's new verdict."""
        lead, calibration = self._leads[track], self._register.roster.calibration
        views = lead.window.take(track.seen, checking=lead.firm)
        if not views:
            return
        feature = self._embed(views[0])
        if not (calibration.faint if calibration else 0) < np.linalg.norm(feature) < np.inf:
            self._tally.rejected["doubtful"] += 1
            return
        if self._has_jumped(lead, feature):
            yield from self._split(track)
            lead, views = self._leads[track], views[:1]
            lead.window.add(views[0], track.seen)
            lead.window.take(track.seen)
        lead.window.keep(feature, track.seen)
        lead.trusted, lead.refound = lead.latest, None
        with self._tally.timing("match"):
            reports = self._judge(lead, views)
        yield from reports

    def _has_jumped(self, lead: _Lead, feature: Floats) -> bool:
        calibration = self._register.roster.calibration
        if calibration is None or not lead.window:
            return False
        views = feature[None], lead.window.features
        rate = _SURVIVES_DOUBT if lead.window.doubted or lead.named else _SURVIVES
        return calibration.different_people(*views) and not calibration.same_person(*views, rate)

    def _split(self, track: Track) -> Iterator[Report]:
        """The track goes on as someone new, and leaves the old visit where it was last sure of it."""
        old = self._leads[track]
        self._leads[track] = _Lead(self._register.begin(old.latest), old.latest, old.latest)
        old.visit.last = max(old.trusted, old.visit.told)
        yield from self._call_stranger(old, _PASSING_STRANGER_VIEWS)

    def _judge(self, lead: _Lead, views: list[Face]) -> list[Report]:
        features, register = lead.window.features, self._register
        reports: list[Report] = []
        kin = None if lead.visit.decided else register.resembling(features, lead.visit)
        look = 1 + max(lead.visit.looks, kin.looks if kin else 0)
        lead.verdict = verdict = register.roster.judge(features, look)
        person = verdict.person
        if person and person != lead.visit.person:
            if lead.firm and not lead.named:  # it only resembled that visit
                lead.visit = register.begin(lead.latest)
            kin = register.named(person, lead.visit) or (kin if kin and kin.person is None else None)
        if kin:
            kept, reports = register.merge(lead.visit, kin, verdict)
            for other in [each for each in self._leads.values() if each.visit in (lead.visit, kin)]:
                other.visit = kept

        visit = lead.visit
        visit.looks = look
        visit.collect(views, self._faces_kept)
        lead.named |= person is not None
        if lead.named or not lead.firm:
            visit.features = features
        if person and person != visit.person:
            self._tally.times_to_name.append(visit.last.time - visit.first.time)
            self._tally.deciding_frames.append(len(features))
            reports += visit.decide(verdict)
        elif not visit.decided:
            visit.verdict = replace(verdict, outcome="unclear")
        if lead.firm:
            lead.window.relax()
        return reports

    def _call_stranger(self, lead: _Lead, views: int) -> Iterator[Report]:
        calibration, visit = self._register.roster.calibration, lead.visit
        if lead.verdict.outcome != "stranger" or calibration is None or visit.outcome == "stranger":
            return
        if lead.window.views_stronger_than(calibration.clear) < views:
            return
        # A name is withdrawn only by the track that gave it, when the same face has come to match no one.
        if not visit.decided or (lead.named and views == _STRANGER_VIEWS):
            lead.named = False
            yield from visit.decide(lead.verdict)

    def _finish(self, track: Track) -> Iterator[Report]:
        if not self._leads[track].firm or self._leads[track].window.doubted:
            yield from self._look(track)
        lead = self._leads.pop(track)
        if not lead.window.doubted:
            lead.visit.collect(lead.window.take(track.seen), self._faces_kept)
        yield from self._call_stranger(lead, _PASSING_STRANGER_VIEWS)
