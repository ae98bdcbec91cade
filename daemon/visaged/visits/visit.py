"""One person's stay before one camera, and the events that tell of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import uuid4

from visaged.events import Event, EventType, Outcome, Person
from visaged.recognition.roster import Verdict
from visaged.records import Box, Face, Floats
from visaged.tracking.fixtures import SAME_PLACE


class Sighting(NamedTuple):
    time: float  # stream time
    clock: float
    box: Box


@dataclass(frozen=True, eq=False)
class Report:
    event: Event
    faces: tuple[Face, ...] = ()  # the visit's best so far, best first; never for the disk


@dataclass(eq=False)
class Visit:
    camera: str
    first: Sighting
    last: Sighting
    id: str = field(default_factory=lambda: uuid4().hex)
    faces: list[Face] = field(default_factory=list)
    features: Floats | None = None  # by which a returning face is known to be the same
    verdict: Verdict = field(default_factory=lambda: Verdict("unclear"))
    sure_views: int = 0  # those that were certainly of a face, however useless for naming it
    is_of_a_picture: bool = False  # it has never moved, so it may well be of a poster
    looks: int = 0
    announced: bool = False
    decided: bool = False  # whether `identified` or `stranger` has been said
    told: Sighting = field(init=False)  # the latest that an event has spoken of

    def __post_init__(self) -> None:
        self.told = self.first

    def began_at(self, box: Box) -> bool:
        return self.first.box.overlap(box) > SAME_PLACE

    @property
    def person(self) -> Person | None:
        return self.verdict.person

    @property
    def outcome(self) -> Outcome:
        return self.verdict.outcome

    def collect(self, faces: Iterable[Face], most: int) -> None:
        """Keeps the best faces; a flawed one serves only while there is no other."""
        ranked = sorted(
            dict.fromkeys([*self.faces, *faces]), key=lambda face: (face.flaw is not None, -face.quality)
        )
        self.faces = [face for face in ranked[:most] if face.flaw is None] or ranked[:1]

    def announce(self) -> list[Report]:
        if self.announced:
            return []
        self.announced = True
        return [self._report("appeared", self.first, Verdict("unclear"))]

    def decide(self, verdict: Verdict) -> list[Report]:
        reports, previous = self.announce(), self.person
        self.verdict, self.told = verdict, self.last
        if self.decided:
            reports.append(self._report("corrected", self.last, verdict))
            reports[-1].event["previous"] = previous.as_field() if previous else None
            reports[-1].event["outcome"] = verdict.outcome
        else:
            reports.append(self._report("identified" if verdict.person else "stranger", self.last, verdict))
        self.decided = True
        return reports

    def leave(self) -> list[Report]:
        reports = [*self.announce(), self._report("left", self.last, self.verdict)]
        reports[-1].event["outcome"] = self.outcome
        return reports

    def _report(self, kind: EventType, sighting: Sighting, verdict: Verdict) -> Report:
        event: Event = {
            "type": kind,
            "time": round(sighting.clock, 3),
            "camera": self.camera,
            "visit": self.id,
            "stream_time": round(sighting.time, 3),
            "box": sighting.box.rounded(),
            "person": verdict.person.as_field() if verdict.person else None,
            "distance": verdict.distance,
            "similarity": verdict.similarity,
        }
        return Report(event, tuple(self.faces))
