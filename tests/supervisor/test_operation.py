"""The daemon's processes, signals and surroundings."""

import os
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from tests.daemon import Daemon
from tests.servers import free_port, program, wait_for
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import FileInput
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.settings.root import Settings
from visaged.supervisor.forgetting import forget


class Systemd:
    """The far end of NOTIFY_SOCKET."""

    def __init__(self, path):
        self.path, self.heard = str(path), []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(self.path)
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        while True:
            self.heard.append((self._socket.recv(4096).decode(), time.time()))

    def fed_since(self, moment):
        return [at for state, at in self.heard if state == "WATCHDOG=1" and at > moment]


@pytest.fixture(scope="module")
def systemd(tmp_path_factory):
    return Systemd(tmp_path_factory.mktemp("systemd") / "notify")


@pytest.fixture(scope="module")
def shared(with_resident, server, systemd):
    """Two cameras, each on a worker of its own, with a visit that never ends."""
    cameras = [{"id": name, "url": server.url("lingering")} for name in ("door", "yard")]
    metrics = f"127.0.0.1:{free_port()}"
    settings = {
        "cameras": cameras,
        "service": {"workers": 2, "hang_timeout": 4},
        "http": {"metrics": metrics},
    }
    with Daemon(with_resident(), env={"NOTIFY_SOCKET": systemd.path}, **settings) as daemon:
        yield daemon


@pytest.fixture
def daemon(shared):
    wait_for(lambda: all(open_visit(shared, camera) for camera in ("door", "yard")), "a visit on each camera")
    wait_for(lambda: shared.get("/healthz").status_code == 200)
    return shared


def open_visit(daemon, camera):
    named = daemon.find("identified", camera=camera)
    return named and not daemon.find("left", visit=named[-1]["visit"]) and named[-1]["visit"]


@pytest.mark.parametrize(("blow", "reason"), [(signal.SIGKILL, "was killed"), (signal.SIGSTOP, "hung")])
def test_a_worker_that_dies_or_hangs_is_replaced(daemon, systemd, blow, reason):
    visits = {camera: open_visit(daemon, camera) for camera in ("door", "yard")}
    mark, restarts = daemon.latest, daemon.metric("process_restarts_total")
    os.kill(daemon.children("worker")[0], blow)

    down = daemon.wait("camera_down", after=mark)
    assert reason in down["reason"]
    left = daemon.wait("left", visit=visits.pop(down["camera"]))
    assert (left["outcome"], left["person"]["name"]) == ("known", "Subject A")
    assert left["seq"] < down["seq"]
    up = daemon.wait("camera_up", camera=down["camera"], after=mark)
    daemon.wait("identified", camera=down["camera"], after=mark)
    ((spared, visit),) = visits.items()
    assert open_visit(daemon, spared) == visit
    assert daemon.metric("process_restarts_total") == restarts + 1

    fed = wait_for(lambda: systemd.fed_since(up["time"]) and systemd.fed_since(down["time"] + 0.1))
    assert fed[0] > down["time"] + 0.6, "the watchdog was fed while the worker was being replaced"


def test_checks_outlast_the_side_process(daemon, faces):
    mark = daemon.latest
    os.kill(*daemon.children("side"), signal.SIGKILL)
    wait_for(lambda: daemon.metric("process_restarts_total", process="side"))
    for picture in ({"image": faces[0][5].read_bytes()}, {"camera": "door"}):
        reply = wait_for(lambda picture=picture: daemon.request(op="check", **picture).get("faces"))
        assert [face["person"]["name"] for face in reply] == ["Subject A"]
    assert not daemon.find("camera_down", after=mark)


def test_a_bad_check_gets_its_reason(daemon):
    assert "no camera 'attic'" in daemon.request(op="check", camera="attic")["error"]
    assert "not a picture" in daemon.request(op="check", image=b"text")["error"]


def test_sighup_restarts_only_the_cameras_that_changed(daemon, clips):
    door, yard = before = daemon.settings["cameras"]
    mark, visit = daemon.latest, open_visit(daemon, "door")
    attic = {"id": "attic", "url": clips("passing"), "loop": True}
    daemon.reload(cameras=[door, yard | {"transport": "tcp"}, attic])
    assert daemon.wait("camera_down", camera="yard", after=mark)["reason"] == "its settings changed"
    daemon.wait("identified", camera="yard", after=mark)
    daemon.wait("identified", camera="attic", after=mark)

    daemon.reload(cameras=before)
    wait_for(lambda: daemon.find("camera_down", camera="attic", reason="it was removed from the settings"))
    assert daemon.metric("camera_up", camera="attic") is None
    assert open_visit(daemon, "door") == visit
    assert not daemon.find("camera_down", camera="door", after=mark)


