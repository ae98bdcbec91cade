"""Stores what a sure visit adds to the gallery, for the daemon and `scan --learn` alike."""

import numpy as np

from visaged.engine import Engine
from visaged.gallery.fitting import feature_space, vectors_of
from visaged.gallery.photos import as_png
from visaged.gallery.records import LessonOrigin, NewPicture
from visaged.gallery.store import Gallery
from visaged.gallery.view_choice import choose_views
from visaged.visits.visit import Lesson


def learn(
    gallery: Gallery, engine: Engine, lesson: Lesson, origin: LessonOrigin, source: str = "visit"
) -> int:
    """Returns how many views it kept."""
    space = feature_space(engine)
    own = [row for row in gallery.features_of(lesson.person, space) if not row.impostor]
    enrolled, learned = [row for row in own if not row.learned], [row for row in own if row.learned]
    if not enrolled:  # they were forgotten meanwhile
        return 0
    offered = np.asarray(lesson.features, np.float32)
    held = vectors_of(enrolled + learned)
    cameras = [row.camera or "" for row in learned]
    keep, drop = choose_views(offered, origin.camera, held[: len(enrolled)], held[len(enrolled) :], cameras)
    pictures = [
        NewPicture(
            as_png(lesson.faces[row].portrait),
            engine.detector.name,
            source,
            space=space,
            vector=offered[row].tobytes(),
        )
        for row in keep
    ]
    replaced = [learned[row].picture for row in drop]
    return gallery.add_learned(lesson.person, pictures, origin, replaced) if pictures else 0
