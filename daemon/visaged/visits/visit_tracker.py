"""Turns tracks into visits: what counts as a sighting, and when to embed a face."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence

from visaged.detection.bodies import portrait_of_body
from visaged.recognition.gallery_index import GalleryIndex
from visaged.records import Face, Floats, Picture
from visaged.stats import PipelineStats
from visaged.tracking.reflections import is_reflection
from visaged.tracking.static_faces import StaticFaces
from visaged.tracking.tracker import LIFETIME, Track
from visaged.visits.moment import Moments
from visaged.visits.naming import PASSING_STRANGER_VIEWS, STRANGER_VIEWS, Naming
from visaged.visits.open_visits import OpenVisits
from visaged.visits.track_state import TrackState, Trust
from visaged.visits.verdict import Judge, Look, is_clear, is_legible, judge
from visaged.visits.visit import Report, Sighting, Visit

_STRANGER_AFTER = 1.3  # seconds from the first face
_FRESH_FOR = 0.6  # seconds


class VisitTracker:
    def __init__(
        self,
        visits: OpenVisits,
        embed: Callable[[Face], Floats],
        liveness: Callable[[Face], float],
        stats: PipelineStats,
        judge: Judge = judge,
    ) -> None:
        self._visits, self._embed, self._stats, self._judge = visits, embed, stats, judge
        self._naming = Naming(visits, judge, liveness, stats)
        self._static_faces = StaticFaces()
        self._states: dict[Track, TrackState] = {}
        self._moments: Moments  # of the latest picture

    def of(self, track: Track) -> Visit | None:
        state = self._states.get(track)
        return state.visit if state and state.trust is not Trust.REFOUND else None

    def is_lively(self, track: Track) -> bool:
        """Whether a track needs watching even though nothing moves."""
        return track in self._states and track not in self._static_faces.tracks

    def is_fresh(self, track: Track) -> bool:
        """Whether its face has only just come, and has no verdict yet."""
        state = self._states.get(track)
        return bool(state and not state.visit.decided and 0 <= track.seen - state.face_times[0] < _FRESH_FOR)

    def observe(
        self, tracks: Sequence[Track], picture: Picture, time: float, clock: float
    ) -> Iterator[Report]:
        """Takes all the current tracks, after each analysed picture."""
        for track in [track for track in self._states if track not in tracks]:
            yield from self._finish(track)
        self._static_faces.update(tracks, picture, time)
        self._moments = Moments(picture, time, clock)
        for track in tracks:
            is_no_one = track.is_decoy or track in self._static_faces.tracks
            if track.seen == time and (track in self._states or not is_no_one):
                sighting = Sighting(time, clock, track.outline, track.box, track.shown_face is not None)
                yield from self._see(track, sighting, picture, is_reflection(track, tracks))
        yield from self._look([track for track in self._states if self._is_due(track, time)])
        for track, state in self._states.items():
            if track.seen == time:
                yield from self._review(track, state, time)

    def linger(self, time: float, clock: float) -> None:
        """The scene has not changed, so whoever was in view still is."""
        for state in self._states.values():
            state.visit.last = state.visit.last._replace(time=time, clock=clock)

    def expire(self, time: float) -> Iterator[Report]:
        yield from self._visits.expire(time, [state.visit for state in self._states.values()])
        self._naming.drop_ended()

    def close(self) -> Iterator[Report]:
        for track in list(self._states):
            yield from self._finish(track)
        yield from self._visits.close()

    def adopt(self, gallery_index: GalleryIndex) -> Iterator[Report]:
        yield from self._visits.adopt(gallery_index)
        for state in [each for each in self._states.values() if not each.is_named]:
            state.nearest = math.inf
            # A visit gets fresh chances at a name only if it now matches someone new.
            person = (
                self._judge(gallery_index, state.window.features, Look()).person if state.window else None
            )
            if person not in (None, state.verdict.candidate):
                state.visit.looks = 0
            state.window.hurry()

    def _begin(self, track: Track, sighting: Sighting, visit: Visit) -> TrackState:
        state = self._states[track] = TrackState(visit, sighting, sighting, sighting)
        state.has_moved = not track.was_there
        self._naming.add(state)
        return state

    def _see(self, track: Track, sighting: Sighting, picture: Picture, reflected: bool) -> Iterator[Report]:
        in_view = [state.visit for other, state in self._states.items() if other.missing_since is None]
        state = self._states.get(track) or self._begin(
            track, sighting, self._visits.take_up(sighting, in_view)
        )
        face = track.shown_face
        may_have_jumped = bool(face) and track.may_have_jumped and not self._static_faces.is_unchanged(track)
        state.see(sighting, may_have_jumped, track.was_lost, reflected)
        if not state.is_doubted:
            state.visit.note_stillness(self._static_faces.is_still(track))
        elif state.is_overdue:
            yield from self._split(track)
            state = self._states[track]
        state.is_worn |= track.is_worn
        if state.is_no_one:
            state.visit.sure_views = 0
            return
        state.visit.note_view(face, track.is_surely_near)
        self._note_moment(track)
        if face and face.flaw is None:
            state.add(face, sighting.time)
            if state.awaits_liveness:
                self._naming.test_liveness(state, [face])
                yield from self._naming.decide(state)
        elif face and state.visit.features is None:
            state.visit.collect([face])
        if track.is_surely_near and track.body and state.visit.wants_picture(track.body.score):
            state.visit.collect([portrait_of_body(picture, track.body)])

    def _note_moment(self, track: Track) -> None:
        """A track that only resembles a named visit may be of someone else, so it gives that no picture."""
        state = self._states[track]
        if not (state.is_doubted or state.is_no_one):
            state.moment = self._moments.best_of(track, state.moment)
            if state.gave_name or not state.is_named:
                state.visit.note_moment(state.moment)

    def _is_due(self, track: Track, time: float) -> bool:
        state = self._states[track]
        if track.face_seen == time:
            return state.is_due()
        # A face that was missed twice may not come back, so its best view cannot wait.
        return not state.is_settled and time > (track.missing_since or -math.inf)

    def _look(self, tracks: Sequence[Track]) -> Iterator[Report]:
        """Embeds each one's best waiting view, and acts on the verdicts, the nearest match first."""
        judged = []
        for track in tracks:
            if (yield from self._embed_best(track)):
                self._note_moment(track)  # it may have been cleared of doubt, or split off
                judged.append(self._states[track])
                self._naming.judge(judged[-1], is_last=False)
        for state in sorted(judged, key=lambda each: each.verdict.distance or math.inf):
            # The track that holds the name may have jumped to someone else since it was last checked.
            rival = self._naming.rival(state)
            yield from self._look([track for track, each in self._states.items() if each is rival])
            self._naming.test_liveness(state, state.views)
            yield from self._naming.decide(state)

    def _embed_best(self, track: Track) -> Generator[Report, None, bool]:
        """Returns whether the window has gained a view."""
        state, calibration = self._states[track], self._visits.matcher.index.calibration
        if not (views := state.take_views()):
            return False
        if not is_legible(calibration, feature := self._embed(views[0])):
            self._stats.rejected["doubtful"] += 1
            return False
        window = state.window.features
        differs = self._visits.matcher.is_someone_else(feature, window, state.is_doubted or state.gave_name)
        # A weak view differs from anything, so it proves a second person only where a verdict is at stake.
        if differs and not (is_clear(calibration, feature) or (state.is_doubted and state.visit.decided)):
            return False
        if differs and (state.visit.decided or is_clear(calibration, window)):
            yield from self._split(track)
            theirs = [face for face in state.unbroken if face is not views[0] and views[0] in state.unbroken]
            state = self._states[track]
            state.add(views[0], track.seen)
            views = state.take_views() + theirs
            state.visit.note_view(views[0], False)
        if state.is_doubted and not self._visits.matcher.is_surely_same(feature[None], window):
            state.forget_lesson()
        state.confirm(feature, views)
        return True

    def _fill_window(self, state: TrackState) -> None:
        matcher = self._visits.matcher
        while state.spare:
            feature = self._embed(state.spare.pop(0))
            is_other = matcher.is_someone_else(feature, state.window.features, strict=True)
            if is_legible(matcher.index.calibration, feature) and not is_other:
                state.window.keep(feature, state.window.latest)

    def _review(self, track: Track, state: TrackState, time: float) -> Iterator[Report]:
        if time - track.face_seen > LIFETIME:
            yield from self._conclude(state)
        elif time - state.face_times[0] >= _STRANGER_AFTER:
            yield from self._naming.call_stranger(state, STRANGER_VIEWS)
        yield from self._naming.call_spoof(state)
        if not (state.visit.announced or state.is_no_one):
            yield from self._visits.announce_if_due(state.visit)

    def _split(self, track: Track) -> Iterator[Report]:
        """The track goes on as someone new, and the old visit ends where the track was last trusted."""
        old = self._states[track]
        self._begin(track, old.latest, self._visits.begin(old.latest)).has_moved = True
        old.visit.rewind(old.trusted)
        old.face_times = old.face_times[0], old.window.latest
        yield from self._conclude(old)

    def _finish(self, track: Track) -> Iterator[Report]:
        if not self._states[track].is_settled or self._states[track].is_doubted:
            yield from self._look([track])
        state = self._states.pop(track)
        if not state.is_doubted and (state.gave_name or not state.is_named):
            state.visit.collect(state.window.take(track.seen))
        yield from self._conclude(state)
        state.moment = None  # the state may long outlast the track, and a picture is large

    def _conclude(self, state: TrackState) -> Iterator[Report]:
        """The face has gone, so what was seen of it must do."""
        if state.window and not (
            state.is_settled or state.look.is_last or (state.is_doubted and state.visit.decided)
        ):
            if state.verdict.outcome == "unclear":
                self._fill_window(state)
            self._naming.judge(state, is_last=True)
            self._naming.test_liveness(state, state.views)
            if state.liveness:
                state.liveness.conclude()
            yield from self._naming.decide(state)
        yield from self._naming.call_stranger(state, PASSING_STRANGER_VIEWS)
