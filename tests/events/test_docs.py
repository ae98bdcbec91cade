"""The examples in the docs, run as they stand."""

import json
import re
import runpy
import select
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import zmq

from tests.daemon import Daemon
from tests.events.support import ONE, camera_event, event, publisher_in
from tests.servers import wait_for
from visaged.client.requests import connected
from visaged.configuration import configure
from visaged.demo.sample import film, walk

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language=r"\w+"):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)


def write_files(page, folder):
    """Saves each block whose first line names a file."""
    for block in blocks(page):
        if named := re.match(r"# (\S+\.(py|toml))\b", block):
            (folder / named[1]).parent.mkdir(exist_ok=True)
            (folder / named[1]).write_text(block)


def test_the_wire_format_is_the_documented_bytes(tmp_path):
    (golden,) = map(bytes.fromhex, blocks("events.md", "hex"))
    with publisher_in(tmp_path) as publisher, connected(zmq.SUB, publisher.endpoints["events"], None) as ear:
        ear.subscribe(b"")
        wait_for(lambda: publisher.emit(camera_event(time=1700000000.5)) and ear.poll(100))
        topic, body = ear.recv_multipart()
    assert topic == b"camera_up/door/"
    assert body[:8] + b"\x01" + body[9:] == golden  # a slow subscriber's first `seq` may be above 1


def test_the_plain_subscriber(tmp_path):
    write_files("events.md", tmp_path)
    with publisher_in(tmp_path) as publisher:
        command = [sys.executable, tmp_path / "subscribe.py", publisher.endpoints["events"]]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as program:

            def printed():
                publisher.emit(event("stranger", None))
                publisher.emit(event())
                return select.select([program.stdout], [], [], 0.1)[0]

            try:
                wait_for(printed)
                assert program.stdout.readline() == f"door {ONE.name}\n"
            finally:
                program.kill()


def test_the_receivers_check_of_a_signature(tmp_path, receiver):
    write_files("integrations.md", tmp_path)
    is_genuine = runpy.run_path(tmp_path / "verify.py")["is_genuine"]
    with publisher_in(tmp_path, sinks=[receiver.sink(secret="sesame")]) as publisher:
        receiver.through(publisher.emit(event())["seq"])
    ((headers, body),) = receiver.attempts
    assert is_genuine("sesame", headers, body)
    assert not is_genuine("sesame", headers, body.replace(b"door", b"yard"))


def test_the_settings_shown_are_accepted(tmp_path):
    shown = blocks("events.md", "toml") + blocks("integrations.md", "toml") + blocks("alerts.md", "toml")
    (tmp_path / "visaged.toml").write_text("\n".join(shown))
    settings = configure(tmp_path / "visaged.toml")
    assert [sink.type for sink in settings.sinks] == ["mqtt", "webhook", "notify", "notify"]
    assert settings.events.client_keys == (tmp_path / "hall.key",)


def test_the_example_plugins_work_as_a_package_of_their_own(tmp_path, visaged, faces):
    project, site = tmp_path / "project", tmp_path / "site"
    project.mkdir()
    write_files("plugins.md", project)
    (project / "visaged_example/__init__.py").touch()
    install = ["pip", "install", "--quiet", "--no-deps", "--target", site, project]
    subprocess.run([sys.executable, "-m", *install], check=True)
    pictures = list(walk(faces[0], seconds=8))
    for picture in pictures:
        picture[:70] = 30, 90, 200  # liveness is judged only in colour
    clip = film(tmp_path / "walk.ts", pictures).read_bytes()
    settings = tomllib.loads((project / "visaged.toml").read_text())

    with socket.create_server(("127.0.0.1", 0)) as camera:
        camera.settimeout(60)
        settings["cameras"][0]["url"] = f"tcp://127.0.0.1:{camera.getsockname()[1]}"
        with Daemon(visaged, env={"PYTHONPATH": str(site)}, **settings) as daemon:
            with camera.accept()[0] as connection:
                connection.sendall(clip)
                daemon.wait("appeared")
            left = daemon.wait("left")
            assert daemon.metric("model_missing") == 0 and "Traceback" not in daemon.log
    logged = [json.loads(line) for line in (tmp_path / "visits.jsonl").read_text().splitlines()]
    assert logged[0]["type"] == "appeared"
    assert left in logged
    assert left["outcome"] == "unclear"  # uncalibrated features name no one
    assert left["live"] is False  # the face is grey
