"""Acts on a track's verdict: joins it to an open visit, and names it or calls it a stranger or a spoof."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from visaged.detection.liveness import LivenessTest
from visaged.records import Face
from visaged.stats import PipelineStats
from visaged.tracking.window import SIZE
from visaged.visits.open_visits import OpenVisits
from visaged.visits.track_state import TrackState
from visaged.visits.verdict import UNCLEAR, Judge, Look, is_sure
from visaged.visits.visit import Lesson, Report, State, Step, Visit

STRANGER_VIEWS = 3
PASSING_STRANGER_VIEWS = 2  # once the face has gone, there is no better view to wait for
_COMPARED_AT = 2  # views, at which a track is compared with those beside it
_CLEARLY_NEARER = 0.03  # the distance by which a face must beat the one that holds a name


class Naming:
    def __init__(
        self, visits: OpenVisits, judge: Judge, liveness: Callable[[Face], float], stats: PipelineStats
    ) -> None:
        self._visits, self._judge, self._liveness, self._stats = visits, judge, liveness, stats
        self._matcher = visits.matcher
        self._states: list[TrackState] = []  # of every track that fed a visit that is still open

    def add(self, state: TrackState) -> None:
        self._states.append(state)

    def drop_ended(self) -> None:
        """Lets go of the tracks of visits that have ended, and so of their faces."""
        self._states = [each for each in self._states if each.visit.state is not State.ENDED]

    def judge(self, state: TrackState, is_last: bool) -> None:
        """Judges a track's window. Only a full one uses up one of its visit's chances at a name."""
        same, features = self._resembled(state), state.window.features
        used = max(state.visit.looks, same.looks if same else 0)
        state.look = Look(used + 1, is_last, self._matcher.neighbours.tightening)
        with self._stats.timing("match"):
            state.verdict = self._judge(self._matcher.index, features, state.look)
        if len(features) == _COMPARED_AT and not state.is_no_one:
            for other in self._states:
                if len(other.window) >= _COMPARED_AT and state.was_beside(other) and not other.is_no_one:
                    self._matcher.note_neighbours(features, other.window.features)

    def rival(self, state: TrackState) -> TrackState | None:
        """The track of someone else, seen at the same time, who holds the name that this one has earned."""
        person = state.verdict.person
        holder = person and person != state.visit.person and self._visits.named(person, state.visit)
        return self._companion(state, holder) if holder else None

    def test_liveness(self, state: TrackState, views: Sequence[Face]) -> None:
        """At a track's first look, and afresh on the views that are about to give it a name."""
        if state.liveness is None or (state.verdict.person and not state.is_settled and state.liveness.live):
            state.liveness = LivenessTest()
        for face in views:
            if state.liveness.live is None and face.surroundings is not None:
                state.liveness.add(self._liveness(face))

    def decide(self, state: TrackState) -> Iterator[Report]:
        """Waits while the liveness test does, since a photo must never be given a name."""
        if state.awaits_liveness:
            return
        if state.is_photo:
            yield from self._call_photo(state)
            return
        if not state.gave_name and self._companion(state, state.visit):  # it took up a lost track's visit
            self._leave_visit(state)
        if rival := self.rival(state):
            yield from self._contest(state, rival)
        verdict, same = state.verdict, self._resembled(state)
        if (person := verdict.person) and person != state.visit.person:
            if state.is_named and not state.gave_name:  # it only resembled that visit
                self._leave_visit(state)
            same = self._visits.named(person, state.visit) or (same if same and not same.person else None)
        if same:
            yield from self._join(state, same)

        visit = state.visit
        visit.looks = state.look.number - (len(state.window) < SIZE and not state.look.is_last)
        if person and verdict.distance is not None:
            state.nearest = min(state.nearest, verdict.distance)
        if state.gave_name or not state.is_named:
            visit.features, visit.live = state.window.features, state.live
            visit.collect(state.views)
        if person and person != visit.person:
            self._stats.times_to_name.append(visit.last.time - visit.first.time)
            self._stats.deciding_frames.append(len(state.window))
            yield from visit.take(Step.NAME, verdict)
        visit.note_nearest(verdict)
        if state.gave_name and len(state.window) == SIZE:
            yield from self._confirm(state)

    def _confirm(self, state: TrackState) -> Iterator[Report]:
        """A name that was given on a few views must hold on the first full window."""
        visit, verdict = state.visit, state.verdict
        if state.is_named and not visit.is_confirmed:
            visit.is_confirmed = verdict.holds and verdict.candidate == visit.person
            if not visit.is_confirmed:
                state.nearest = math.inf
                is_stranger = verdict.outcome == "stranger"
                yield from visit.take(Step.CALL_STRANGER if is_stranger else Step.WITHDRAW, verdict)
        if visit.person and verdict.person == visit.person:
            # Not the window, which may still hold views from before a doubt.
            faces, features = zip(*state.undoubted, strict=True) if state.undoubted else ((), ())
            index, views = self._matcher.index, np.array(features)
            state.is_sure |= is_sure(index, visit.person, views[-SIZE:], state.look.tightening)
            if state.is_sure:
                visit.lesson = Lesson(visit.person, faces, views)

    def call_stranger(self, state: TrackState, views: int) -> Iterator[Report]:
        calibration = self._matcher.index.calibration
        if state.verdict.outcome != "stranger" or calibration is None or state.is_reflection:
            return
        if state.is_photo or state.awaits_liveness:
            return
        if state.window.views_stronger_than(calibration.clear) < views:
            return
        if state.is_named and not state.gave_name:  # it only resembled that visit
            self._leave_visit(state)
        # A name is withdrawn only by the track that gave it, when the same face has come to match no one.
        if not state.visit.decided or (state.is_named and views == STRANGER_VIEWS):
            state.nearest = math.inf
            yield from state.visit.take(Step.CALL_STRANGER, state.verdict)

    def call_spoof(self, state: TrackState) -> Iterator[Report]:
        """A poster is no attack: a photo counts once it has been brought into view, or moved."""
        if state.is_photo and state.has_moved and not (state.visit.decided or state.is_no_one):
            yield from state.visit.call_spoof(state.verdict)

    def _call_photo(self, state: TrackState) -> Iterator[Report]:
        if state.visit.decided and state.visit.live is not False:
            self._leave_visit(state)
        state.visit.live = False
        if same := self._resembled(state):
            yield from self._join(state, same)
        state.visit.features = state.window.features
        state.visit.collect(state.views)
        yield from self.call_spoof(state)

    def _contest(self, state: TrackState, rival: TrackState) -> Iterator[Report]:
        """Two people seen at once cannot both be one person, so only the nearer keeps the name."""
        holders = [each for each in self._states if each.visit is rival.visit]
        if (state.verdict.distance or 0) < min(each.nearest for each in holders) - _CLEARLY_NEARER:
            for each in holders:
                each.nearest, each.verdict = math.inf, UNCLEAR
            yield from rival.visit.take(Step.WITHDRAW, UNCLEAR)
        else:
            state.verdict = replace(state.verdict, outcome="unclear")

    def _resembled(self, state: TrackState) -> Visit | None:
        """The open visit that an undecided track continues, going by its face."""
        if state.visit.decided:
            return None
        alike = self._visits.resembling(state.window.features, state.visit)
        return next((each for each in alike if not self._companion(state, each)), None)

    def _companion(self, state: TrackState, visit: Visit) -> TrackState | None:
        """A track of that visit that was in view beside this one, with neither the other's reflection."""
        for other in self._states:
            if other.visit is visit and other.window and state.was_beside(other):
                is_mirrored = state.is_reflection or other.is_reflection
                if not (
                    is_mirrored or self._matcher.is_surely_same(state.window.features, other.window.features)
                ):
                    return other
        return None

    def _join(self, state: TrackState, same: Visit) -> Iterator[Report]:
        visit, state.before_joining = state.visit, same.last
        kept, reports = self._visits.merge(visit, same, state.verdict)
        for each in self._states:
            if each.visit in (visit, same):
                each.visit = kept
        yield from reports

    def _leave_visit(self, state: TrackState) -> None:
        """The track becomes a visit of its own, and the one that it had joined goes back to where it was."""
        if state.before_joining and state.visit.last == state.latest:
            state.visit.rewind(state.before_joining)
        state.visit = self._visits.begin(state.first)
        state.visit.last, state.visit.features = state.latest, state.window.features
        state.visit.live, state.visit.moment = state.live, state.moment
        state.visit.collect(state.views)
