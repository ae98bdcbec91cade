"""The people in one input. It does not use the gallery, so many inputs can be read at once."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from visaged.engine import Engine
from visaged.enrolment.clips import Describe, Views, is_clearly_seen, share_a_place
from visaged.enrolment.inputs import EnrolmentInput
from visaged.enrolment.likeness import plainly_differ
from visaged.enrolment.results import Status
from visaged.errors import InputError, SourceError
from visaged.gallery.fitting import features_of
from visaged.gallery.photos import NotAPhotoError, as_png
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
    """One person in one input."""

    box: Box  # of their best view
    pngs: list[bytes]  # portraits, best first
    features: Floats  # (portraits, D)
    views: int  # how often they were seen: 1 in a photo
    flaw: Flaw | None
    takes_turns: bool = False  # they were clearly seen in the place of someone who was seen for longer

    @property
    def prominence(self) -> float:
        return self.box.side * self.views


@dataclass(frozen=True, eq=False)
class Reading:
    """What one input holds: its candidates, or else the status and reason that stand for it."""

    given: EnrolmentInput
    digest: str = ""
    candidates: Sequence[Candidate] = ()
    skipped: tuple[Status, str] | None = None


def read_input(
    given: EnrolmentInput,
    known_digests: Collection[str],
    engine: Engine,
    settings: RecognitionSettings,
    progress: Progress,
) -> Reading:
    if given.is_litter:
        return Reading(given, skipped=("ignored", "a file manager's own file"))
    try:
        if (digest := given.digest()) and digest in known_digests:
            return Reading(given, skipped=("unchanged", "enrolled already"))
        if candidates := candidates_in(given, engine, settings, progress):
            return Reading(given, digest, candidates)
        return Reading(given, skipped=("failed", "no face was found that is clear enough"))
    except (InputError, SourceError, OSError) as error:
        if isinstance(error, NotAPhotoError) and not given.should_be_media:
            return Reading(given, skipped=("ignored", "neither a photo nor a clip"))
        return Reading(given, skipped=("failed", getattr(error, "strerror", None) or str(error)))


def candidates_in(
    given: EnrolmentInput, engine: Engine, settings: RecognitionSettings, progress: Progress = no_progress
) -> list[Candidate]:
    """From left to right."""
    features = cache(lambda face: features_of(face.portrait, engine))

    def describe(faces: Sequence[Face]) -> Floats:
        return np.stack([features(face) for face in faces])

    calibration = engine.calibration
    people: list[tuple[Views, Candidate]] = []
    for track in sorted(given.tracks(engine, settings, describe, progress), key=len, reverse=True):
        candidate = _candidate(track, describe, engine)
        before = [person for longer, person in people if share_a_place(longer, track)]
        if before and calibration:
            # The tracker starts a new track when in doubt, so a like face in the same place is one person.
            # Only the longest piece is kept, so that a mistake here cannot mix two people's faces.
            if not all(plainly_differ(each.features, candidate.features, calibration) for each in before):
                continue
            candidate = replace(candidate, takes_turns=is_clearly_seen(describe(track), calibration))
        people.append((track, candidate))
    return sorted((candidate for _, candidate in people), key=lambda each: each.box.x)


def _candidate(track: Views, describe: Describe, engine: Engine) -> Candidate:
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
