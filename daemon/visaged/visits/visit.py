"""One person's stay before one camera, as a state machine. docs/visits.md draws it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple
from uuid import uuid4

from visaged.events import Event, EventType, Outcome, Person
from visaged.records import Box, Face, Floats
from visaged.tracking.static_faces import SAME_PLACE
from visaged.visits.moment import Moment, is_better
from visaged.visits.verdict import UNCLEAR, Verdict


class State(Enum):
    UNANNOUNCED = auto()
    UNDECIDED = auto()
    NAMED = auto()
    STRANGER = auto()
    SPOOF = auto()
    WITHDRAWN = auto()  # its person was forgotten, or is someone beside it
    ENDED = auto()


class Step(Enum):
    ANNOUNCE = auto()
    NAME = auto()
    CALL_STRANGER = auto()
    CALL_SPOOF = auto()
    WITHDRAW = auto()
    LEAVE = auto()
    DROP = auto()  # it was no visit after all, or was part of another


TRANSITIONS: dict[tuple[State, Step], tuple[State, tuple[EventType, ...]]] = {
    (State.UNANNOUNCED, Step.ANNOUNCE): (State.UNDECIDED, ("appeared",)),
    (State.UNANNOUNCED, Step.NAME): (State.NAMED, ("appeared", "identified")),
    (State.UNANNOUNCED, Step.CALL_STRANGER): (State.STRANGER, ("appeared", "stranger")),
    (State.UNANNOUNCED, Step.CALL_SPOOF): (State.SPOOF, ("appeared", "spoof")),
    (State.UNANNOUNCED, Step.LEAVE): (State.ENDED, ("appeared", "left")),
    (State.UNANNOUNCED, Step.DROP): (State.ENDED, ()),
    (State.UNDECIDED, Step.NAME): (State.NAMED, ("identified",)),
    (State.UNDECIDED, Step.CALL_STRANGER): (State.STRANGER, ("stranger",)),
    (State.UNDECIDED, Step.CALL_SPOOF): (State.SPOOF, ("spoof",)),
    (State.UNDECIDED, Step.LEAVE): (State.ENDED, ("left",)),
    (State.NAMED, Step.NAME): (State.NAMED, ("corrected",)),
    (State.NAMED, Step.CALL_STRANGER): (State.STRANGER, ("corrected",)),
    (State.NAMED, Step.WITHDRAW): (State.WITHDRAWN, ("corrected",)),
    (State.NAMED, Step.LEAVE): (State.ENDED, ("left",)),
    (State.STRANGER, Step.NAME): (State.NAMED, ("corrected",)),
    (State.STRANGER, Step.LEAVE): (State.ENDED, ("left",)),
    (State.SPOOF, Step.LEAVE): (State.ENDED, ("left",)),
    (State.WITHDRAWN, Step.NAME): (State.NAMED, ("corrected",)),
    (State.WITHDRAWN, Step.LEAVE): (State.ENDED, ("left",)),
}


class Sighting(NamedTuple):
    time: float  # stream time
    clock: float
    box: Box  # of the face if it shows, or else of the body
    head: Box
    is_of_face: bool


@dataclass(frozen=True, eq=False)
class Lesson:
    """Views that surely show an enrolled person, and that the gallery may keep."""

    person: Person
    faces: tuple[Face, ...]
    features: Floats  # a row for each face


@dataclass(frozen=True, eq=False)
class Report:
    event: Event
    faces: tuple[Face, ...] = ()  # the visit's best so far, best first; never for the disk
    lesson: Lesson | None = None  # only with `left`
    moment: Moment | None = None  # the visit's best so far


class Visit:
    def __init__(self, camera: str, first: Sighting, faces_kept: int) -> None:
        self.id = uuid4().hex
        self.state = State.UNANNOUNCED
        self.verdict = UNCLEAR
        self.might_be: Person | None = None  # while undecided: the nearest, unless it is plainly not them
        self.first = self.last = first
        self.faces: list[Face] = []
        self.moment: Moment | None = None
        self.features: Floats | None = None  # by which a returning face is known to be the same
        self.looks = 0  # the chances at a name that it has used
        self.sure_views = 0  # those that were certainly of someone near, however useless for naming them
        self.face_seen = False
        self.is_confirmed = False  # its name has held on a full window
        self.lesson: Lesson | None = None
        self.live: bool | None = None
        self.follows: Visit | None = None  # whoever had just been lost where it began
        self.is_static = False  # it has never moved, so it may be of a poster
        self._camera, self._faces_kept = camera, faces_kept
        self._reported = first  # the latest sighting that an event has carried

    @property
    def person(self) -> Person | None:
        return self.verdict.person

    @property
    def outcome(self) -> Outcome:
        return self.verdict.outcome

    @property
    def announced(self) -> bool:
        return self.state is not State.UNANNOUNCED

    @property
    def decided(self) -> bool:
        """Whether `identified`, `stranger` or `spoof` has been sent."""
        return self.state not in (State.UNANNOUNCED, State.UNDECIDED)

    def began_at(self, box: Box) -> bool:
        return self.first.box.overlap(box) > SAME_PLACE

    def was_beside(self, other: "Visit") -> bool:
        return max(self.first.time, other.first.time) < min(self.last.time, other.last.time)

    def note_stillness(self, is_still: bool) -> None:
        self.is_static = (self.is_static or is_still) and self.began_at(self.last.box)

    def note_nearest(self, verdict: Verdict) -> None:
        """An undecided visit's `left` says how near it came to anyone."""
        if not self.decided:
            self.verdict = replace(verdict, outcome="unclear")
            self.might_be = None if verdict.outcome == "stranger" else verdict.candidate

    def note_view(self, face: Face | None, body_is_near: bool) -> None:
        is_face = face is not None and not face.is_unsure
        self.face_seen |= is_face
        self.sure_views += is_face or body_is_near

    def wants_picture(self, score: float) -> bool:
        """Whether a body that is found this surely would be the best picture of it so far."""
        if not self.faces or self.faces[0].is_unsure:
            return True
        return self.faces[0].flaw == "hidden" and score > self.faces[0].quality

    def collect(self, faces: Iterable[Face]) -> None:
        """Keeps the best faces; a flawed one serves only while there is no other."""
        ranked = sorted(dict.fromkeys([*self.faces, *faces]), key=_rank)
        self.face_seen |= any(face.flaw is None for face in ranked)
        self.faces = [face for face in ranked[: self._faces_kept] if face.flaw is None] or ranked[:1]

    def note_moment(self, moment: Moment | None) -> None:
        if moment and is_better(moment.merit, self.moment):
            self.moment = moment

    def absorb(self, other: "Visit") -> None:
        self.last = max(self.last, other.last)
        self.sure_views += other.sure_views
        self.face_seen |= other.face_seen
        self.moment = self.moment or other.moment
        if not self.announced:
            self.first = min(self.first, other.first)

    def rewind(self, sighting: Sighting) -> None:
        """Takes back the sightings after this one, as far as no event has carried them."""
        self.last = max(sighting, self._reported)

    def rename(self, person: Person) -> None:
        self.verdict = replace(self.verdict, candidate=person)

    def withdraw(self) -> list[Report]:
        """Erases the name and the face of someone who was forgotten."""
        self.faces, self.features, self.moment = [], None, None
        (report,) = reports = self.take(Step.WITHDRAW, UNCLEAR)
        if previous := report.event["previous"]:
            report.event["previous"] = {"id": previous["id"], "name": None}
        return reports

    def call_spoof(self, verdict: Verdict) -> list[Report]:
        reports = self.take(Step.CALL_SPOOF, replace(verdict, outcome="unclear"))
        reports[-1].event["resembles"] = verdict.person.as_field() if verdict.person else None
        return reports

    def take(self, step: Step, verdict: Verdict | None = None) -> list[Report]:
        """The only place where the state changes. A step that the table lacks is a bug."""
        previous = self.person
        self.state, kinds = TRANSITIONS[self.state, step]
        if verdict:
            self.verdict, self._reported = verdict, self.last
            self.is_confirmed, self.lesson = False, None
        return [self._report(kind, previous) for kind in kinds]

    def _report(self, kind: EventType, previous: Person | None) -> Report:
        sighting, verdict = (self.first, UNCLEAR) if kind == "appeared" else (self.last, self.verdict)
        event: Event = {
            "type": kind,
            "time": round(sighting.clock, 3),
            "camera": self._camera,
            "visit": self.id,
            "stream_time": round(sighting.time, 3),
            "box": sighting.box.rounded(),
            "person": verdict.person.as_field() if verdict.person else None,
            "distance": verdict.distance,
            "similarity": verdict.similarity,
            "live": self.live,
        }
        if kind == "corrected":
            event["previous"] = previous.as_field() if previous else None
        if kind in ("corrected", "left"):
            event["outcome"] = verdict.outcome
        if kind in ("identified", "corrected", "left"):
            event["frames"] = verdict.frames
        if kind in ("appeared", "left"):
            event["face_seen"] = self.face_seen
        return Report(event, tuple(self.faces), self.lesson if kind == "left" else None, self.moment)


def _rank(face: Face) -> tuple[bool, bool, bool, float]:
    """Sound faces first, then flawed ones, then the body, and last what may not be a face at all."""
    return face.flaw is not None, face.is_unsure, face.flaw == "hidden", -face.quality
