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
_PICTURES_ENROLLED = 4  # the clip shows only the others


class Stage(NamedTuple):
    clip: Path
    enrolled: list[str]
    visitors: int


def set_stage(settings: Settings, engine: Engine, progress: Progress) -> Stage:
    cast = [(f"Subject {subject[1:]}", pictures) for subject, pictures in sample_faces().items()]
    cast = cast[: len(_ENROLLED)]
    known = [
        (name, [FileInput(path.name, path) for path in pictures[:_PICTURES_ENROLLED]])
        for (name, pictures), enrolled in zip(cast, _ENROLLED, strict=True)
        if enrolled
    ]
    with Gallery(settings.data_dir) as gallery:
        list(Enrolment(gallery, engine, settings, progress).enrol_each(known))
        names = [person.name for person in gallery.people()]
    scenes = (chain(empty_room(1), walk(pictures[_PICTURES_ENROLLED:])) for _, pictures in cast)
    return Stage(film(settings.data_dir / "demo.mp4", chain(*scenes, empty_room(1))), names, len(cast))
