"""Invented people walking through the tracker and the visits, with no video and no network."""

from dataclasses import dataclass
from functools import cache
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from visaged.capture.pixels import Still
from visaged.events import Person
from visaged.recognition.calibration import Calibration, Tail
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.recognition.site import Neighbours
from visaged.recognition.vectors import unit
from visaged.records import PORTRAIT_SIDE, Body, Box, Face
from visaged.stats import PipelineStats
from visaged.tracking.tracker import Tracker
from visaged.visits.matching import Matcher
from visaged.visits.open_visits import OpenVisits, VisitRules
from visaged.visits.visit_tracker import VisitTracker

AXES = 128
STEP = 0.2
# Random unit vectors of 128 axes are sqrt(2) apart, give or take 1/16.
CALIBRATION = Calibration(
    tails=(Tail(centre=2**0.5, spread=0.068),), margin=0, stranger=1.2, faint=5, clear=9
)


def direction(seed):
    return unit(np.random.default_rng(seed).normal(size=AXES).astype(np.float32))


def person(number):
    return Person(f"id{number}", f"s{number}")


def gallery_index_of(*numbers, rate=0.003):
    return GalleryIndex.fit(
        [Enrolled(person(n), 10 * direction(n)[None]) for n in numbers], CALIBRATION, rate
    )


@cache
def pattern(seed):
    coarse = np.random.default_rng(seed).integers(0, 255, (16, 16, 3), np.uint8)
    return cv2.resize(coarse, (PORTRAIT_SIDE, PORTRAIT_SIDE))


@dataclass
class Actor:
    number: int
    x: float = 100
    speed: float = 40  # pixels a second
    quality: float = 0.9
    flaw: str | None = None
    strength: float = 10
    noise: float = 0.5  # of each view's features, against 1 for who they are
    looks_like: int | None = None  # in pixels
    resembles: tuple[int, float] = (0, 0)  # someone else, and how much of their features is added
    mirrored: bool = False
    has_body: bool = False
    turned_away: bool = False
    live: float | None = None  # what the liveness model says of them, if it can judge


class Stage:
    def __init__(self, gallery_index, gap=10):
        self.time, self.events, self.embedded = 0.0, [], 0
        self._random = np.random.default_rng(99)
        self._actors, self.neighbours, self.lessons = WeakKeyDictionary(), Neighbours(), []
        self._tracker = Tracker()
        self.visits = VisitTracker(
            OpenVisits("door", Matcher(gallery_index, self.neighbours), VisitRules(gap)),
            self._embed,
            self._liveness,
            PipelineStats(),
        )

    def play(self, seconds, *actors):
        for _ in range(round(seconds / STEP)):
            faces = [self._view(actor) for actor in actors]
            shown = [face for face, actor in zip(faces, actors, strict=True) if not actor.turned_away]
            self._tracker.see_faces(shown, self.time)
            bodies = [Body(Box(actor.x - 90, 85, 240, 660), 0.9) for actor in actors if actor.has_body]
            self._tracker.see_bodies(bodies, self.time, lambda body: True)
            self._tracker.end_picture(self.time, sought_bodies=True)
            for track in self._tracker.tracks:
                track.is_surely_near = track.body_seen == self.time
                track.was_there |= self.time == 0
            picture = np.zeros((200, 2000, 3), np.uint8)
            for actor in actors:
                picture[100:160, round(actor.x) :][:, :60] = cv2.resize(
                    pattern(actor.looks_like or actor.number), (60, 60)
                )
            self.take(self.visits.observe(self._tracker.tracks, Still(picture), self.time, 1000 + self.time))
            self.take(self.visits.expire(self.time))
            self.time += STEP
        return self

    def take(self, reports):
        for report in reports:
            self.events.append(report.event)
            self.lessons += filter(None, [report.lesson])

    def story(self):
        """Each visit's events, in order of first mention, once the stream has ended."""
        self.take(self.visits.close())
        visits = {}
        for event in self.events:
            who = event["person"]["name"] if event["person"] else event.get("outcome", "")
            visits.setdefault(event["visit"], []).append(f"{event['type']} {who}".strip())
        return [", ".join(words) for words in visits.values()]

    def faces_held(self):
        return len(self._actors)

    def _view(self, actor):
        actor.x += actor.speed * STEP
        pixels = pattern(actor.looks_like or actor.number)[:, :: -1 if actor.mirrored else 1]
        surroundings = None if actor.live is None else pixels
        face = Face(Box(actor.x, 100, 60, 60), pixels, actor.quality, actor.flaw, surroundings=surroundings)
        self._actors[face] = Actor(**vars(actor))
        return face

    def _liveness(self, face):
        return self._actors[face].live

    def _embed(self, face):
        actor = self._actors[face]
        assert actor.flaw is None
        self.embedded += 1
        own = unit(direction(actor.number) + actor.resembles[1] * direction(actor.resembles[0]))
        return actor.strength * unit(own + actor.noise * direction(self._random))
