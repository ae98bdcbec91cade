import shutil
from itertools import chain

import pytest

from tests.commands import Visaged
from tests.servers import Mediamtx
from visaged.demo.sample import empty_room, film, walk
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import FileInput
from visaged.gallery.store import Gallery
from visaged.settings.root import Settings

SMALL = (384, 216)


@pytest.fixture(scope="session")
def clips(tmp_path_factory, faces):
    """Clips of the first person, by name. Each is filmed when it is first asked for."""
    folder, pictures = tmp_path_factory.mktemp("clips"), faces[0][4:]

    def passing(size=SMALL):
        return chain(walk(pictures, 1.4, size), empty_room(1.6, size))

    def lingering():
        there = list(walk(pictures, 1, SMALL))
        return there + there[::-1]

    makers = {
        "passing": lambda path: film(path, passing()),
        "lingering": lambda path: film(path, lingering()),
        "large": lambda path: film(path, passing((768, 432))),
        "tiny": lambda path: film(path, passing((192, 108))),
        "sparse": lambda path: film(path, passing(), keyframe_seconds=3),
        "hevc": lambda path: film(path, passing(), codec="libx265"),
    }
    return lambda name: path if (path := folder / f"{name}.mp4").exists() else makers[name](path)


@pytest.fixture(scope="session")
def with_resident(tmp_path_factory, models, engine, faces):
    """Makes command lines, each with a gallery of its own in which the first person is "Subject A"."""
    template = tmp_path_factory.mktemp("template")
    with Gallery(template) as gallery:
        inputs = [FileInput(path.name, path) for path in faces[0][:4]]
        Enrolment(gallery, engine, Settings(data_dir=template)).enrol("Subject A", inputs)
    return lambda: Visaged(shutil.copytree(template, tmp_path_factory.mktemp("service") / "data"), models)


@pytest.fixture(scope="session")
def server(tmp_path_factory, clips):
    """An RTSP server for the tests that leave it unharmed."""
    paths = {name: clips(name) for name in ("passing", "lingering")}
    with Mediamtx(tmp_path_factory.mktemp("rtsp"), paths) as server:
        yield server
