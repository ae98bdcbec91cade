"""Who is to be seen in a source. Knows nothing of the gallery, so many sources can be read at once."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from visaged.engine import Engine
from visaged.gallery.clips import tracks_in_clip
from visaged.gallery.fitting import features_of
from visaged.gallery.likeness import plainly_differ
from visaged.gallery.photos import NotAPhotoError, as_png, read_photo
from visaged.gallery.sources import Source
from visaged.pipeline.recording import face_tracks
from visaged.plugins import Progress, no_progress
from visaged.recognition.vectors import unit
from visaged.records import PORTRAIT_SIDE, Box, Face, Flaw, Floats, Pixels
from visaged.settings.recognition import RecognitionSettings
from visaged.tracking.stills import faces_in

KEPT_VIEWS = 8  # of one person in one clip
_TRIED_VIEWS = 16
_SAME_VIEW = 0.98  # the cosine above which a view adds nothing
_SAME_PLACE = 0.6  # the overlap of two boxes
_ODD_VIEW = 0.6  # a view this much less like the others than is usual shows a hand, or someone else


@dataclass(frozen=True, eq=False)
class Candidate:
    """One person in one source."""

    box: Box  # of their best view
    pngs: list[bytes]  # portraits, best first
    features: Floats  # (portraits, D)
    views: int  # how often they were seen: 1 in a photo
    flaw: Flaw | None


_Followed = tuple[list[Face], Candidate]


def candidates_in(
    source: Source, engine: Engine, settings: RecognitionSettings, progress: Progress = no_progress
) -> list[Candidate]:
    """From left to right."""
    tracks = _tracks_in(source, engine, settings, progress)
    people: list[_Followed] = []
    for track in sorted(filter(None, tracks), key=len, reverse=True):
        candidate = _candidate(track, engine)
        # Only the longest piece is kept, so that a mistake here cannot mix two people's faces.
        if not any(_is_piece_of(longer, (track, candidate), engine) for longer in people):
            people.append((track, candidate))
    return sorted((candidate for _, candidate in people), key=lambda each: each.box.x)


def _is_piece_of(longer: _Followed, shorter: _Followed, engine: Engine) -> bool:
    """The tracker starts a new track when in doubt: in the same place, and with much the same face."""
    (track, person), (piece, other) = longer, shorter
    meets = any(one.box.overlap(another.box) > _SAME_PLACE for one in track for another in piece)
    can_tell = engine.calibration is not None
    return meets and can_tell and not plainly_differ(person.features, other.features, engine.calibration)


def _tracks_in(
    source: Source, engine: Engine, settings: RecognitionSettings, progress: Progress
) -> Iterable[list[Face]]:
    content = source.content
    if isinstance(content, tuple):
        return [[_from_visit(portrait) for portrait in content]]
    if not isinstance(content, Path | bytes):
        return face_tracks(content(progress), engine, settings)
    try:
        return [[face] for face in faces_in(read_photo(content), engine.detector)]
    except NotAPhotoError:
        if isinstance(content, Path):
            return tracks_in_clip(content, engine, settings, progress)
        with os.fdopen(os.memfd_create("clip"), "wb") as copy:  # bystanders' faces must not reach the disk
            copy.write(content)
            copy.flush()
            return tracks_in_clip(Path(f"/proc/self/fd/{copy.fileno()}"), engine, settings, progress)


def _from_visit(portrait: Pixels) -> Face:
    return Face(Box(0, 0, PORTRAIT_SIDE, PORTRAIT_SIDE), portrait, 1, None)


def _candidate(track: Sequence[Face], engine: Engine) -> Candidate:
    # The very best views are mostly of one moment, so some lesser ones are tried too.
    tried = sorted(track, key=lambda face: -face.quality)[:: math.ceil(len(track) / _TRIED_VIEWS)]
    features = np.stack([features_of(face.portrait, engine) for face in tried])
    legible = np.linalg.norm(features, axis=1) > (engine.calibration.faint if engine.calibration else 0)
    kept = np.flatnonzero(legible)[_varied(features[legible])] if legible.any() else [0]
    best = tried[kept[0]]
    flaw = best.flaw or (None if legible.any() else "doubtful")
    return Candidate(best.box, [as_png(tried[i].portrait) for i in kept], features[kept], len(track), flaw)


def _varied(features: Floats) -> list[int]:
    """The first typical view, then each time the one that is least like any taken so far."""
    units = unit(features)
    cosines = units @ units.T
    typicality = np.median(cosines, axis=1)
    usual = np.median(typicality)
    typical = np.flatnonzero(typicality >= min(usual, _ODD_VIEW * usual))
    kept = [int(typical[0])]
    while len(kept) < KEPT_VIEWS:
        likeness = cosines[typical][:, kept].max(axis=1)
        if likeness.min() > _SAME_VIEW:
            break
        kept.append(int(typical[likeness.argmin()]))
    return sorted(set(kept))
