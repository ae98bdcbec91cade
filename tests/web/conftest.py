from itertools import chain

import cv2
import numpy as np
import pytest

from tests.commands import Visaged
from tests.daemon import Daemon
from tests.servers import Mediamtx
from tests.web.browsing import launched_browser
from tests.web.support import Console
from visaged.demo.sample import empty_room, film, walk


@pytest.fixture(scope="session")
def visitor_clip(tmp_path_factory, faces):
    """One person comes twice, shown by other pictures the second time."""
    walks = (chain(empty_room(2), walk(pictures)) for pictures in (faces[0][:4], faces[0][4:]))
    return film(tmp_path_factory.mktemp("clips") / "visitor.mp4", chain(*walks))


@pytest.fixture(scope="session")
def group_photo(tmp_path_factory, faces):
    """People 2, 3 and 5, from left to right."""
    row = np.hstack([np.pad(cv2.imread(faces[n][0]), ((30, 30), (30, 30), (0, 0))) for n in (2, 3, 5)])
    path = tmp_path_factory.mktemp("photos") / "group.jpg"
    cv2.imwrite(path, cv2.resize(row, None, fx=2, fy=2))
    return path


@pytest.fixture(scope="module")
def running(tmp_path_factory, models, visitor_clip):
    folder = tmp_path_factory.mktemp("console")
    with Mediamtx(folder, {"door": visitor_clip}, logins={"viewer": "s3cretpw"}) as camera:
        cameras = [{"id": "door", "url": camera.url("door", "viewer:s3cretpw")}]
        settings = {"cameras": cameras, "recognition": {"visit_gap": 1}, "http": {"max_upload_mb": 3}}
        with Daemon(Visaged(folder / "data", models), **settings) as daemon, Console(daemon) as console:
            daemon.wait("camera_up")
            yield console
    assert "Traceback" not in daemon.log
    assert console.token not in daemon.log


@pytest.fixture
def console(running):
    """A daemon that watches the visitor over RTSP, with no one enrolled."""
    yield running
    for person in running.json("GET", "/api/people?limit=500")["people"]:
        running.json("DELETE", f"/api/people/{person['id']}")


@pytest.fixture(scope="module")
def browser():
    with launched_browser() as browser:
        yield browser
