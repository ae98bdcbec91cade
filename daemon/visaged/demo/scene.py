"""The demo's gallery, and a clip of its people among strangers."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

from visaged.demo.sample import empty_room, film, sample_faces, walk
from visaged.engine import Engine
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import FileInput
from visaged.gallery.store import Gallery
from visaged.plugins import Progress
from visaged.settings.root import Settings

_ENROLLED = (True, False, True, True, False)  # for each visitor in turn
_PHOTOS_ENROLLED = 4  # the clip shows only the others


class DemoScene(NamedTuple):
    clip: Path
    enrolled: list[str]
    visitors: int


def prepare_scene(settings: Settings, engine: Engine, progress: Progress) -> DemoScene:
    visitors = [(f"Subject {subject[1:]}", photos) for subject, photos in sample_faces().items()]
    visitors = visitors[: len(_ENROLLED)]
    known = [
        (name, [FileInput(path.name, path) for path in photos[:_PHOTOS_ENROLLED]])
        for (name, photos), enrolled in zip(visitors, _ENROLLED, strict=True)
        if enrolled
    ]
    with Gallery(settings.data_dir) as gallery:
        list(Enrolment(gallery, engine, settings, progress).enrol_each(known))
        names = [person.name for person in gallery.people()]
    visits = (chain(empty_room(1), walk(photos[_PHOTOS_ENROLLED:])) for _, photos in visitors)
    return DemoScene(
        film(settings.data_dir / "demo.mp4", chain(*visits, empty_room(1))), names, len(visitors)
    )
