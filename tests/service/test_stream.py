import pytest

from visaged.capture.stream import open_stream, open_url
from visaged.capture.timeline import Delay, Timeline
from visaged.errors import SourceError
from visaged.evaluation.sample import FPS, empty_room, film
from visaged.settings.camera import CameraSettings


def times(stamps, waited=None):
    timeline = Timeline()
    return pytest.approx([timeline.advance(stamp, 0.1, waited) for stamp in stamps])


@pytest.mark.parametrize("waited", [None, 0.1], ids=["recorded", "live"])
@pytest.mark.parametrize(
    "stamps",
    [
        [50, 50.1, 50.2, 50.3],
        [50, 50.1, 9000, 9000.1],
        [50, 50.1, 0, 0.1],
        [None, 50.1, None, 50.3],
        [None, None, None, None],
        [7, 7, 7, 7],
    ],
    ids=["steady", "jumps ahead", "jumps back", "some missing", "all missing", "stuck"],
)
def test_time_runs_on_whatever_the_timestamps_do(stamps, waited):
    assert times(stamps, waited) == [0, 0.1, 0.2, 0.3]


def test_reordered_frames_and_a_recordings_pauses_are_kept():
    assert times([0, 0.3, 0.1, 0.2, 30]) == [0, 0.3, 0.1, 0.2, 30]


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
