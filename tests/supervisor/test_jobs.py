"""Jobs end when their client goes or their time is up. The supervisor runs here, with a real job runner."""

import os
import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path

import httpx
import msgpack
import pytest
import zmq

from tests.servers import PATIENCE, wait_for
from visaged.client.requests import connected
from visaged.demo.sample import film, walk
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import FileInput
from visaged.errors import InputError
from visaged.jobs import actions
from visaged.processes.questions import BusyError
from visaged.settings.root import Settings
from visaged.supervisor import job_client
from visaged.supervisor.job_client import chained
from visaged.supervisor.supervisor import Supervisor
from visaged.web.app import console_app
from visaged.web.backend import Backend
from visaged.web.server import listening


def endless(started, context):
    started.touch()
    while True:
        context.progress("Working", 0, 0)
        time.sleep(0.01)


def endless_upload(started, *arguments):
    endless(started, arguments[-1])


def deaf(started, _):
    started.touch()
    time.sleep(3600)


def pid(_):
    return os.getpid()


def enrol_forever(started, clip, context):
    def progress(*advance):
        started.touch()
        context.progress(*advance)

    for number in cycle(range(9)):
        enrolment = Enrolment(context.gallery, context.engine, context.settings, progress)
        enrolment.enrol(f"person {number}", [FileInput("clip", clip)], face=9)


@pytest.fixture(scope="module")
def supervisor(tmp_path_factory, models):
    settings = Settings(data_dir=tmp_path_factory.mktemp("jobs"), models=models)
    with (
        pytest.MonkeyPatch.context() as patch,
        Supervisor(settings) as supervisor,
        ThreadPoolExecutor(1) as pool,
    ):
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), os.pathsep)  # for this file's jobs
        assert supervisor.start()
        running = pool.submit(supervisor.run)
        try:
            yield supervisor
        finally:
            supervisor.stop()
        running.result()


@pytest.fixture
def submit(supervisor):
    wait_for(lambda: not supervisor.faults())
    return supervisor.job_client.submit


@pytest.fixture
def started(tmp_path):
    return tmp_path / "started"


@pytest.fixture(scope="module")
def http(supervisor):
    backend = Backend(supervisor)
    headers = {"Authorization": f"Bearer {backend.token.read()}"}
    with (
        listening(console_app(backend), "127.0.0.1:0") as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False) as client,
    ):
        yield client


def test_a_cancelled_enrolment_frees_its_lane(submit, started, faces, tmp_path):
    before = submit(pid).result(PATIENCE)
    clip = film(tmp_path / "walk.mp4", walk(faces[0][:2])).read_bytes()
    job = submit(partial(enrol_forever, started, clip))
    wait_for(started.exists)
    assert job.cancel()
    assert submit(pid).result(PATIENCE) == before


def test_a_job_that_is_cancelled_while_it_waits_never_starts(submit, started, tmp_path):
    first, second = (submit(partial(endless, path)) for path in (tmp_path / "first", started))
    assert second.cancel() and first.cancel()
    submit(pid).result(PATIENCE)
    assert not started.exists()


@pytest.mark.parametrize(("lane", "error"), [("uploads", InputError), ("checks", BusyError)])
def test_a_job_ends_at_its_deadline(submit, started, monkeypatch, lane, error):
    monkeypatch.setitem(job_client.DEADLINES, lane, 0.1)
    with pytest.raises(error, match=r"0\.1 s"):
        submit(partial(endless, started), lane).result(PATIENCE)


@pytest.mark.parametrize("cancelled", [True, False])
def test_a_job_that_does_not_stop_is_a_fault_until_its_process_is_replaced(
    supervisor, submit, started, monkeypatch, cancelled
):
    before = submit(pid).result(PATIENCE)
    monkeypatch.setattr(job_client, "FAULT_AFTER", 0)
    monkeypatch.setitem(job_client.DEADLINES, "uploads", 3600 if cancelled else 0.1)
    job = submit(partial(deaf, started))
    wait_for(started.exists)
    if cancelled:
        job.cancel()
    assert wait_for(supervisor.job_client.faults) == [
        "one of the uploads does not stop, so process side will be replaced"
    ]
    monkeypatch.setattr(job_client, "REPLACE_AFTER", 0)
    wait_for(lambda: not supervisor.job_client.faults() and not supervisor.faults())
    monkeypatch.undo()
    assert submit(pid).result(PATIENCE) != before
    assert job.cancelled() if cancelled else "stuck in one of the uploads" in str(job.exception())


@pytest.mark.parametrize(
    ("path", "field", "job", "lane"),
    [("/api/people", "files", "enrol_files", "uploads"), ("/api/check", "image", "check", "checks")],
)
def test_a_client_that_hangs_up_ends_its_job(http, submit, started, monkeypatch, path, field, job, lane):
    monkeypatch.setattr(actions, job, partial(endless_upload, started))
    monkeypatch.setitem(job_client.DEADLINES, lane, 3600)
    before = submit(pid, lane).result(PATIENCE)
    request = http.build_request(
        "POST", path, data={"name": "A"} if job != "check" else {}, files={field: b"x"}
    )
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection(("127.0.0.1", http.base_url.port)) as client:
        client.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + request.read())
        wait_for(started.exists)
    assert submit(pid, lane).result(PATIENCE) == before


def test_a_busy_check_is_worth_asking_again_over_zeromq_and_http(supervisor, http, submit, started):
    submit(pid, "checks").result(PATIENCE)
    jobs = [submit(partial(endless, started), "checks") for _ in range(job_client.MAX_WAITING_JOBS)]
    with connected(zmq.REQ, supervisor.publisher.endpoints["requests"], None) as client:
        client.rcvtimeo = 1000 * int(PATIENCE)
        client.send(msgpack.packb({"op": "check", "image": b"x"}))
        reply = msgpack.unpackb(client.recv())
    response = http.post("/api/check", files={"image": b"x"})
    assert all(job.cancel() for job in jobs)
    assert reply == {"code": "busy", "error": "16 checks are waiting already"}
    assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
    assert response.json() == {"error": reply["error"]}


@pytest.mark.parametrize("early", [True, False])
def test_cancelling_a_chain_cancels_its_second_step(early):
    first, second = Future(), Future()
    both = chained(first, lambda _: second)
    assert not early or both.cancel()
    first.set_result(None)
    assert both.cancel() and second.cancelled()
