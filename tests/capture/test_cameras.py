"""Every kind of camera and of fault, all on one worker of one daemon, so that their waits overlap."""

import base64
import hashlib
import random
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from tests.capture.cameras import mjpeg_camera
from tests.daemon import Daemon
from tests.servers import (
    Mediamtx,
    Relay,
    certificate,
    free_port,
    jump_timestamp,
    program,
    publishing,
    scramble,
    wait_for,
)

AWKWARD = "s3cr@t/x?y#z%+^! w"
WITH_COLON = f"s3cr:{AWKWARD}"  # mediamtx cannot take a colon, so the MJPEG camera has it
LOOKS_ESCAPED = "s3cr%41t"
LOGIN = f"viewer:{AWKWARD}"
SOUND = [
    "steady",
    "hevc",
    "udp",
    "mjpeg",
    "rtmp",
    "tls",
    "sparse",
    "paired",
    "file",
    "env",
    "credential",
    "escaped",
    "literal",
]
OUTAGES = {
    "absent": "connection refused",
    "mute": "timed out",
    "frozen": "timed out",
    "dead": "closed the connection",
}
GLITCHES = ["jumpy", "damaged", "resized"]


def hashed(password):
    return f"sha256:{base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()}"


@pytest.fixture(scope="module")
def run(tmp_path_factory, clips, with_resident):
    """Starts the faults together, ends them together, and waits for a name from every camera again."""
    folder = tmp_path_factory.mktemp("cameras")
    (folder / "password").write_text(f"{AWKWARD}\n")
    paths = {name: clips(name) for name in ("passing", "lingering", "hevc", "sparse", "tiny")}
    logins = {"viewer": hashed(AWKWARD), "literal": hashed(LOOKS_ESCAPED), "publisher": "plain"}
    with ExitStack() as stack:
        rtmp, tls, (cert_file, key_file) = free_port(), free_port(), certificate(folder, "camera")
        more = {
            "rtmp": True,
            "rtmpAddress": f"127.0.0.1:{rtmp}",
            "rtspEncryption": "optional",
            "rtspsAddress": f"127.0.0.1:{tls}",
            "rtspServerCert": str(cert_file),
            "rtspServerKey": str(key_file),
        }
        server = stack.enter_context(
            Mediamtx(folder, paths | {"resized": clips("passing")}, logins, udp=True, **more)
        )
        mjpeg = stack.enter_context(mjpeg_camera(clips("passing"), f"viewer:{WITH_COLON}"))
        relays = {name: stack.enter_context(Relay(server.port)) for name in [*OUTAGES, *GLITCHES, "refused"]}
        bare = server.url("passing", "viewer")
        cameras = {
            "steady": {"url": server.url("passing", LOGIN)},
            "hevc": {"url": server.url("hevc", LOGIN)},
            "udp": {"url": server.url("passing", LOGIN), "transport": "udp"},
            "mjpeg": {"url": f"http://viewer:{WITH_COLON}@127.0.0.1:{mjpeg}/video"},
            "rtmp": {"url": f"rtmp://127.0.0.1:{rtmp}/passing?user=publisher&pass=plain"},
            "tls": {"url": f"rtsps://{LOGIN}@127.0.0.1:{tls}/passing"},
            "sparse": {"url": server.url("sparse", LOGIN)},  # so it is joined between keyframes
            "paired": {"url": server.url("sparse", LOGIN), "substream": server.url("tiny")},
            "file": {"url": bare, "password_file": folder / "password"},
            "env": {"url": bare, "password_env": "CAMERA_PASSWORD"},
            "credential": {"url": bare, "password_credential": "password"},
            "escaped": {"url": server.url("passing", f"viewer:{quote(AWKWARD, '')}")},
            "literal": {"url": server.url("passing", f"literal:{LOOKS_ESCAPED}")},
            "refused": {"url": server.url("passing", "viewer:s3cr-wrong", relays["refused"].port)},
            "resized": {"url": server.url("resized", LOGIN, relays["resized"].port)},
            **{name: {"url": server.url("lingering", LOGIN, relays[name].port)} for name in OUTAGES},
            **{
                name: {"url": server.url("passing", LOGIN, relays[name].port)}
                for name in ("jumpy", "damaged")
            },
        }
        relays["absent"].die()
        relays["mute"].freeze()
        daemon = Daemon(
            with_resident(),
            env={"CAMERA_PASSWORD": AWKWARD, "CREDENTIALS_DIRECTORY": str(folder)},
            cameras=[{"id": name, **camera} for name, camera in cameras.items()],
            recognition={"visit_gap": 1},
            service={"workers": 1},
        )
        stack.enter_context(daemon)
        began = dict.fromkeys(["absent", "mute", "refused"], time.time())
        for name in ("frozen", "dead", *GLITCHES):
            daemon.wait("identified", camera=name)

        began |= dict.fromkeys(["frozen", "dead"], time.time())
        relays["frozen"].freeze()
        relays["dead"].die()
        relays["jumpy"].rewrite = jump_timestamp(2**30)
        relays["damaged"].rewrite = scramble(random.Random(0), share=0.2)
        stack.enter_context(publishing(clips("large"), server.url("resized", "publisher:plain")))
        for name in (*OUTAGES, "refused"):
            daemon.wait("camera_down", camera=name)

        ended, mark = time.time(), daemon.latest
        for name in (*OUTAGES, "jumpy", "damaged"):
            relays[name].rewrite = None
            relays[name].restore()
        for name in cameras.keys() - {"refused"}:
            daemon.wait("identified", camera=name, after=mark)
        wait_for(lambda: daemon.metric("visits_total", camera="steady"))
        yield SimpleNamespace(daemon=daemon, relays=relays, began=began, ended=ended, mark=mark)


