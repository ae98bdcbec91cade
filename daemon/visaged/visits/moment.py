"""The picture that shows a person best."""

from typing import NamedTuple

from visaged.records import Box, Picture
from visaged.tracking.tracker import Track

_CLEARLY_BETTER = 0.1  # in merit; each new best moment costs a JPEG


class Moment(NamedTuple):
    picture: Picture
    clock: float
    box: Box  # of the face if it shows, or else of the body
    merit: float  # a sound face beats a flawed one, which beats a body, which beats what may be neither


def moment_of(track: Track, picture: Picture, clock: float) -> Moment:
    face, body = track.shown_face, track.body
    if face and not face.is_unsure:
        return Moment(picture, clock, face.box, (2 if face.flaw else 3) + face.quality)
    if body and track.is_surely_near:
        return Moment(picture, clock, body.box, 1 + body.score)
    return Moment(picture, clock, track.outline, 0)


def better(held: Moment | None, offered: Moment | None) -> Moment | None:
    return offered if held is None or (offered and offered.merit > held.merit + _CLEARLY_BETTER) else held
