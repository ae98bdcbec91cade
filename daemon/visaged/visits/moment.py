"""The picture that shows a person best."""

from functools import cached_property
from typing import NamedTuple

from visaged.records import Box, Picture
from visaged.tracking.tracker import Track

_SCENE_SIDE = 1280  # the longer, in pixels
_CLEARLY_BETTER = 0.1  # in merit; each new best moment costs a JPEG


class Moment(NamedTuple):
    scene: Picture
    clock: float
    box: Box  # in the scene: of the face if it shows, or else of the body
    merit: float  # a sound face beats a flawed one, which beats a body, which beats what may be neither


class Moments:
    """What one picture offers the people in it. It is copied once, and only if it is someone's best."""

    def __init__(self, picture: Picture, time: float, clock: float) -> None:
        self._picture, self._time, self._clock = picture, time, clock

    def best_of(self, track: Track, held: Moment | None) -> Moment | None:
        box, merit = _shown(track)
        if track.seen != self._time or not is_better(merit, held):
            return held
        scale = self._scene.bounds.width / self._picture.bounds.width
        return Moment(self._scene, self._clock, box.scaled(scale, scale), merit)

    @cached_property
    def _scene(self) -> Picture:
        return self._picture.shrunk(_SCENE_SIDE)


def is_better(merit: float, held: Moment | None) -> bool:
    return held is None or merit > held.merit + _CLEARLY_BETTER


def _shown(track: Track) -> tuple[Box, float]:
    face, body = track.shown_face, track.body
    if face and not face.is_unsure:
        return face.box, (2 if face.flaw else 3) + face.quality
    if body and track.is_surely_near:
        return body.box, 1 + body.score
    return track.outline, 0
