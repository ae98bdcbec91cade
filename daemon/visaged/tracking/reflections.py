"""Tells someone's reflection in a window or a door from another person beside them."""

from collections.abc import Iterable

import numpy as np

from visaged.detection.quality import likeness
from visaged.tracking.tracker import Track

# An upright pane keeps height, and shows its source a little further off.
_SAME_HEIGHT = 0.8  # face sizes
_SIZES = 0.8, 1.7  # of the source, against its reflection
_SAME_RISE = 2.0  # face sizes a second
_FAINTER_FACE, _FAINTER_BODY = 0.6, 0.8  # a share of the source's quality; a detector's score
_SAME_FACE, _SAME_BODY = 0.45, 0.7  # correlations


def is_reflection(track: Track, others: Iterable[Track]) -> bool:
    """Whether, as last seen, it is a fainter likeness of someone in view, and moves with them."""
    return any(
        other is not track and _moves_with(track, other) and _mirrors(track, other) for other in others
    )


def _moves_with(track: Track, source: Track) -> bool:
    box, other = track.box, source.box
    return (
        source.seen == track.seen
        and abs(box.centre[1] - other.centre[1]) < _SAME_HEIGHT * box.side
        and _SIZES[0] < other.side / box.side < _SIZES[1]
        and abs((track.velocity - source.velocity).imag) < _SAME_RISE * box.side
    )


def _mirrors(track: Track, source: Track) -> bool:
    if (face := track.shown_face) and (original := source.shown_face):
        fainter = face.quality < _FAINTER_FACE * original.quality
        return fainter and likeness(face, original, mirrored=True) > _SAME_FACE
    if not (track.body and source.body and track.body_seen == source.body_seen == track.seen):
        return False
    fainter = track.body.score < min(_FAINTER_BODY, source.body.score)
    return fainter and bool(np.dot(track.body.colours, source.body.colours) > _SAME_BODY)
