"""What the supervisor offers the console. It runs in this process, with real children."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.servers import PATIENCE, wait_for
from visaged.errors import InputError
from visaged.processes.questions import BusyError
from visaged.settings.camera import Regions
from visaged.settings.root import Settings
from visaged.supervisor.job_client import MAX_WAITING_JOBS
from visaged.supervisor.supervisor import Supervisor


def wait_until_there(path, context):
    wait_for(path.exists)
    return os.getpid(), [person.name for person in context.gallery.people()]


def refuse(context):
    raise InputError("not like that")


@pytest.fixture(scope="module")
def supervisor(with_resident, server, models):
    cameras = [{"url": server.url("lingering")}]
    settings = Settings(data_dir=with_resident().data_dir, models=models, cameras=cameras)
    with (
        pytest.MonkeyPatch.context() as patch,
        Supervisor(settings) as supervisor,
        ThreadPoolExecutor(1) as pool,
    ):
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), os.pathsep)  # for this file's jobs
        supervisor.heard = []
        supervisor.publisher.listen(supervisor.heard.append)
        assert supervisor.start()
        running = pool.submit(supervisor.run)
        try:
            wait_for(lambda: heard(supervisor, "identified"))
            yield supervisor
        finally:
            supervisor.stop()
        running.result()


def heard(supervisor, kind):
    return [event for event in supervisor.heard if event["type"] == kind]


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


def test_uploads_are_bounded_and_hold_up_neither_checks_nor_cameras(supervisor, faces, tmp_path):
    job = partial(wait_until_there, tmp_path / "go")
    uploads = [supervisor.job_client.submit(job) for _ in range(MAX_WAITING_JOBS)]
    with pytest.raises(BusyError, match="waiting already"):
        supervisor.job_client.submit(job)
    (face,) = supervisor.check({"image": faces[0][5].read_bytes()}).result(PATIENCE)
    assert face["person"]["name"] == "Subject A"
    assert supervisor.frame("cam1").result(PATIENCE)
    assert not any(upload.done() for upload in uploads)
    (tmp_path / "go").touch()
    assert uploads[-1].result(PATIENCE) == (supervisor.job_client.process.child.pid, ["Subject A"])
    with pytest.raises(InputError, match="not like that"):
        supervisor.job_client.submit(refuse).result(PATIENCE)


def test_pictures_of_the_camera_and_of_its_visit(supervisor):
    plain = decoded(supervisor.frame("cam1").result(PATIENCE))
    assert plain.shape == (216, 384, 3)
    assert np.ptp(plain, axis=2).max() < 20  # the scene is grey

    def coloured():
        marked = decoded(supervisor.frame("cam1", annotated=True, max_width=192).result(PATIENCE))
        return marked.shape == (108, 192, 3) and np.ptp(marked, axis=2).max() > 50

    wait_for(coloured, "a box around the face")
    assert decoded(supervisor.evidence.best(heard(supervisor, "identified")[0]["visit"])).shape == (
        160,
        160,
        3,
    )


def test_a_drawn_mask_takes_effect_on_the_same_connection(supervisor):
    def received():
        return supervisor.health.cameras()[0].counts["packets"]

    supervisor.set_regions("cam1", Regions(masks=[[(0, 0), (1, 0), (1, 1), (0, 1)]]))
    wait_for(lambda: heard(supervisor, "left"))
    visits, packets = len(heard(supervisor, "appeared")), received()
    wait_for(lambda: received() > packets + 45)
    assert len(heard(supervisor, "appeared")) == visits
    supervisor.set_regions("cam1", None)
    wait_for(lambda: len(heard(supervisor, "appeared")) > visits)
    assert not heard(supervisor, "camera_down")
