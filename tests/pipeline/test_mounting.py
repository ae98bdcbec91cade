"""Cameras that are turned, squeezed or interlaced, or that cannot see what they should."""

import heapq
from fractions import Fraction
from itertools import chain

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from tests.daemon import toml
from visaged.demo.sample import FPS, empty_room, film, walk
from visaged.detection.photo_faces import faces_in
from visaged.pipeline.camera import Pipeline
from visaged.pipeline.recording import packets_of, played
from visaged.settings.camera import CameraSettings
from visaged.settings.recognition import RecognitionSettings

SETTINGS = RecognitionSettings()
NAMED = ["s0", "stranger", "s1"]


@pytest.fixture
def pipeline(engine, gallery_index):
    return Pipeline("door", engine, gallery_index, SETTINGS)


@pytest.fixture(scope="module")
def frames(faces):
    return [*empty_room(0.4), *chain(*(walk(faces[number][3:7], 3) for number in (0, 5, 1)))]


def verdicts(clip, pipeline, **camera):
    like = CameraSettings(id="door", url="clip", **camera)
    events = (report.event for report in played(packets_of(str(clip), like=like), pipeline))
    return [event for event in events if event["type"] not in ("appeared", "left")]


def names(events):
    return [event["person"]["name"] if event["person"] else event["type"] for event in events]


def turned(frame, degrees):
    """Clockwise, by Pillow."""
    pixels = np.asarray(Image.fromarray(frame).rotate(-degrees, Image.Resampling.BICUBIC, expand=True))
    return np.ascontiguousarray(pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2])


def squeezed(frames, across=0.5):
    return [cv2.resize(frame, None, fx=across, fy=1, interpolation=cv2.INTER_AREA) for frame in frames]


def flagged(path, frames, pixel_aspect=1, parameters=""):
    with av.open(path, "w") as output:
        stream = output.add_stream("libx264", FPS, {"x264-params": f"keyint={FPS}:bframes=0:{parameters}"})
        stream.codec_context.height, stream.codec_context.width, _ = frames[0].shape
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        for frame in frames:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        output.mux(stream.encode())
    return path


@pytest.mark.parametrize("degrees", [90, 180, -90, 30, -40])
def test_a_turned_camera_is_found_out_by_its_first_visitor(tmp_path, pipeline, frames, degrees):
    clip = film(tmp_path / "clip.mp4", [turned(frame, degrees) for frame in frames])
    assert names(verdicts(clip, pipeline)) == NAMED
    assert pipeline.mounting.roll(0) % 360 == pytest.approx(degrees % 360, abs=10)


def test_boxes_stay_in_the_picture_as_sent_unless_rotate_turns_it(tmp_path, engine, gallery_index, frames):
    def centre(clip, **camera):
        x, y, width, height = verdicts(clip, Pipeline("", engine, gallery_index, SETTINGS), **camera)[0][
            "box"
        ]
        return x + width / 2, y + height / 2

    _, level = centre(film(tmp_path / "level.mp4", frames[:50]))
    sideways = film(tmp_path / "sideways.mp4", [turned(frame, 90) for frame in frames[:50]])
    assert centre(sideways)[0] == pytest.approx(360 - level, abs=8)
    assert centre(sideways, rotate=-90)[1] == pytest.approx(level, abs=8)


@pytest.mark.parametrize("across", [0.5, 2])
def test_pixels_that_are_not_square_are_shown_as_the_stream_says(tmp_path, pipeline, frames, across):
    clip = flagged(tmp_path / "clip.mp4", squeezed(frames, across), 1 / across)
    assert (names(verdicts(clip, pipeline)), pipeline.faults) == (NAMED, [])
    assert pipeline.newest.bounds.width / pipeline.newest.bounds.height == pytest.approx(16 / 9)


@pytest.mark.parametrize("across", [0.5, 2])
def test_a_distorted_camera_names_no_one_until_its_aspect_is_set(
    tmp_path, engine, gallery_index, frames, across
):
    clip = film(tmp_path / "clip.mp4", squeezed(frames, across))
    unset, mended = (Pipeline("", engine, gallery_index, SETTINGS) for _ in range(2))
    assert (verdicts(clip, unset), unset.faults) == ([], ["distorted"])
    assert (names(verdicts(clip, mended, aspect="16:9")), mended.faults) == (NAMED, [])


def test_an_interlaced_picture_is_read_from_one_field(tmp_path, pipeline, frames):
    woven = [frame.copy() for frame in frames]
    for frame in woven:
        frame[1::2] = np.roll(frame[1::2], 24, axis=1)  # the other field, a brisk step later
    assert names(verdicts(flagged(tmp_path / "clip.mp4", woven, parameters="tff=1"), pipeline)) == NAMED


