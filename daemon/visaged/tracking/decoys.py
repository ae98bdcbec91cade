"""Tells a person's face from an animal's, and from a print on someone's chest."""

from collections.abc import Iterable

from visaged.detection.bodies import misfit
from visaged.records import Body, Box
from visaged.tracking.tracker import Track

_WITHIN = 0.7  # the share of a face that lies in a body's box
_SAME_BODY = 0.5  # overlap
_SURE_PERSON = 0.5
_AS_SURE = 0.7  # of the face's score, since a person's head alone may faintly pass for an animal


def close_region(track: Track) -> Box:
    """Where a second look tells an animal from a person, which a look at the whole scene does not."""
    if track.body and track.body_seen == track.seen:
        return track.body.box.grown(0.2 * track.body.box.side)
    return track.box.grown(1.3 * track.box.side)


def is_animal(track: Track, bodies: Iterable[Body]) -> bool:
    """Someone who holds a pet may have their face within its box, but it fits a body of their own too."""
    if track.shown_face:
        around = [body for body in bodies if track.box.share_in(body.box) > _WITHIN]
        own = (each for each in around if not each.animal and misfit(each, track.box) < 1)
        least = _AS_SURE * track.shown_face.score
        is_on_one = any(body.animal and body.score > least for body in around)
        return is_on_one and not any(body.score > _SURE_PERSON for body in own)
    same = (body for body in bodies if body.box.overlap(track.outline) > _SAME_BODY)
    best = max(same, key=lambda body: body.score, default=None)
    return best is not None and best.animal


def is_on_a_chest(track: Track, others: Iterable[Track]) -> bool:
    """Whether a face has no body of its own, and lies on that of someone whose own face shows."""
    return track.body_seen < track.seen and any(
        other.face_seen == other.body_seen == track.seen and track.box.share_in(other.body.box) > _WITHIN
        for other in others
        if other.body
    )
