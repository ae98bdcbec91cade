"""The demo's gallery, and a clip of its people among strangers."""

from itertools import chain
from pathlib import Path

from visaged.demo.sample import empty_room, film, sample_faces, walk
from visaged.engine import Engine
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import FileInput
from visaged.gallery.store import Gallery
from visaged.plugins import Progress
from visaged.settings.root import Settings

_ENROLLED = (True, False, True, True, False)  # for each visitor in turn
_PHOTOS_ENROLLED = 4  # the clip shows only the others


class DemoScene:
    def __init__(self) -> None:
        subjects = list(sample_faces().items())[: len(_ENROLLED)]
        self.visitors = {f"Subject {subject[1:]}": photos for subject, photos in subjects}

    def film(self, path: Path) -> Path:
        visits = (chain(walk(photos[_PHOTOS_ENROLLED:]), empty_room(1)) for photos in self.visitors.values())
        return film(path, chain(*visits, empty_room(1)))

    def enrol(self, settings: Settings, engine: Engine, progress: Progress) -> list[str]:
        """Returns the names in the gallery."""
        known = [
            (name, [FileInput(path.name, path) for path in photos[:_PHOTOS_ENROLLED]])
            for (name, photos), enrolled in zip(self.visitors.items(), _ENROLLED, strict=True)
            if enrolled
        ]
        with Gallery(settings.data_dir) as gallery:
            list(Enrolment(gallery, engine, settings, progress).enrol_each(known))
            return [person.name for person in gallery.people()]
