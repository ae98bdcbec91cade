"""Turns tracks into visits: when to embed a face, and which step its visit then takes."""

from collections.abc import Callable, Iterator, Sequence

from visaged.recognition.calibration import Calibration
from visaged.recognition.gallery_index import GalleryIndex
from visaged.records import Face, Floats, Picture
from visaged.stats import PipelineStats
from visaged.tracking.static_faces import StaticFaces
from visaged.tracking.tracker import Track
from visaged.visits.open_visits import OpenVisits
from visaged.visits.track_state import TrackState, Trust
from visaged.visits.verdict import Judge, Verdict, is_legible, is_someone_else, judge
from visaged.visits.visit import Report, Sighting, State, Step, Visit

_REFLECTION_QUALITY = 0.3  # of a reflection in a window, against that of the faces beside it
_STRANGER_VIEWS, _STRANGER_AFTER = 3, 1.3
_PASSING_STRANGER_VIEWS = 2  # once the face has gone, there is no better view to wait for


class VisitTracker:
    def __init__(
        self, visits: OpenVisits, embed: Callable[[Face], Floats], stats: PipelineStats, judge: Judge = judge
    ) -> None:
        self._visits, self._embed, self._stats, self._judge = visits, embed, stats, judge
        self._static_faces = StaticFaces()
        self._states: dict[Track, TrackState] = {}

    def of(self, track: Track) -> Visit | None:
        state = self._states.get(track)
        return state.visit if state and state.trust is not Trust.REFOUND else None

    def is_lively(self, track: Track) -> bool:
        """Whether a track needs watching even though nothing moves."""
        return track in self._states and track not in self._static_faces.tracks

    def observe(
        self, tracks: Sequence[Track], picture: Picture, time: float, clock: float
    ) -> Iterator[Report]:
        """Takes all the current tracks, after each analysed picture."""
        for track in [track for track in self._states if track not in tracks]:
            yield from self._finish(track)
        self._static_faces.update(tracks, picture, time)
        for track in tracks:
            if track.missing_since is None:
                yield from self._see(track, Sighting(time, clock, track.box))
            elif track in self._states and not self._states[track].is_named and time > track.missing_since:
                yield from self._look(track)  # it may not come back, so its best view cannot wait

    def linger(self, time: float, clock: float) -> None:
        """The scene has not changed, so whoever was in view still is."""
        for state in self._states.values():
            state.visit.last = state.visit.last._replace(time=time, clock=clock)

    def expire(self, time: float) -> Iterator[Report]:
        return self._visits.expire(time, [state.visit for state in self._states.values()])

    def close(self) -> Iterator[Report]:
        for track in list(self._states):
            yield from self._finish(track)
        yield from self._visits.close()

    def adopt(self, gallery_index: GalleryIndex) -> Iterator[Report]:
        yield from self._visits.adopt(gallery_index)
        for state in [each for each in self._states.values() if not each.is_named]:
            state.gave_name = False
            # A visit gets fresh chances at a name only if it now matches someone new.
            person = self._judge(gallery_index, state.window.features, 1).person if state.window else None
            if person not in (None, state.verdict.candidate):
                state.visit.looks = 0
            state.window.hurry()

    @property
    def _calibration(self) -> Calibration | None:
        return self._visits.gallery_index.calibration

    def _begin(self, track: Track, sighting: Sighting) -> TrackState:
        self._states[track] = TrackState(self._visits.begin(sighting), sighting, sighting)
        return self._states[track]

    def _see(self, track: Track, sighting: Sighting) -> Iterator[Report]:
        if track not in self._states and track in self._static_faces.tracks:
            return
        state = self._states.get(track) or self._begin(track, sighting)
        state.see(
            sighting, track.may_have_jumped and not self._static_faces.is_unchanged(track), track.was_lost
        )
        if not state.is_doubted:
            state.visit.note_stillness(self._static_faces.is_still(track))
        elif state.is_overdue:
            yield from self._split(track)
        self._add_view(track.face, self._states[track])
        if self._states[track].is_due():
            yield from self._look(track)
        state = self._states[track]
        if sighting.time - state.visit.first.time >= _STRANGER_AFTER:
            yield from self._call_stranger(state, _STRANGER_VIEWS)
        if not state.visit.announced:
            yield from self._visits.announce_if_due(state.visit)

    def _add_view(self, face: Face, state: TrackState) -> None:
        others = (other.visit for other in self._states.values() if other.visit is not state.visit)
        company = (each.faces[0].quality for each in others if each.faces and not each.is_static)
        if face.flaw != "turned" and face.quality < _REFLECTION_QUALITY * max(company, default=0):
            return
        state.visit.sure_views += face.flaw not in ("damaged", "small", "doubtful")
        if face.flaw is None:
            state.window.add(face, state.latest.time)
        elif state.visit.features is None:
            state.visit.collect([face])

    def _look(self, track: Track) -> Iterator[Report]:
        """Embeds the best waiting view, and acts on the window's new verdict."""
        state = self._states[track]
        if not (views := state.take_views()):
            return
        if not is_legible(self._calibration, feature := self._embed(views[0])):
            self._stats.rejected["doubtful"] += 1
            return
        if is_someone_else(
            self._calibration, feature, state.window.features, state.is_doubted or state.gave_name
        ):
            yield from self._split(track)
            state = self._states[track]
            state.window.add(views[0], track.seen)
            views = state.take_views()
        state.confirm(feature)
        with self._stats.timing("match"):
            reports = self._decide(state, views)
        yield from reports

    def _split(self, track: Track) -> Iterator[Report]:
        """The track goes on as someone new, and the old visit ends where the track was last trusted."""
        old = self._states[track]
        self._begin(track, old.latest)
        old.visit.rewind(old.trusted)
        yield from self._call_stranger(old, _PASSING_STRANGER_VIEWS)

    def _decide(self, state: TrackState, views: list[Face]) -> list[Report]:
        features, visits = state.window.features, self._visits
        same = None if state.visit.decided else visits.resembling(features, state.visit)
        look = 1 + max(state.visit.looks, same.looks if same else 0)
        state.verdict = verdict = self._judge(visits.gallery_index, features, look)
        person = verdict.person
        if person and person != state.visit.person:
            if state.is_named and not state.gave_name:  # it only resembled that visit
                state.visit = visits.begin(state.latest)
            same = visits.named(person, state.visit) or (same if same and same.person is None else None)
        reports = self._merge(state.visit, same, verdict) if same else []

        visit = state.visit
        visit.looks = look
        visit.collect(views)
        state.gave_name |= person is not None
        if state.gave_name or not state.is_named:
            visit.features = features
        if person and person != visit.person:
            self._stats.times_to_name.append(visit.last.time - visit.first.time)
            self._stats.deciding_frames.append(len(features))
            reports += visit.take(Step.NAME, verdict)
        visit.note_nearest(verdict)
        if state.is_named:
            state.window.relax()
        return reports

    def _merge(self, visit: Visit, same: Visit, verdict: Verdict) -> list[Report]:
        kept, reports = self._visits.merge(visit, same, verdict)
        for state in self._states.values():
            if state.visit in (visit, same):
                state.visit = kept
        return reports

    def _call_stranger(self, state: TrackState, views: int) -> Iterator[Report]:
        if state.verdict.outcome != "stranger" or self._calibration is None:
            return
        if state.window.views_stronger_than(self._calibration.clear) < views:
            return
        # A name is withdrawn only by the track that gave it, when the same face has come to match no one.
        withdraws = state.visit.state is State.NAMED and state.gave_name and views == _STRANGER_VIEWS
        if withdraws or not state.visit.decided:
            state.gave_name = False
            yield from state.visit.take(Step.CALL_STRANGER, state.verdict)

    def _finish(self, track: Track) -> Iterator[Report]:
        if not self._states[track].is_named or self._states[track].is_doubted:
            yield from self._look(track)
        state = self._states.pop(track)
        if not state.is_doubted:
            state.visit.collect(state.window.take(track.seen))
        yield from self._call_stranger(state, _PASSING_STRANGER_VIEWS)