def test_bad_settings_leave_the_old_ones_running(daemon):
    cameras, mark = daemon.settings["cameras"], daemon.latest
    daemon.reload(cameras=[cameras[0] | {"transprot": "udp"}])
    assert "did you mean transport?" in daemon.log
    assert daemon.metric("settings_current") == 0
    daemon.reload(cameras=cameras, engine="classic")
    assert "only a restart will change these settings: engine" in daemon.log
    daemon.reload(engine="neural")
    assert daemon.metric("settings_current") == 1
    assert daemon.metric("camera_up") == 2
    assert not daemon.find("camera_down", after=mark)


def test_a_changed_gallery_is_used_with_no_gap(daemon, engine, faces):
    data_dir, mark = daemon.visaged.data_dir, daemon.latest
    with Gallery(data_dir) as gallery:
        person = gallery.named("Subject A")
        forget(Settings(data_dir=data_dir), person)
        assert daemon.wait("forgotten", after=mark)["person"] == {"id": person.id}
        sources = [FileInput(path.name, path) for path in faces[0][:4]]
        Enrolment(gallery, engine, Settings(data_dir=data_dir)).enrol("Subject A", sources)
        again = gallery.named("Subject A").as_field()
    for camera in ("door", "yard"):
        daemon.wait(camera=camera, person=again, after=mark)
    assert not daemon.find("camera_down", after=mark)


def test_the_documented_backup_of_a_running_daemon_holds_its_people_and_events(daemon, tmp_path):
    program("sqlite3")
    manual = (Path(__file__).parents[2] / "docs" / "install.md").read_text()
    steps = "\n".join(re.findall(r"^(?:sqlite3|find /var).*", manual, re.MULTILINE))
    latest = daemon.latest
    script = steps.replace("/var/lib/visaged", str(daemon.visaged.data_dir))
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True)
    with Gallery(tmp_path) as gallery, Journal(tmp_path) as journal:
        assert [person.name for person in gallery.people()] == ["Subject A"]
        assert len(journal.between(0, latest, latest)) == latest


def test_a_second_daemon_on_the_same_data_is_refused(daemon):
    assert "another daemon is already running" in daemon.visaged("run", succeeds=False).stderr


@pytest.mark.parametrize("option", ["--http", "--metrics", "--events", "--requests"])
def test_a_busy_port_is_named(visaged, option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        value = address if option in ("--http", "--metrics") else f"tcp://{address}"
        refusal = visaged("run", "--http", "127.0.0.1:0", option, value, succeeds=False).stderr
    assert f"{address}: Address already in use" in refusal


def test_missing_models_stop_the_start_with_their_own_message(visaged, tmp_path):
    refusal = visaged("run", "--http", "127.0.0.1:0", "--models", tmp_path, succeeds=False).stderr
    assert "--engine classic" in refusal


def test_the_metrics_port_serves_nothing_else(daemon):
    def status(path):
        host, port = daemon.settings["http"]["metrics"].split(":")
        with socket.create_connection((host, int(port))) as client:
            client.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            return int(client.recv(64).split()[1])

    assert [status(path) for path in ("/metrics", "/healthz", "/", "/api/people")] == [200, 200, 404, 404]


def test_sigterm_closes_the_visits_and_leaves_nothing_behind(with_resident, server, tmp_path):
    systemd = Systemd(tmp_path / "notify")
    with (
        Daemon(
            with_resident(),
            *("--source", server.url("lingering")) * 2,
            env={"NOTIFY_SOCKET": systemd.path},
            service={"workers": 2},
        ) as daemon,
    ):
        visits = [daemon.wait("identified", camera=camera)["visit"] for camera in ("cam1", "cam2")]
        children = daemon.children()
        os.kill(daemon.children("worker")[0], signal.SIGSTOP)  # the worst case
        began = time.monotonic()
        assert daemon.stop() == 0
        assert time.monotonic() - began < 5
        assert [daemon.wait("left", visit=visit)["outcome"] for visit in visits] == ["known", "known"]
    assert not any(Path(f"/proc/{pid}").exists() for pid in children)
    assert [state for state, _ in systemd.heard if state != "WATCHDOG=1"] == ["READY=1", "STOPPING=1"]
    assert "ERROR" not in daemon.log


def test_it_connects_to_nothing_but_its_camera_and_its_processes_end_with_it(with_resident, server, tmp_path):
    trace = tmp_path / "trace"
    strace = [
        program("strace"),
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmsg,sendmmsg",
        "-o",
        trace,
    ]
    with (
        Daemon(with_resident(), "--source", server.url("passing"), prefix=strace) as daemon,
    ):
        daemon.wait("identified")
        assert "faces" in daemon.request(op="check", camera="cam1")
        assert daemon.metric("healthy") == 1
        (supervisor,) = daemon.children(None)
        os.kill(supervisor, signal.SIGKILL)
        daemon.process.wait(60)  # strace ends once every process that it follows has
    destinations = set(re.findall(r"sa_family=AF_INET6?, [^}]*", trace.read_text()))
    assert destinations == {
        f'sa_family=AF_INET, sin_port=htons({server.port}), sin_addr=inet_addr("127.0.0.1")'
    }
