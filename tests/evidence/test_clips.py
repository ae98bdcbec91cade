"""Scenes and clips from the pipeline, against plain decoding of the recording."""

import io
from dataclasses import replace
from itertools import chain

import av
import cv2
import numpy as np
import pytest

from visaged.capture.remux import as_mp4
from visaged.demo.sample import FPS, empty_room, encode, film, walk
from visaged.pipeline.camera import Pipeline
from visaged.pipeline.clips import LONGEST, ClipRecorder
from visaged.pipeline.evidence import EvidenceCollector
from visaged.pipeline.recording import packets_of, played
from visaged.recognition.gallery_index import GalleryIndex
from visaged.records import Box, Framing
from visaged.settings.recognition import RecognitionSettings

SIZE = (384, 216)
TEXTURE = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)


def moving(seconds):
    return (np.roll(TEXTURE, index, axis=1) for index in range(seconds * FPS))


def frames_of(file):
    with av.open(io.BytesIO(file) if isinstance(file, bytes) else file) as container:
        return list(container.decode(video=0))


def pixels(frames):
    return [frame.to_ndarray(format="gray").tobytes() for frame in frames]


def test_a_visit_gets_its_scene_and_a_clip_from_just_before_it(tmp_path, faces, engine):
    scenes = chain(empty_room(8, SIZE), walk(faces[0][4:], 2, SIZE), empty_room(6, SIZE))
    path = film(tmp_path / "visit.mp4", scenes)
    nobody = GalleryIndex.fit([], engine.calibration, 0.003)
    pipeline = Pipeline("door", engine, nobody, RecognitionSettings(visit_gap=3))
    collector, media = EvidenceCollector("door", pipeline, clips=True), {}
    for packet in packets_of(str(path)):
        collector.hold(packet)
        reports = pipeline.feed(packet)
        media |= {each.kind: each for each in collector.collect(reports)}
        assert not reports or "scene" in media
    start = packet.clock - packet.time

    clip, whole = media["clip"], frames_of(path)
    first, last = (round((clock - start) * FPS) for clock in clip.span[1:])
    assert 5 * FPS <= first <= 6 * FPS and 10 * FPS <= last <= 11 * FPS
    assert pixels(frames_of(clip.content)) == pixels(whole[first : last + 1])
    moment = round((media["scene"].span.start - start) * FPS)
    scene = cv2.imdecode(np.frombuffer(media["scene"].content, np.uint8), cv2.IMREAD_COLOR)
    assert 8 * FPS <= moment < 10 * FPS
    assert np.median(cv2.absdiff(scene, whole[moment].to_ndarray(format="bgr24"))) < 3


def test_a_visit_holds_a_small_copy_and_not_the_decoders_frame(tmp_path, faces, engine):
    size, nobody = (1920, 1080), GalleryIndex.fit([], engine.calibration, 0.003)
    path = film(tmp_path / "large.mp4", walk(faces[0][4:], 0.6, size))
    reports = played(packets_of(str(path)), Pipeline("door", engine, nobody, RecognitionSettings()))
    left = list(reports)[-1]
    assert left.moment.scene.bounds == (0, 0, 1280, 720)
    assert left.moment.box.side == pytest.approx(Box(*left.event["box"]).side * 2 / 3, rel=0.2)


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format", "options"),
    [
        ("reordered.mp4", "libx264", "yuv420p", {"x264-params": "bframes=3:b-adapt=0"}),
        ("stream.ts", "libx264", "yuv420p", {}),
        ("hevc.ts", "libx265", "yuv420p", {"x265-params": "log-level=none"}),
        ("jpegs.avi", "mjpeg", "yuvj420p", {}),
    ],
)
def test_a_clip_holds_the_very_frames_at_their_times(tmp_path, name, codec, pixel_format, options):
    path = encode(tmp_path / name, moving(2), codec, pixel_format, **options)
    frames = frames_of(as_mp4(list(packets_of(str(path)))))  # the recording is closed by now
    assert pixels(frames) == pixels(frames_of(path))
    assert [frame.time for frame in frames] == pytest.approx([n / FPS for n in range(2 * FPS)], abs=0.002)


def test_a_clip_is_shown_upright_and_in_proportion(tmp_path):
    packets = packets_of(str(film(tmp_path / "turned.mp4", moving(1))))
    clip = as_mp4([replace(each, framing=Framing(aspect=8 / 3, rotate=90)) for each in packets])
    with av.open(io.BytesIO(clip)) as container:
        assert container.streams.video[0].sample_aspect_ratio == 2
    assert frames_of(clip)[0].rotation == -90


def test_a_long_stay_gives_one_short_clip_while_it_lasts_and_a_glimpse_none(tmp_path):
    recorder, clips = ClipRecorder("door"), []
    for packet in packets_of(str(film(tmp_path / "long.mp4", moving(30)))):
        recorder.hold(packet)
        if packet.time >= 6:
            recorder.announce("stay", 6)
            recorder.begin("glimpse", 6)
            clips += recorder.cut(["stay", "glimpse"], 0)
    assert [(each.visit, len(frames_of(each.content))) for each in clips] == [
        ("stay", (2 + LONGEST) * FPS + 1)
    ]
