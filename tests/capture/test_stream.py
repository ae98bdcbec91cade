import re
import subprocess
from pathlib import Path

import av
import pytest

from tests.servers import program
from visaged.capture.stream import open_stream, open_url
from visaged.capture.timeline import Delay, Timeline, without_strays
from visaged.configuration import configure
from visaged.demo.sample import FPS, empty_room, film
from visaged.errors import SettingsError, SourceError
from visaged.settings.camera import CameraSettings


def times(stamps, waited=None):
    timeline = Timeline()
    if waited is None:
        stamps = [stamp for _, stamp in without_strays(enumerate(stamps))]
    return pytest.approx([timeline.advance(stamp, 0.1, waited) for stamp in stamps])


@pytest.mark.parametrize("waited", [None, 0.1], ids=["recorded", "live"])
@pytest.mark.parametrize(
    "stamps",
    [
        [50, 50.1, 50.2, 50.3],
        [50, 50.1, 9e8, 9e8 + 0.1],
        [50, 9000, 50.2, 50.3],
        [50, 90, 90.1, 50.3],
        [5000, 0, 5000.2, 5000.3],
        [50, 50.1, 0, 0.1],
        [None, 50.1, None, 50.3],
        [None, None, None, None],
        [7, 7, 7, 7],
    ],
    ids=[
        "steady",
        "leaps by years",
        "one strays",
        "two stray",
        "one is zero",
        "jumps back",
        "some missing",
        "all missing",
        "stuck",
    ],
)
def test_time_runs_on_whatever_the_timestamps_do(stamps, waited):
    assert times(stamps, waited) == [0, 0.1, 0.2, 0.3]


def test_reordered_frames_and_a_recordings_pauses_are_kept():
    assert times([0, 0.3, 0.1, 0.2, 30]) == [0, 0.3, 0.1, 0.2, 30]


def test_a_live_stream_cannot_pause_for_longer_than_was_waited():
    assert times([50, 50.1, 9000, 9000.1], waited=0.1) == [0, 0.1, 0.2, 0.3]


@pytest.mark.parametrize("name", ["paused.mkv", "paused.mp4", "paused.ts"])
@pytest.mark.parametrize("pause", [30, 3600, 8 * 3600])
def test_a_recordings_pause_is_kept_however_long(tmp_path, name, pause):
    clip = film(tmp_path / "whole.mp4", empty_room(2, (64, 48)))
    with av.open(clip) as whole, av.open(tmp_path / name, "w") as paused:
        stream = paused.add_stream_from_template(whole.streams.video[0])
        for index, packet in enumerate(list(whole.demux())[:-1]):
            packet.pts = packet.dts = packet.pts + (index >= FPS) * int(pause / packet.time_base)
            packet.stream = stream
            paused.mux(packet)
    with open_url(str(tmp_path / name)) as stream:
        assert [packet.time for packet in stream.packets()] == pytest.approx(
            [n / FPS + pause * (n >= FPS) for n in range(2 * FPS)], abs=0.002
        )


def test_a_stall_does_not_move_the_time_of_capture():
    delay = Delay()
    arrivals = {0: 100, 1: 101, 2: 104, 3: 104, 4: 104, 5: 105}
    assert [arrival - delay.of(time, arrival) for time, arrival in arrivals.items()] == [*range(100, 106)]


def test_a_camera_whose_clock_is_slow_does_not_fall_ever_further_behind():
    delay = Delay()
    assert max(delay.of(second * 0.99, second) for second in range(10_000)) < 0.11


@pytest.mark.parametrize("name", ["a b:c.mp4", "clip.ts", "raw.h264"])
def test_a_recording_starts_at_zero_in_any_container(tmp_path, name):
    with open_url(str(film(tmp_path / name, empty_room(1, (64, 48))))) as stream:
        assert not stream.live
        assert [packet.time for packet in stream.packets()] == pytest.approx(
            [n / FPS for n in range(FPS)], abs=0.002
        )


@pytest.mark.parametrize(
    ("content", "reason"), [(None, "no such file"), (b"", "damaged"), (b"text" * 99, "damaged")]
)
def test_a_bad_recording_is_named(tmp_path, content, reason):
    if content is not None:
        (tmp_path / "clip.mp4").write_bytes(content)
    with pytest.raises(SourceError, match=rf"clip\.mp4: .*{reason}"), open_url(str(tmp_path / "clip.mp4")):
        pass


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"url": "/dev/video999"}, "/dev/video999: no such file or device"),
        ({"url": "clip.mp4", "hardware_decoder": "abacus"}, "hardware_decoder: this build of PyAV has only"),
    ],
)
def test_missing_hardware_is_named(settings, reason):
    with pytest.raises(SourceError, match=reason), open_stream(CameraSettings(id="door", **settings)):
        pass


def test_qsv_is_refused_with_the_settings():
    with pytest.raises(SettingsError, match=r'cameras\[1\].hardware_decoder: PyAV cannot decode with "qsv"'):
        configure(None, cameras=[{"url": "rtsp://camera", "hardware_decoder": "qsv"}])


def test_the_documented_drop_in_is_sound_and_allows_cameras_and_nvidia_devices(tmp_path):
    root = Path(__file__).parents[2]
    drop_in = "".join(re.findall(r"```ini\n(.*?)```", (root / "docs/cameras.md").read_text(), re.DOTALL))
    unit = tmp_path / "visaged.service"
    text = (root / "systemd/visaged.service").read_text()
    unit.write_text(text.replace("/opt/visaged/bin/visaged", "/bin/true") + drop_in)
    command = [program("systemd-analyze"), "verify", "--recursive-errors=no", unit]
    assert "visaged.service" not in subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)
    assert re.findall(r"DeviceAllow=(.*) rw", drop_in) == ["char-video4linux", "char-nvidia*"]
