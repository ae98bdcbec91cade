"""Invented people walking through the tracker and the visits, with no video and no network."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from visaged.capture.pixels import Still
from visaged.events import Person
from visaged.recognition.calibration import Calibration, Tail
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.recognition.vectors import unit
from visaged.records import PORTRAIT_SIDE, Box, Face
from visaged.stats import PipelineStats
from visaged.tracking.tracker import Tracker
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


class Stage:
    def __init__(self, gallery_index, gap=10):
        self.time, self.events, self.embedded = 0.0, [], 0
        self._random = np.random.default_rng(99)
        self._actors = {}
        self._tracker = Tracker()
        self.visits = VisitTracker(
            OpenVisits("door", gallery_index, VisitRules(gap)), self._embed, PipelineStats()
        )

    def play(self, seconds, *actors):
        for _ in range(round(seconds / STEP)):
            self._tracker.update([self._view(actor) for actor in actors], self.time)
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
        self.events += [report.event for report in reports]

    def story(self):
        """Each visit's events, in order of first mention, once the stream has ended."""
        self.take(self.visits.close())
        visits = {}
        for event in self.events:
            who = event["person"]["name"] if event["person"] else event.get("outcome", "")
            visits.setdefault(event["visit"], []).append(f"{event['type']} {who}".strip())
        return [", ".join(words) for words in visits.values()]

    def _view(self, actor):
        actor.x += actor.speed * STEP
        face = Face(
            Box(actor.x, 100, 60, 60), pattern(actor.looks_like or actor.number), actor.quality, actor.flaw
        )
        self._actors[face] = Actor(**vars(actor))
        return face

    def _embed(self, face):
        actor = self._actors[face]
        assert actor.flaw is None
        self.embedded += 1
        return actor.strength * unit(direction(actor.number) + actor.noise * direction(self._random))
