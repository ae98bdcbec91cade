"""Links the faces and bodies in each picture to the people of the last, by where they are heading."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.optimize import linear_sum_assignment

from visaged.detection.bodies import body_below, head_of, misfit
from visaged.detection.quality import likeness
from visaged.records import Body, Box, Face

LIFETIME = 0.7  # seconds for which someone who is missing is waited for
_FURTHEST = 1.6  # from the expected place, in face sizes
_SURELY_SAME = 0.6
_CERTAIN_FACE = 0.9  # the detector's score
_SAME_LOOK, _SAME_LOOK_STRIDING = 0.75, 0.3  # least correlations between consecutive views of one face

Seen = TypeVar("Seen", Face, Body)


@dataclass(eq=False)
class Track:
    """One person, for as long as they stay in view, whether or not their face shows."""

    box: Box  # their face, or where it would be
    seen: float
    face: Face | None = None  # the latest view of it
    face_seen: float = -math.inf
    body: Body | None = None
    body_seen: float = -math.inf
    velocity: complex = 0  # x + iy, in pixels a second
    missing_since: float | None = None
    was_lost: bool = False  # whether the latest face came after a miss, or far from where it was expected
    may_have_jumped: bool = False  # whether the latest face could be someone else's
    is_surely_near: bool = False  # going by the body in the latest picture
    is_animal: bool = False
    vetted: float | None = None  # when it was last told from an animal
    is_worn: bool = False  # its face is on someone's chest, as a print or a carried child's is
    was_there: bool = False  # it was in view when the scene was first seen or lit

    @property
    def shown_face(self) -> Face | None:
        """Their face, if it showed when they were last seen."""
        return self.face if self.face_seen == self.seen else None

    @property
    def has_certain_face(self) -> bool:
        return self.shown_face is not None and self.shown_face.score >= _CERTAIN_FACE

    @property
    def is_decoy(self) -> bool:
        """A carried child is on someone's chest too, but has a face that the detector is certain of."""
        return self.is_animal or (self.is_worn and not self.has_certain_face)

    @property
    def outline(self) -> Box:
        """Of their face if it shows, or else of their body."""
        return self.body.box if self.body and not self.shown_face else self.box

    def expected(self, time: float) -> Box:
        return self.box.moved(self.velocity * min(time - self.seen, LIFETIME))

    def expected_body(self, time: float) -> Body | None:
        if self.body is None or time - self.body_seen > 2 * LIFETIME:
            return None
        return self.body._replace(
            box=self.body.box.moved(self.velocity * min(time - self.body_seen, LIFETIME))
        )

    def extent(self, time: float) -> Box:
        """All of the picture that they may cover."""
        body = self.expected_body(time)
        if body or not self.face:
            return body.box.grown(self.box.side / 2) if body else self.box
        return body_below(self.expected(time), self.face.roll)

    def see_face(self, face: Face, time: float) -> None:
        followed = self.shown_face is not None
        surprise = _surprise(self.expected(time), face.box)
        shift = complex(*face.box.centre) - complex(*self.box.centre)
        self.was_lost = self.missing_since is not None or (followed and surprise > _SURELY_SAME)
        # The light on a walking face changes, so its views may differ more than those of a still or lost one.
        striding = followed and not self.was_lost and abs(shift) > 0.1 * face.box.side
        least = _SAME_LOOK_STRIDING if striding else _SAME_LOOK
        self.may_have_jumped = self.face is not None and likeness(self.face, face) < least
        if followed:
            self._note_step(shift / (time - self.seen))
        self.box, self.face, self.missing_since = face.box, face, None
        self.seen = self.face_seen = time

    def see_body(self, body: Body, time: float) -> None:
        if self.face_seen < time:
            head = head_of(body)
            if self.body and time - self.body_seen <= 2 * LIFETIME:
                shift = complex(*head.centre) - complex(*head_of(self.body).centre)
                self._note_step(shift / (time - self.body_seen))
            self.box, self.seen, self.missing_since = head, time, None
        self.body, self.body_seen = body, time

    def _note_step(self, step: complex) -> None:
        self.velocity = 0.7 * step + 0.3 * self.velocity if self.velocity else step


class Tracker:
    def __init__(self) -> None:
        self.tracks: list[Track] = []

    def see_faces(self, faces: Sequence[Face], time: float) -> None:
        def by_face(track: Track, face: Face) -> float:
            recent = track.shown_face or time - track.face_seen < LIFETIME
            return _surprise(track.expected(time), face.box) / _FURTHEST if recent else 1

        def by_body(track: Track, face: Face) -> float:
            body = track.expected_body(time)
            return misfit(body, face.box) if body and track.face_seen < time else 1

        new = list(faces)
        for cost in (by_face, by_body):
            for track, face in _pairs(self.tracks, new, cost):
                track.see_face(face, time)
                new.remove(face)
        self.tracks += [Track(face.box, time, face, time) for face in new]

    def see_bodies(self, bodies: Sequence[Body], time: float, starts_a_track: Callable[[Body], bool]) -> None:
        """After the same picture's faces."""

        def cost(track: Track, body: Body) -> float:
            if track.face_seen == time:
                return misfit(body, track.box)
            own = track.expected_body(time)
            by_body = _body_surprise(own, body) if own else 1
            by_face = misfit(body, track.expected(time)) if track.shown_face else 1
            return 0.3 + 0.7 * min(by_body, by_face)  # a face that shows has the first claim to a body

        new = list(bodies)
        for track, body in _pairs(self.tracks, new, cost):
            track.see_body(body, time)
            new.remove(body)
        self.tracks += [
            Track(head_of(each), time, body=each, body_seen=time) for each in filter(starts_a_track, new)
        ]

    def end_picture(self, time: float, sought_bodies: bool) -> None:
        """Marks who was sought and not found, and drops those who have been missing for long."""
        for track in self.tracks:
            if track.seen < time and track.missing_since is None and (sought_bodies or track.shown_face):
                track.missing_since = time
        self.tracks = [
            track
            for track in self.tracks
            if track.missing_since is None or time - track.missing_since < LIFETIME
        ]


def _pairs(
    tracks: Sequence[Track], seen: Sequence[Seen], cost: Callable[[Track, Seen], float]
) -> list[tuple[Track, Seen]]:
    """The cheapest pairing. A cost of 1 or more rules a pair out."""
    costs = np.array([[min(1, cost(track, each)) for each in seen] for track in tracks])
    rows, columns = linear_sum_assignment(costs.reshape(len(tracks), len(seen)))
    return [
        (tracks[row], seen[column])
        for row, column in zip(rows, columns, strict=True)
        if costs[row, column] < 1
    ]


def _surprise(expected: Box, found: Box) -> float:
    """How far a face is from what was expected, in face sizes, counting a change of size as well."""
    return math.dist(expected.centre, found.centre) / expected.side + 1.5 * abs(
        math.log(found.side / expected.side)
    )


def _body_surprise(expected: Body, found: Body) -> float:
    """1 where they cannot be one person. A runner's boxes may not overlap, so their heads count too."""
    return min((1 - expected.box.overlap(found.box)) / 0.75, _surprise(head_of(expected), head_of(found)) / 4)
