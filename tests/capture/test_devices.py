"""Local cameras that are unplugged, and drivers that never return."""

import os
import subprocess
import sys
import threading
from pathlib import Path

from tests.servers import program, wait_for
from visaged.capture import reader
from visaged.capture.stream import FROZEN
from visaged.capture.timeline import Timeline
from visaged.settings.camera import CameraSettings

# As a worker does, it decodes packets after their reader has closed the device.
READ_THEN_DECODE = """
import sys
from visaged.capture.decoder import all_pictures
from visaged.capture.stream import open_url
from visaged.errors import SourceError

packets = []
try:
    with open_url(sys.argv[1]) as stream:
        packets.extend(stream.packets())
except SourceError as error:
    print(error)
print(*(picture.luma[0, 0] for picture in all_pictures(packets)))
"""


def test_packets_outlive_a_camera_that_is_unplugged(tmp_path):
    mock, device = tmp_path / "mock.so", tmp_path / "video0"
    source = Path(__file__).with_name("v4l2_mock.c")
    subprocess.run([program("cc"), "-shared", "-fPIC", "-o", mock, source], check=True)
    device.write_bytes(b"".join(bytes([100 + index, 128]) * 64 * 64 for index in range(32)))
    printed = subprocess.check_output(
        [sys.executable, "-c", READ_THEN_DECODE, f"v4l2://{device}"],
        env=os.environ | {"LD_PRELOAD": str(mock)},
        text=True,
    )
    assert printed.splitlines() == [
        f"{device}: the device was unplugged",
        " ".join(map(str, range(100, 120))),
    ]


def test_a_stuck_connection_is_replaced_and_is_not_heard_again(clips, monkeypatch):
    released, stuck, advance = threading.Event(), [], Timeline.advance

    def blocking_once(timeline, *arguments):
        if delivered and not stuck:
            stuck.append(threading.current_thread())
            released.wait()
        return advance(timeline, *arguments)

    monkeypatch.setattr(Timeline, "advance", blocking_once)
    monkeypatch.setattr(reader, "_LONGEST_WAIT", 1)
    delivered = []
    watched = reader.Reader(CameraSettings(id="door", url=str(clips("lingering"))), False, delivered.append)
    wait_for(lambda: len(delivered) > 3)
    released.set()
    stuck[0].join()
    watched.stop()
    first, failure, *later = delivered
    assert (first.packet.time, failure.reason, later[0].packet.time) == (0, FROZEN, 0)
    assert all(
        each.packet.codec is not first.packet.codec for each in later if isinstance(each, reader.Arrival)
    )


def test_a_driver_that_never_opens_takes_only_so_many_threads(monkeypatch):
    released, opened, failures = threading.Event(), [], []
    monkeypatch.setattr(reader, "open_stream", lambda *_: opened.append(1) or released.wait())
    for name, value in {"_LONGEST_OPENING": 0, "_MOST_STUCK": 2, "FIRST_RETRY": 0.01}.items():
        monkeypatch.setattr(reader, name, value)
    watched = reader.Reader(CameraSettings(id="door", url="/dev/video999"), False, failures.append)
    wait_for(lambda: len(failures) > 3)
    watched.stop()
    released.set()
    assert (len(opened), {failure.reason for failure in failures}) == (2, {FROZEN})
