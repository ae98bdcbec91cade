"""Who is to be seen in a source. Knows nothing of the gallery, so many sources can be read at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from visaged.detection.photo_faces import faces_in
from visaged.engine import Engine
from visaged.enrolment.clips import sampled_faces, tracks_in_clip
from visaged.enrolment.inputs import Source
from visaged.enrolment.likeness import plainly_differ
from visaged.enrolment.portraits import usable_faces
from visaged.enrolment.turns import Describe, Track, is_someone, meet, one_person_each
from visaged.gallery.fitting import features_of
from visaged.gallery.photos import NotAPhotoError, as_png, read_photo
from visaged.pipeline.recording import face_tracks
from visaged.plugins import Progress, no_progress
from visaged.recognition.vectors import unit
from visaged.records import Box, Face, Flaw, Floats
from visaged.settings.recognition import RecognitionSettings

KEPT_VIEWS = 8  # of one person in one clip
_TRIED_VIEWS = 16
_SAME_VIEW = 0.98  # the cosine above which a view adds nothing
_ODD_VIEW = 0.6  # a view this much less like the others than is usual shows a hand, or someone else


@dataclass(frozen=True, eq=False)
class Candidate:
    """One person in one source."""

    box: Box  # of their best view
    pngs: list[bytes]  # portraits, best first
    features: Floats  # (portraits, D)
    views: int  # how often they were seen: 1 in a photo
    flaw: Flaw | None
    takes_turns: bool = False  # they were clearly seen in the place of someone who was seen for longer


def candidates_in(
    source: Source, engine: Engine, settings: RecognitionSettings, progress: Progress = no_progress
) -> list[Candidate]:
    """From left to right."""
    features = cache(lambda face: features_of(face.portrait, engine))

    def describe(faces: Sequence[Face]) -> Floats:
        return np.stack([features(face) for face in faces])

    calibration = engine.calibration
    people: list[tuple[Track, Candidate]] = []
    for track in sorted(_tracks_in(source, engine, settings, describe, progress), key=len, reverse=True):
        candidate = _candidate(track, describe, engine)
        before = [person for longer, person in people if meet(longer, track)]
        if before and calibration:
            # The tracker starts a new track when in doubt: in the same place, and with much the same face.
            # Only the longest piece is kept, so that a mistake here cannot mix two people's faces.
            if not all(plainly_differ(each.features, candidate.features, calibration) for each in before):
                continue
            candidate = replace(candidate, takes_turns=is_someone(describe(track), calibration))
        people.append((track, candidate))
    return sorted((candidate for _, candidate in people), key=lambda each: each.box.x)


def _tracks_in(
    source: Source, engine: Engine, settings: RecognitionSettings, describe: Describe, progress: Progress
) -> list[Track]:
    content = source.content
    if isinstance(content, tuple):
        return [usable_faces(content, engine.detector)] if content else []
    if not isinstance(content, Path | bytes):
        tracks = face_tracks(content(progress), engine, settings)
        return one_person_each(tracks, (), describe, engine.calibration)  # a camera cannot be read twice
    try:
        return [[face] for face in faces_in(read_photo(content), engine.detector)]
    except NotAPhotoError:
        tracks = tracks_in_clip(content, engine, settings, progress)
        return one_person_each(tracks, sampled_faces(content, engine, progress), describe, engine.calibration)


def _candidate(track: Track, describe: Describe, engine: Engine) -> Candidate:
    # The very best views are mostly of one moment, so some lesser ones are tried too.
    tried = sorted(track, key=lambda face: -face.quality)[:: math.ceil(len(track) / _TRIED_VIEWS)]
    features = describe(tried)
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