@pytest.mark.parametrize("degrees", [90, 180, -90, 35])
def test_a_photo_that_is_turned_and_does_not_say_so_gives_an_upright_portrait(engine, frames, degrees):
    (level,), (found,) = (faces_in(each, engine.detector) for each in (frames[9], turned(frames[9], degrees)))
    assert found.flaw is None
    assert np.corrcoef(level.crop.ravel(), found.crop.ravel())[0, 1] > 0.85


def test_no_one_is_enrolled_through_a_distorted_camera(visaged, tmp_path, frames):
    cv2.imwrite(tmp_path / "photo.png", squeezed(frames)[9])
    film(tmp_path / "clip.mp4", squeezed(frames[:50]))
    photo, clip = visaged.json(
        "enroll", "A", tmp_path / "photo.png", tmp_path / "clip.mp4", "--force", succeeds=False
    )
    assert "squeezed" in photo["reason"] and "`aspect`" in clip["reason"]
    assert visaged.json("people") == []


def furnished(frames, seed):
    furniture = np.random.default_rng(seed).integers(0, 90, (6, 10, 1), np.uint8)
    wall = cv2.resize(furniture, (640, 360), interpolation=cv2.INTER_NEAREST)[..., None].repeat(3, axis=2)
    return [np.maximum(frame, wall) for frame in frames]


def test_a_substream_of_another_view_hides_no_one_and_is_a_fault(tmp_path, pipeline, faces):
    main = furnished(chain(empty_room(9.2), walk(faces[1][3:5], 1.2), empty_room(2)), seed=1)
    other = [cv2.resize(frame, (320, 180)) for frame in furnished(empty_room(12.4), seed=2)]
    streams = [
        [(packet, feed) for packet in packets_of(str(film(tmp_path / f"{seconds}.mp4", frames, seconds)))]
        for frames, seconds, feed in ((main, 4, pipeline.feed), (other, 1, pipeline.feed_substream))
    ]
    arrivals = heapq.merge(*streams, key=lambda pair: pair[0].time)
    events = [report.event for packet, feed in arrivals for report in feed(packet)]
    assert names(event for event in events if event["type"] == "identified") == ["s1"]
    assert pipeline.faults == ["substream_differs"]


def faceless(seconds):
    for index, room in enumerate(empty_room(seconds)):
        yield cv2.rectangle(room, (index * 9 % 500, 80, 110, 240), (150, 170, 200), cv2.FILLED)


def test_movement_that_never_shows_a_face_is_a_fault_until_one_does(tmp_path, pipeline, faces):
    faults = {}
    for packet in packets_of(str(film(tmp_path / "clip.mp4", chain(faceless(24), walk(faces[0][3:5]))))):
        pipeline.feed(packet)
        faults[int(packet.time)] = pipeline.faults
    assert [faults[second] for second in (10, 23, 25)] == [[], ["no_usable_face"], []]


def test_the_doctor_fails_a_camera_that_cannot_name_anyone(visaged, tmp_path, frames):
    room = furnished(frames[:90], seed=1)
    clips = {
        "room": room,
        "same": [cv2.resize(frame, (352, 288)) for frame in room],
        "other": [cv2.resize(frame, (320, 180)) for frame in furnished(empty_room(6), seed=2)],
        "squeezed": squeezed(frames[:90]),
        "sideways": [turned(frame, 90) for frame in frames[:90]],
        "faceless": faceless(6),
    }
    path = {name: film(tmp_path / f"{name}.mp4", each) for name, each in clips.items()}
    cameras = [
        {"id": "good", "url": path["room"], "substream": path["same"]},
        {"id": "mistyped", "url": path["room"], "substream": path["other"]},
        {"id": "mended", "url": path["squeezed"], "aspect": "16:9"},
        *({"id": name, "url": path[name]} for name in ("squeezed", "sideways", "faceless")),
    ]
    (tmp_path / "visaged.toml").write_text(toml({"cameras": cameras}))
    lines = visaged.json("doctor", "--config", tmp_path / "visaged.toml", succeeds=False)
    found = {line["subject"].removeprefix("camera "): line for line in lines if "faults" in line}
    assert {name: line["faults"] for name, line in found.items() if not line["ok"]} == {
        "mistyped": ["substream_differs"],
        "squeezed": ["distorted"],
        "faceless": ["no_usable_face"],
    }
    assert "`aspect`" in found["squeezed"]["advice"][0]
    assert "add -90 to the camera's `rotate`" in str(found["sideways"]["advice"])
