"""A real worker, in this process, with a detector that is too slow for its cameras."""

import gc
import threading
import time
import weakref
from dataclasses import replace
from queue import SimpleQueue
from types import SimpleNamespace

import pytest

from tests.servers import wait_for
from visaged.capture import reader
from visaged.capture.stream import FROZEN
from visaged.capture.timeline import Delay
from visaged.processes.assigned import AssignedCamera
from visaged.processes.messages import Assignment, ConnectionChange, Heartbeat, Stop
from visaged.recognition.gallery_index import GalleryIndex
from visaged.settings.root import Settings
from visaged.supervisor.health import Health
from visaged.worker import camera_session, worker
from visaged.worker.pacing import SHED_LAG, SLOWEST, Pacer


class Hindered:
    def __init__(self, detector):
        self.name, self.smallest_face, self._detector = detector.name, detector.smallest_face, detector
        self.delay, self.failures = 0, []

    def detect(self, image):
        time.sleep(self.delay)
        if self.failures:
            raise self.failures.pop()
        return self._detector.detect(image)


@pytest.fixture
def running(engine, server):
    detector, health, inbox, failures = Hindered(engine.detector), Health(), SimpleQueue(), []
    engine = replace(engine, detector=detector)

    def send(message):
        if isinstance(message, Heartbeat):
            health.beat(message)
        elif isinstance(message, ConnectionChange) and message.failure:
            failures.append(message)

    settings = Settings(cameras=[{"url": server.url("lingering")}] * 3)
    health.keep(camera.id for camera in settings.cameras)
    cameras = tuple(AssignedCamera(**dict(camera)) for camera in settings.cameras)
    inbox.put(GalleryIndex.fit([], engine.calibration, 0.003))
    inbox.put(Assignment(settings.recognition, cameras, clips=False))
    loop = threading.Thread(target=worker.Worker(SimpleNamespace(send=send), inbox, engine).run)
    loop.start()
    try:
        wait_for(lambda: all(camera.counts["analysed"] for camera in health.cameras()))
        yield SimpleNamespace(detector=detector, cameras=health.cameras, failures=failures)
    finally:
        detector.delay = 0
        inbox.put(Stop())
        loop.join()


def test_overload_slows_every_camera_then_sheds_and_leaves_no_delay_behind(running):
    running.detector.delay = 0.15
    wait_for(lambda: all(camera.pace > 1.4 for camera in running.cameras()), "a lower rate")
    running.detector.delay = 1
    wait_for(lambda: all(camera.counts["shed_packets"] for camera in running.cameras()), "shedding")
    running.detector.delay = 0
    analysed = [camera.counts["analysed"] for camera in running.cameras()]
    wait_for(
        lambda: all(
            each.counts["analysed"] > n + 2 for each, n in zip(running.cameras(), analysed, strict=True)
        )
    )
    wait_for(lambda: all(each.lag < 0.5 and each.pace < SLOWEST for each in running.cameras()), "recovery")
    assert not running.failures


def test_a_fault_in_one_cameras_analysis_spares_the_others(running):
    running.detector.failures.append(ZeroDivisionError())
    (failure,) = wait_for(lambda: running.failures)
    assert "ZeroDivisionError" in failure.failure
    before = {camera.id: camera.counts["analysed"] for camera in running.cameras()}
    wait_for(lambda: all(camera.counts["analysed"] > before[camera.id] + 3 for camera in running.cameras()))
    assert running.failures == [failure]


def test_the_pipelines_of_lost_connections_do_not_pile_up(engine, clips, monkeypatch):
    made, inbox = [], SimpleQueue()

    class Watched(camera_session.Pipeline):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            made.append(weakref.ref(self))

    monkeypatch.setattr(camera_session, "Pipeline", Watched)
    monkeypatch.setattr(worker, "_COLLECT_EVERY", 1)
    inbox.put(GalleryIndex.fit([], engine.calibration, 0.003))
    loop = threading.Thread(target=worker.Worker(SimpleNamespace(send=id), inbox, engine).run)
    gc.disable()
    loop.start()
    try:
        for name in ("one", "two"):
            camera, before = AssignedCamera(id=name, url=str(clips("lingering"))), len(made)
            inbox.put(Assignment(Settings().recognition, (camera,), clips=False))
            wait_for(lambda before=before: len(made) > before)
        wait_for(lambda: made[0]() is None, "the first pipeline to be freed")
    finally:
        gc.enable()
        inbox.put(Stop())
        loop.join()


@pytest.mark.parametrize("load", [0.5, 1.5, 3])
def test_the_pace_settles_where_the_work_fits(load):
    """A queue with 100 packets a second, whose work is `load` times the time there is at full pace."""
    pacer, free_at, lags, paces = Pacer(0), 0, [], []
    for arrival in (n / 100 for n in range(6000)):
        now = max(arrival, free_at)
        pacer.observe(now - arrival, now)
        free_at = now + load / pacer.pace / 100
        lags.append(now - arrival)
        paces.append(pacer.pace)
    assert max(lags) < SHED_LAG
    assert max(lags[3000:]) < 0.5
    assert sum(paces[3000:]) / 3000 == pytest.approx(max(1, load), rel=0.3)


def test_a_reader_whose_packets_are_not_taken_holds_only_so_many(clips, monkeypatch):
    monkeypatch.setattr(reader, "MAX_WAITING_BYTES", 20_000)
    (camera,) = Settings(cameras=[{"url": str(clips("lingering"))}]).cameras
    delivered = []
    reader.Reader(camera, False, delivered.append)
    wait_for(lambda: delivered and isinstance(delivered[-1], reader.Failure))
    delivered[-1].reader.stop()
    assert delivered.pop().reason == reader.RECORDING_ENDED
    assert 0 < len(delivered) <= 10


def test_a_source_that_blocks_with_no_timeout_is_reported_down(running, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(reader, "_LONGEST_WAIT", 0.5)
    monkeypatch.setattr(Delay, "of", lambda *_: released.wait() and 0)  # each reader calls it for each packet
    wait_for(lambda: len(running.failures) >= 3)
    released.set()
    assert {(each.camera, each.failure) for each in running.failures} == {
        (f"cam{n}", FROZEN) for n in (1, 2, 3)
    }
