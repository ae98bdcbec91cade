"""The gate against plain decoding of the same file."""

from itertools import chain

import av
import cv2
import numpy as np
import pytest
from av.video.frame import PictureType

from visaged.capture import gate as limits
from visaged.capture.gate import DecodeGate
from visaged.capture.pixels import whole
from visaged.demo.sample import FPS, encode, film
from visaged.errors import SourceError
from visaged.pipeline.recording import packets_of
from visaged.stats import PipelineStats

TEXTURE = np.random.default_rng(0).integers(0, 60, (48, 64, 3), np.uint8)


def scene(seconds, start=0.0, length=0.0):
    for index in range(seconds * FPS):
        yield np.roll(TEXTURE, index, axis=1) + 150 if start <= index / FPS < start + length else TEXTURE


def watch(path):
    stats, pictures = PipelineStats(), []
    gate = DecodeGate(lambda picture: picture.luma.mean() > 100, 0.2, stats)
    for picture in chain(chain.from_iterable(map(gate.feed, packets_of(str(path)))), gate.finish()):
        pictures.append(picture)
        if picture.luma.mean() > 100:
            gate.stay_awake()
    return pictures, stats


def test_a_still_scene_costs_its_keyframes_alone(tmp_path):
    _, stats = watch(film(tmp_path / "still.mp4", scene(20)))
    assert stats.counts["decoded"] <= 20 + FPS


@pytest.mark.parametrize("keyframe_seconds", [2, 4])
def test_the_last_still_second_before_a_rare_keyframe_is_not_decoded(tmp_path, keyframe_seconds):
    stats = PipelineStats()
    gate = DecodeGate(lambda picture: False, 0.4, stats)
    for packet in packets_of(str(film(tmp_path / "still.mp4", scene(16), keyframe_seconds))):
        if packet.time < 8:
            stats.take()
        list(gate.feed(packet))
    assert stats.counts["decoded"] == 8 / keyframe_seconds * ((keyframe_seconds - 1) * FPS + 1)


@pytest.mark.parametrize("keyframes", [(0, 2, 4, 9), (0, 2, 4, 5.4, 9), (0, 3, 6, 7, 8)])
@pytest.mark.parametrize("start", [5.05, 5.5, 6.3])
def test_a_keyframe_that_comes_early_or_late_loses_nothing(tmp_path, keyframes, start):
    path = tmp_path / "uneven.mp4"
    with av.open(path, "w") as container:
        options = {"x264-params": "keyint=999:scenecut=0:bframes=0", "forced-idr": "1"}
        stream = container.add_stream("libx264", FPS, options, width=64, height=48)
        for index, pixels in enumerate(scene(10, start, 1)):
            frame = av.VideoFrame.from_ndarray(pixels, "bgr24")
            frame.pict_type = PictureType.I if round(index / FPS, 3) in keyframes else PictureType.NONE
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert tuple(each.time for each in packets_of(str(path)) if each.data.is_keyframe) == pytest.approx(
        keyframes
    )
    assert_seen_unaltered(path, start)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("keyframe_seconds", [1 / FPS, 0.4, 1, 1.2, 2, 4])
@pytest.mark.parametrize("start", [4.05, 4.5, 5, 7.05, 7.5])
def test_nothing_in_view_for_a_second_is_lost_or_altered(tmp_path, codec, keyframe_seconds, start):
    assert_seen_unaltered(film(tmp_path / "visit.mp4", scene(9, start, 1), keyframe_seconds, codec), start)


def assert_seen_unaltered(path, start):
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
    pictures, stats = watch(encode(tmp_path / "b.mp4", scene(12, 4.5, 1), "libx264", "yuv420p", **options))
    assert sum(picture.luma.mean() > 100 for picture in pictures) >= 4
    assert [picture.time for picture in pictures] == sorted({picture.time for picture in pictures})
    assert stats.counts["decoded"] < 6 * FPS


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
    gate, damaged = DecodeGate(lambda picture: True, 0.2, PipelineStats()), {}
    for index, packet in enumerate(packets_of(str(film(tmp_path / "v.mp4", scene(3, 0, 3))))):
        if index == FPS + 2:
            packet.data.update(bytes(packet.data)[:8] + bytes(packet.data.size - 8))
        damaged |= {picture.time: picture.damaged for picture in gate.feed(packet)}
    assert damaged == {time: 1.1 < time < 2 for time in damaged}
    assert any(damaged.values())


def test_held_packets_are_decoded_rather_than_piled_up(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HELD_PACKETS", 20)
    stats = PipelineStats()
    gate = DecodeGate(lambda picture: False, 0.2, stats)
    for index, packet in enumerate(packets_of(str(film(tmp_path / "long.mp4", scene(8), 60)))):
        gate.report_idle()
        list(gate.feed(packet))
        assert index - stats.counts["decoded"] <= 20


def panning(seconds):
    """Wide enough for a refresh to take several steps, and nowhere grey."""
    view = cv2.resize(np.random.default_rng(0).integers(0, 90, (6, 16, 3), np.uint8), (512, 192))
    return [np.roll(view, index, axis=1) for index in range(seconds * FPS)]


def joined_midway(whole, path, first):
    with av.open(whole) as source, av.open(path, "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux(video=0))[first:-1]:
            packet.stream = stream
            copy.mux(packet)
    return path


def with_intra_refresh(path, frames, codec):
    parameters = f"intra-refresh=1:keyint={FPS}:bframes=0:scenecut=0:ref=1"
    options = {"x264-params": parameters, "x265-params": f"{parameters}:log-level=none"}
    return encode(path, frames, codec, "yuv420p", preset="veryfast", **options)


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
@pytest.mark.parametrize("first", [0, 7])
def test_intra_refresh_gives_whole_pictures_without_a_break(tmp_path, codec, first):
    frames = panning(10)
    refreshed = with_intra_refresh(tmp_path / "whole.mp4", frames, codec)
    pictures, _ = watch(joined_midway(refreshed, tmp_path / "part.mkv", first))
    assert not any(picture.damaged for picture in pictures)
    assert np.diff([*(picture.time for picture in pictures if picture.time > 7), 9.5]).max() < 0.3
    assert any(7 < picture.time < 7.5 for picture in pictures)
    for picture in pictures:
        assert np.abs(whole(picture).astype(int) - frames[first + round(picture.time * FPS)]).mean() < 6


def test_intra_refresh_heals_damage(tmp_path):
    refreshed = with_intra_refresh(tmp_path / "whole.mp4", panning(15), "libx265")
    gate, damaged = DecodeGate(lambda picture: True, 0.2, PipelineStats()), {}
    for index, packet in enumerate(packets_of(str(joined_midway(refreshed, tmp_path / "part.mkv", 7)))):
        packet.data.is_corrupt = index == 8 * FPS
        damaged |= {picture.time: picture.damaged for picture in gate.feed(packet)}
    assert damaged == {time: 8 <= time <= 13 for time in damaged}
    assert max(damaged) > 14


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_an_ordinary_stream_joined_midway_shows_nothing_before_its_keyframe(tmp_path, codec):
    ordinary = film(tmp_path / "whole.mp4", panning(8), 6, codec)
    pictures, stats = watch(joined_midway(ordinary, tmp_path / "part.mkv", FPS))
    assert pictures[0].time == pytest.approx(5)
    assert stats.counts["damaged"] == 0
    with pytest.raises(SourceError, match="no keyframe"):
        watch(joined_midway(film(tmp_path / "one.mp4", panning(5), 60, codec), tmp_path / "none.mkv", 1))
