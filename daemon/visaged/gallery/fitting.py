"""From the stored portraits to the index that cameras match against."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from visaged.detection.photo_faces import realigned
from visaged.engine import Engine
from visaged.errors import NotFoundError
from visaged.gallery.records import FeatureRow
from visaged.gallery.store import Gallery
from visaged.parallel import on_all_cores
from visaged.plugins import Detector, Progress, no_progress
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.records import Floats, Pixels, crop_of
from visaged.settings.root import Settings

_SAVED_AT_ONCE = 200  # pictures; an interrupted change of engine goes on where it stopped


def load_gallery_index(
    gallery: Gallery, engine: Engine, settings: Settings, progress: Progress = no_progress
) -> GalleryIndex:
    version = gallery.version()  # read first: a change made meanwhile must make the index count as stale
    enrolled = load_enrolled(gallery, engine, progress, learned=True)
    index = GalleryIndex.fit(enrolled, engine.calibration, settings.recognition.false_name_rate, version)
    return replace(index, ended=frozenset(person.id for person in index.people if person.has_ended()))


def load_enrolled(
    gallery: Gallery, engine: Engine, progress: Progress = no_progress, learned: bool = False
) -> list[Enrolled]:
    def describe(portrait: Pixels) -> bytes:
        return features_of(portrait, engine).tobytes()

    rows = derived(gallery, feature_space(engine), engine.detector, describe, progress, learned)
    return [_enrolled(list(own)) for _, own in groupby(rows, lambda row: row.person.id)]


def derived(
    gallery: Gallery,
    space: str,
    detector: Detector,
    describe: Callable[[Pixels], bytes],
    progress: Progress = no_progress,
    learned: bool = False,
) -> list[FeatureRow]:
    """What `describe` makes of every portrait, cached in the gallery under the name `space`.

    The `learned` portraits are left out unless they are asked for.
    """

    def derive(picture_id: int) -> tuple[int, bytes]:
        try:
            return picture_id, describe(aligned_portrait(gallery, picture_id, detector))
        except NotFoundError:
            return picture_id, b""  # erased meanwhile, so it will not be kept

    while True:
        missing = gallery.underived(space, learned)
        for start in range(0, len(missing), _SAVED_AT_ONCE):
            vectors = list(on_all_cores(derive, missing[start : start + _SAVED_AT_ONCE]))
            gallery.keep_features(space, vectors)
            progress("Preparing the gallery", start + len(vectors), len(missing))
        rows = gallery.features(space, learned)
        if all(row.vector is not None for row in rows):  # or else a picture came meanwhile
            return rows


def feature_space(engine: Engine) -> str:
    """Features are comparable only if the same detector aligned them and the same extractor read them."""
    return f"{engine.detector.name}/{engine.extractor.name}"


def features_of(portrait: Pixels, engine: Engine) -> Floats:
    return np.asarray(engine.extractor.extract(crop_of(portrait)), np.float32)


def aligned_portrait(gallery: Gallery, picture_id: int, detector: Detector) -> Pixels:
    """A stored portrait as this detector would have aligned it."""
    portrait, aligned_by = gallery.portrait(picture_id), gallery.picture(picture_id).detector
    return portrait if aligned_by == detector.name else realigned(portrait, detector)


def vectors_of(rows: Sequence[FeatureRow]) -> Floats:
    """Of one row or more, as (rows, features)."""
    return np.frombuffer(b"".join(row.vector or b"" for row in rows), np.float32).reshape(len(rows), -1)


def _enrolled(rows: list[FeatureRow]) -> Enrolled:
    disowned, learned = [row for row in rows if row.impostor], [row for row in rows if row.learned]
    return Enrolled(
        rows[0].person,
        vectors_of([row for row in rows if not (row.impostor or row.learned)]),
        vectors_of(disowned) if disowned else None,
        vectors_of(learned) if learned else None,
    )
