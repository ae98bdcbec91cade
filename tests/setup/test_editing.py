"""Cameras and sinks, added to a running daemon through its API."""

import base64
import json
from pathlib import Path

import pytest
from standardwebhooks import Webhook

from tests.commands import Visaged
from tests.daemon import Daemon
from tests.events.receivers import Receiver
from tests.servers import free_port, wait_for
from tests.web.support import Console
from visaged.setup.store import SetupStore

SECRET = f"whsec_{base64.b64encode(b's3cret' * 4).decode()}"
BROKEN = {
    "cameras": {"old": {"url": "/srv/own/gone.mp4"}},
    "sinks": {"bad": {"type": "webhook", "url": "http://127.0.0.1:1/", "secret": "whsec_"}},
}


@pytest.fixture(scope="module")
def console(tmp_path_factory, models):
    """It starts with a stored camera that is not allowed, and a stored sink that cannot be built."""
    visaged = Visaged(tmp_path_factory.mktemp("editing") / "data", models)
    SetupStore(visaged.data_dir).write(BROKEN)
    with Daemon(visaged, bodies=False, liveness=False) as daemon, Console(daemon) as console:
        yield console
    assert "there is no camera" in daemon.log
    for unwanted in (console.token, "s3cret", "Traceback"):
        assert unwanted not in daemon.log


def listed(console, kind):
    response = console.get("/api/setup")
    assert "s3cret" not in response.text and SECRET not in response.text
    return {entry["id"]: entry for entry in response.json()[kind]}


def refusal(console, method, path, **body):
    response = console.request(method, f"/api/setup/{path}", json=body)
    assert response.status_code == 422, response.text
    return response.json()["error"]


def refusing_camera():
    return {"url": f"rtsp://viewer:s3cret@127.0.0.1:{free_port()}/main?key=s3cret"}


def test_a_camera_is_tested_added_changed_and_removed(console, server):
    daemon, settings = console.daemon, {"url": server.url("lingering")}
    written = daemon.config.read_bytes()
    report = console.json("POST", "/api/setup/cameras/test", json={"settings": settings, "seconds": 1})
    assert report["ok"] and "h264 384x216" in report["summary"] and report["picture"]
    report = console.json("POST", "/api/setup/cameras/test", json={"settings": refusing_camera()})
    assert not report["ok"] and "connection refused" in report["summary"] and "s3cret" not in str(report)
    assert "numpy" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()

    console.json("POST", "/api/setup/cameras", json={"id": "door", "settings": settings})
    up = daemon.wait("camera_up", camera="door")
    console.json("PUT", "/api/cameras/door/regions", json={"masks": [[[0, 0], [1, 0], [1, 1]]]})
    assert "already" in refusal(console, "POST", "cameras", id="Door", settings=settings)
    assert "rotate" in refusal(console, "PATCH", "cameras/door", settings={"rotate": 999})
    console.json("PATCH", "/api/setup/cameras/door", json={"settings": refusing_camera() | {"rotate": 90}})
    daemon.wait("camera_down", camera="door", after=up["seq"])
    assert listed(console, "cameras")["door"]["settings"] == {"rotate": 90}

    console.json("DELETE", "/api/setup/cameras/door")
    assert console.json("GET", "/api/cameras") == []
    assert "door" not in (daemon.visaged.data_dir / "regions.json").read_text()
    assert console.delete("/api/setup/cameras/door").status_code == 404
    assert daemon.config.read_bytes() == written


def test_a_sink_keeps_its_secret_and_a_new_one_gets_no_backlog(console):
    def fail_a_camera(name):
        console.json("POST", "/api/setup/cameras", json={"id": name, "settings": refusing_camera()})
        console.daemon.wait("camera_down", camera=name)

    with Receiver() as receiver:
        hook = {"id": "hook", "settings": receiver.sink(secret=SECRET, types=["camera_down"])}
        console.json("POST", "/api/setup/sinks", json=hook)
        console.json("PATCH", "/api/setup/sinks/hook", json={"settings": {"timeout": 60}})
        assert listed(console, "sinks")["hook"]["secrets"] == ["secret", "url"]
        console.json("POST", "/api/setup/sinks/test", json={"id": "hook"})
        ((headers, body),) = receiver.attempts
        Webhook(SECRET).verify(body, dict(headers))

        elsewhere = {"url": f"{receiver.url}&other"}
        assert "new address" in refusal(console, "POST", "sinks/test", id="hook", settings=elsewhere)
        assert len(receiver.attempts) == 1
        receiver.status = lambda _: 500
        assert "500" in refusal(console, "POST", "sinks/test", id="hook")
        receiver.status = lambda _: 204

        console.json("DELETE", "/api/setup/sinks/hook")
        fail_a_camera("missed")
        console.json("POST", "/api/setup/sinks", json=hook)
        fail_a_camera("heard")
        wait_for(lambda: len(receiver.events) > 1)
        assert receiver.events[1]["camera"] == "heard"
        for path in ("sinks/hook", "cameras/missed", "cameras/heard"):
            console.json("DELETE", f"/api/setup/{path}")


def test_the_file_wins_an_id_and_nothing_stored_is_lost(console):
    daemon, camera = console.daemon, refusing_camera()
    for name in ("gate", "yard"):
        console.json("POST", "/api/setup/cameras", json={"id": name, "settings": camera})
    daemon.reload(cameras=[camera | {"id": name} for name in ("gate", "hall")])
    assert console.json("GET", "/api/status")["cameras"] == ["gate", "hall", "yard"]
    cameras = listed(console, "cameras")
    assert "settings file has" in cameras["gate"]["problem"] and not cameras["hall"]["editable"]
    assert "not set up in the console" in refusal(console, "PATCH", "cameras/hall", settings={"rotate": 90})

    daemon.config.write_text("half edited [")
    console.json("DELETE", "/api/setup/cameras/yard")
    daemon.reload(cameras=[])
    assert console.json("GET", "/api/status")["cameras"] == ["gate"]
    console.json("DELETE", "/api/setup/cameras/gate")

    file = daemon.visaged.data_dir / "setup.json"
    assert json.loads(file.read_text()) == BROKEN and file.stat().st_mode & 0o777 == 0o600
    assert (
        "setup.paths" in cameras["old"]["problem"] and "base64" in listed(console, "sinks")["bad"]["problem"]
    )


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("../x", {}, "id:"),
        ("new", {"rotat": 1}, "did you mean rotate"),
        ("new", {"password": "x" * 40_000}, "32 kB"),
        ("new", {"password_env": "HOME"}, "setup.variables"),
        ("new", {"url": None}, "url: Field required"),
    ],
)
def test_a_wrong_camera_is_refused(console, name, settings, cause):
    assert cause in refusal(console, "POST", "cameras", id=name, settings=refusing_camera() | settings)
