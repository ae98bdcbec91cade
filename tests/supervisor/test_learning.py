"""Lessons on their way from a camera to the gallery, and from there back to the cameras."""

from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.daemon import Daemon
from tests.servers import wait_for
from visaged.jobs import actions
from visaged.processes.messages import OfferedLesson
from visaged.recognition.gallery_index import GalleryIndex
from visaged.settings.camera import CameraSettings
from visaged.settings.recognition import RecognitionSettings
from visaged.settings.root import Settings
from visaged.supervisor import job_client
from visaged.supervisor.job_client import MAX_WAITING_JOBS, JobClient
from visaged.visits.visit import Report
from visaged.worker.camera_session import CameraSession


@pytest.fixture
def client():
    return JobClient(Settings(), lambda *_: None, lambda: None)


def test_learning_waits_in_a_large_gallery_and_an_operators_change_does_not(client, monkeypatch):
    clock, jobs = SimpleNamespace(now=0), []
    monkeypatch.setattr(job_client, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def submit(job, lane):
        jobs.append(job)
        (done := Future()).set_result(None)
        return done

    def refits(at, version, last_learned, people=10_000):
        clock.now = at
        jobs.clear()
        for _ in range(2):  # one starts it, and the next collects it
            client.fresh_gallery_index(version, last_learned, people)
        return jobs.count(actions.refit)

    monkeypatch.setattr(client, "submit", submit)
    assert refits(0, 1, 0) == 1
    assert [second for second in range(1, 3601) if refits(second, 1, second)] == [1000, 2000, 3000]
    assert refits(3601, 2, 3600) == 1
    assert refits(9000, 2, 3600) == 0
    assert [refits(second, 2, second, people=5) for second in (9001, 9002)] == [1, 1]


def test_lessons_that_find_no_room_are_dropped_and_take_none_from_uploads(client, monkeypatch):
    asked = []
    monkeypatch.setattr(client.process, "ask", lambda request: asked.append(request.lane) or Future())
    for _ in range(100):
        client.learn(OfferedLesson("v1", "door", 1, b""))
    client.submit(print)
    assert asked == ["lessons"] * MAX_WAITING_JOBS + ["uploads"]


@pytest.mark.parametrize(("learn", "versions"), [(True, [7]), (False, [])])
def test_a_lesson_bears_the_version_with_which_its_visit_began(monkeypatch, learn, versions):
    monkeypatch.setattr(CameraSession, "_connect", lambda *_, **__: None)
    camera, index, sent = CameraSettings(id="door", url="a.mp4"), GalleryIndex.fit([], None, 0.01, 7), []
    session = CameraSession(camera, RecognitionSettings(learn=learn), False, None, index, None, sent.append)
    session._evidence = SimpleNamespace(collect=lambda _: [])
    session._report([Report({"type": "appeared", "visit": "v1"})])
    session.adopt(replace(index, version=8))
    session._report([Report({"type": "left", "visit": "v1"}, lesson="a lesson")])
    assert [each.version for each in sent if isinstance(each, OfferedLesson)] == versions


def test_the_daemon_learns_once_that_is_turned_on(visaged, gallery, enrol, faces, clips):
    enrol("Subject A", faces[0][1])
    cameras = [{"id": "door", "url": clips("passing"), "loop": True}]
    with Daemon(visaged, cameras=cameras, recognition={"visit_gap": 1, "learn": False}) as daemon:
        unlearned = daemon.wait("left", name="Subject A")
        version = gallery.version()
        daemon.reload(recognition={"visit_gap": 1})
        first, *_ = wait_for(gallery.learned, "a lesson")
        assert first.visit != unlearned["visit"]
        assert daemon.wait("left", visit=first.visit)["person"]["id"] == first.person
        assert (first.camera, gallery.version(), daemon.metric("gallery_current")) == ("door", version, 1)
        assert "numpy" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()
