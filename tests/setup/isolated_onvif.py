"""Finding cameras and their streams. test_isolated.py runs it."""

import json
import re
import socket
import time
import tomllib
from datetime import datetime, timedelta
from types import SimpleNamespace

import ipycam.onvif
import pytest
from typer.testing import CliRunner

from tests.servers import PATIENCE, free_port, wait_for
from tests.setup.simulator import PASSWORD, USER, onvif_camera
from visaged.cli.main import app
from visaged.discovery.channels import Channel, VideoStream, find_channels
from visaged.discovery.devices import Device, find_devices
from visaged.errors import SettingsError, SourceError
from visaged.plugins import LoginRefused

MAIN, SUB = "rtsp://127.0.0.1:8554/video_main", "rtsp://127.0.0.1:8554/video_sub"
USUAL = [Channel("MainStream", VideoStream(MAIN, 1920, 1080), VideoStream(SUB, 640, 360))]


def channels_of(camera, password=PASSWORD):
    return find_channels(camera.address, USER, password, PATIENCE)


def discover(*arguments):
    return CliRunner().invoke(app, ["discover", *arguments], input=f"{PASSWORD}\n")


def test_a_camera_that_claims_another_host_is_found_and_used_where_it_is():
    with onvif_camera(name="Front door", local_ip="192.0.2.99") as camera:
        assert wait_for(lambda: find_devices(0.3)) == [Device(camera.address, "Front door", "")]
        assert not camera.requests
        assert channels_of(camera) == USUAL


def test_a_wrong_password_is_named_and_tried_at_most_twice():
    with onvif_camera() as camera, pytest.raises(LoginRefused, match="password was refused") as refusal:
        channels_of(camera, "wr0ng")
    assert "wr0ng" not in str(refusal.value)
    assert len(camera.requests) <= 3  # the first has no login


def test_a_camera_whose_clock_is_years_behind(monkeypatch):
    behind = timedelta(days=4000)

    class Slow(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) - behind

    monkeypatch.setattr(ipycam.onvif, "datetime", Slow)
    slow_time = SimpleNamespace(gmtime=lambda: time.gmtime(time.time() - behind.total_seconds()))
    monkeypatch.setattr(ipycam.onvif, "time", slow_time)
    with onvif_camera() as camera:
        with pytest.raises(LoginRefused, match="clock"):  # it will not even tell the time
            channels_of(camera)
        verify = camera.verify_usernametoken
        camera.verify_usernametoken = lambda body: "GetSystemDateAndTime" in body or verify(body)
        assert channels_of(camera) == USUAL


def test_a_camera_that_gives_no_utc_time():
    with onvif_camera() as camera:
        local = camera.get_system_date_time().replace("UTCDateTime", "LocalDateTime")
        camera.get_system_date_time = lambda: local
        assert channels_of(camera) == USUAL


def test_a_recorder_gives_each_channel_that_has_a_camera():
    with onvif_camera() as camera:
        whole = camera.get_profiles()
        pair = re.search(r"<trt:Profiles .*</trt:Profiles>", whole, re.DOTALL)[0]
        pairs = [re.sub("VS_|Profile_|MainStream", rf"\g<0>{n}", pair) for n in (1, 2, 3)]
        camera.get_profiles = lambda: whole.replace(pair, "".join(pairs))

        def stream_uri(request):
            token = re.search(r"Profile_(\w+)", request)[1]
            url = f"rtsp://admin:own@0.0.0.0/cam?stream={token}&amp;unicast=true"
            answer = camera._wrap_envelope(camera._render("get_stream_uri", stream_uri=url))
            return camera.fault("no such channel") if token.startswith("2") else answer

        camera.get_stream_uri = stream_uri
        found = [(each.name, each.main.url, each.substream.url) for each in channels_of(camera)]
    url = "rtsp://127.0.0.1/cam?stream={}&unicast=true".format
    assert found == [(f"MainStream{n}", url(f"{n}Main"), url(f"{n}Sub")) for n in (1, 3)]


def test_what_is_no_camera_is_named():
    with pytest.raises(SourceError, match="cannot be reached"):
        find_channels(f"127.0.0.1:{free_port()}", USER, PASSWORD, PATIENCE)
    with onvif_camera() as other, pytest.raises(SourceError, match="does not answer as an ONVIF"):
        other.handle_action = lambda *_: "<html>Welcome</html>"
        channels_of(other)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(SourceError, match="timed out"):
        find_channels(f"127.0.0.1:{silent.getsockname()[1]}", USER, PASSWORD, 0.3)


def test_discover_logs_in_only_where_it_is_told_to():
    with onvif_camera(name="Door") as door, onvif_camera(name="Gate", password="another") as gate:

        def list_both():
            lines = discover("--seconds", "0.6", "--json").stdout.splitlines()
            return len(lines) == 2 and lines

        listed = map(json.loads, wait_for(list_both))
        assert {each["name"]: each["address"] for each in listed} == {
            "Door": door.address,
            "Gate": gate.address,
        }
        assert isinstance(discover("--username", USER).exception, SettingsError)
        assert not door.requests

        printed = discover(door.address, "--username", USER).stdout
        assert tomllib.loads(printed) == {"cameras": [{"url": MAIN, "substream": SUB, "username": USER}]}
        assert not gate.requests

        def refused_and_taken():
            result = discover("--seconds", "0.6", "--json", "--username", USER, "--all")
            return result if result.stdout and "was refused" in result.stderr else None

        result = wait_for(refused_and_taken)
        assert (result.exit_code, json.loads(result.stdout)["url"]) == (1, MAIN)
