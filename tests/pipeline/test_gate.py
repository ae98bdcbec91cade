"""The gate against plain decoding of the same file."""

from itertools import chain

import av
import numpy as np
import pytest

from visaged.capture import gate as limits
from visaged.capture.gate import Gate
from visaged.evaluation.sample import FPS, encode, film
from visaged.pipeline.recording import packets_of
from visaged.pixels import whole
from visaged.tally import Tally

TEXTURE = np.random.default_rng(0).integers(0, 60, (48, 64, 3), np.uint8)


def scene(seconds, start=0.0, length=0.0):
    for index in range(seconds * FPS):
        yield np.roll(TEXTURE, index, axis=1) + 150 if start <= index / FPS < start + length else TEXTURE


def watch(path):
    tally, pictures = Tally(), []
    gate = Gate(lambda picture: picture.luma.mean() > 100, 0.2, tally)
    for picture in chain(chain.from_iterable(map(gate.feed, packets_of(str(path)))), gate.finish()):
        pictures.append(picture)
        if picture.luma.mean() > 100:
            gate.stay_awake()
    return pictures, tally


def test_a_still_scene_costs_its_keyframes_alone(tmp_path):
    _, tally = watch(film(tmp_path / "still.mp4", scene(20)))
    assert tally.counts["decoded"] <= 20 + FPS


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("keyframe_seconds", [1 / FPS, 0.4, 1, 1.2, 4])
@pytest.mark.parametrize("start", [4.05, 4.5, 5])
def test_nothing_in_view_for_a_second_is_lost_or_altered(tmp_path, codec, keyframe_seconds, start):
    path = film(tmp_path / "visit.mp4", scene(9, start, 1), keyframe_seconds, codec)
    pictures, _ = watch(path)
    seen = [picture for picture in pictures if picture.luma.mean() > 100]
    assert len(seen) >= 4
    assert seen[0].time - start <= 0.27
    assert [picture.time for picture in pictures] == sorted({picture.time for picture in pictures})
    with av.open(path) as container:
        frames = [frame.to_ndarray()[:48] for frame in container.decode(video=0)]
    for picture in pictures:
        assert np.array_equal(picture.luma, frames[round(picture.time * FPS)])


def test_reordered_frames_come_out_in_order(tmp_path):
    options = {"x264-params": "keyint=15:min-keyint=15:scenecut=0:bframes=3:b-adapt=0"}
    pictures, tally = watch(encode(tmp_path / "b.mp4", scene(12, 4.5, 1), "libx264", "yuv420p", **options))
    assert sum(picture.luma.mean() > 100 for picture in pictures) >= 4
    assert [picture.time for picture in pictures] == sorted({picture.time for picture in pictures})
    assert tally.counts["decoded"] < 6 * FPS


@pytest.mark.parametrize(
    "pixel_format", ["yuv420p", "yuvj420p", "yuvj422p", "yuv444p", "yuv420p10le", "gray"]
)
def test_pictures_have_the_colours_that_ffmpeg_gives(tmp_path, pixel_format):
    ramp = np.linspace(0, 255, 64, dtype=np.uint8)
    colours = np.dstack([np.tile(ramp, (64, 1)), np.tile(ramp, (64, 1)).T, np.full((64, 64), 200, np.uint8)])
    path = encode(tmp_path / "ramp.mkv", [colours] * 3, "libx264", pixel_format, crf="5")
    with av.open(path) as container:
        expected = next(container.decode(video=0)).to_ndarray(format="bgr24")
    assert np.abs(whole(watch(path)[0][0]).astype(int) - expected).mean() < 3


def test_damage_lasts_until_the_next_keyframe(tmp_path):
    gate, damaged = Gate(lambda picture: True, 0.2, Tally()), {}
    for index, packet in enumerate(packets_of(str(film(tmp_path / "v.mp4", scene(3, 0, 3))))):
        if index == FPS + 2:
            packet.data.update(bytes(packet.data)[:8] + bytes(packet.data.size - 8))
        damaged |= {picture.time: picture.damaged for picture in gate.feed(packet)}
    assert damaged == {time: 1.1 < time < 2 for time in damaged}
    assert any(damaged.values())


def test_held_packets_are_decoded_rather_than_piled_up(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HELD_PACKETS", 20)
    tally = Tally()
    gate = Gate(lambda picture: False, 0.2, tally)
    for index, packet in enumerate(packets_of(str(film(tmp_path / "long.mp4", scene(8), 60)))):
        gate.vouch()
        list(gate.feed(packet))
        assert index - tally.counts["decoded"] <= 20