def connection_events(run, camera):
    return [event["type"] for event in run.daemon.find(camera=camera) if event["type"].startswith("camera_")]


@pytest.mark.parametrize("camera", SOUND + GLITCHES)
def test_a_camera_that_streams_stays_up_and_names_rightly_whatever_the_others_do(run, camera):
    assert connection_events(run, camera) == ["camera_up"]
    assert run.daemon.find("identified", camera=camera, name="Subject A", after=run.mark)
    assert not run.daemon.find("stranger", camera=camera)


@pytest.mark.parametrize(("camera", "reason"), [*OUTAGES.items(), ("refused", "password was refused")])
def test_an_outage_is_told_once_with_its_reason(run, camera, reason):
    (down,) = run.daemon.find("camera_down", camera=camera)
    assert reason in down["reason"]
    assert down["time"] - run.began[camera] < (30 if camera == "mute" else 15)
    assert run.daemon.log.count(f"camera {camera} is down") == (2 if camera == "dead" else 1)  # then refused


@pytest.mark.parametrize("camera", OUTAGES)
def test_a_camera_that_returns_is_taken_up_again(run, camera):
    (up,) = run.daemon.find("camera_up", camera=camera, after=run.mark)
    assert up["time"] - run.ended < 10
    assert run.daemon.metric("camera_up", camera=camera) == 1
    assert run.daemon.metric("camera_reconnects_total", camera=camera) == (camera in ("frozen", "dead"))


@pytest.mark.parametrize("camera", ["frozen", "dead"])
def test_an_outage_closes_the_open_visit_first(run, camera):
    events = run.daemon.find(camera=camera)
    before = events[: events.index(run.daemon.find("camera_down", camera=camera)[0])]
    assert (before[-1]["type"], before[-1]["outcome"]) == ("left", "known")
    appeared, left = (
        [each["visit"] for each in before if each["type"] == kind] for kind in ("appeared", "left")
    )
    assert sorted(appeared) == sorted(left)


def test_a_refused_password_is_not_hammered(run):
    attempts = run.relays["refused"].connections / 2  # PyAV 18 takes a second, with no login, to learn why
    assert attempts <= 1 + (time.time() - run.began["refused"]) / 60
    assert run.daemon.metric("camera_up", camera="refused") == 0


def test_jumping_timestamps_move_neither_clock(run):
    up, *events = run.daemon.find(camera="jumpy")
    for event in events:
        assert event["stream_time"] == pytest.approx(event["time"] - up["time"], abs=5)
        assert up["time"] - 5 < event["time"] < time.time()


def test_damage_is_counted(run):
    assert run.daemon.metric("frames_dropped_total", camera="damaged", reason="damaged") > 0
    assert run.daemon.metric("frames_dropped_total", camera="steady", reason="damaged") == 0


def test_boxes_follow_a_change_of_resolution(run):
    first, *_, last = run.daemon.find("identified", camera="resized")
    assert last["box"][2] == pytest.approx(2 * first["box"][2], rel=0.25)


def test_a_substream_shares_the_login(run):
    assert run.daemon.metric("camera_substream_up", camera="paired") == 1
    assert run.daemon.metric("camera_substream_up", camera="steady") is None


def test_the_trusted_certificate_is_kept_in_the_data_directory(run):
    (pin,) = (run.daemon.visaged.data_dir / "certificates").iterdir()
    assert pin.read_text().startswith("-----BEGIN CERTIFICATE-----")


def test_no_password_shows_anywhere(run):
    daemon = run.daemon
    arguments = [Path(f"/proc/{pid}/cmdline").read_text() for pid in daemon.children()]
    stored = [file.read_bytes() for file in daemon.visaged.data_dir.rglob("*") if file.is_file()]
    assert len(arguments) == 2
    assert "s3cr" not in f"{daemon.log} {daemon.events} {daemon.get('/metrics').text} {arguments} {stored}"
    assert "Traceback" not in daemon.log


def test_the_metrics_are_well_formed_and_name_no_one(run):
    text = run.daemon.get("/metrics").text
    subprocess.run([program("promtool"), "check", "metrics"], input=text, text=True, check=True)
    assert "Subject A" not in text
    for name in (
        "frames_received_total",
        "frames_analysed_total",
        "face_size_pixels_count",
        "time_to_name_seconds_count",
    ):
        assert run.daemon.metric(name, camera="steady") > 0
    assert run.daemon.metric("stage_seconds_total", camera="steady", stage="detect") > 0
    assert run.daemon.metric("visits_total", camera="steady", outcome="known") > 0
    assert 0 <= run.daemon.metric("frame_age_seconds", camera="steady") < 10
