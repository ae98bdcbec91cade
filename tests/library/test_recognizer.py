"""`visaged.Recognizer`, against the commands and the pipeline that it is a front on."""

import io
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from datetime import date
from fractions import Fraction
from itertools import chain

import av
import cv2
import msgpack
import numpy as np
import pytest
from PIL import Image

from tests.clips import SMALL
from tests.daemon import toml
from tests.events.support import publisher_in
from tests.events.test_docs import blocks
from visaged import NotEnrolledError, Recognizer, check
from visaged.demo.sample import FPS, empty_room, walk
from visaged.errors import InputError, NotFoundError, VisagedError
from visaged.gallery.photos import pixels_of, read_photo
from visaged.gallery.store import Gallery
from visaged.settings.camera import Regions
from visaged.supervisor.editing import edit, merge
from visaged.supervisor.regions import DrawnRegions

NAME = "Subject A"
EVERYWHERE = [(0, 0), (1, 0), (1, 1), (0, 1)]
A_VISIT = [("appeared", None), ("identified", NAME), ("left", NAME)]


@pytest.fixture(scope="module")
def command(with_resident):
    return with_resident()


@pytest.fixture(scope="module")
def recognizer(command):
    config = command.data_dir.with_name("visaged.toml")
    own = {"turned": {"rotate": 90}, "masked": {"masks": [EVERYWHERE]}, "drawn": {}}
    config.write_text(toml({"cameras": [{"id": id, "url": "unused.mp4"} | own[id] for id in own]}))
    with Recognizer(data_dir=str(command.data_dir), models=command.models, config=config) as recognizer:
        yield recognizer


@pytest.fixture(scope="module")
def passing(faces):
    return list(walk(faces[0][4:], 1, SMALL))


def fed(camera, frames, start=0):
    return [event for at, frame in enumerate(frames) for event in camera.feed(frame, start + at / FPS)]


def told(events):
    return [(event["type"], (event["person"] or {}).get("name")) for event in events]


def story(camera, frames):
    return told(fed(camera, frames) + camera.close())


def test_identify_answers_as_check_prints_whatever_form_the_picture_has(recognizer, command, faces):
    path = faces[0][5]
    (printed,) = command.json("check", path)
    assert printed.pop("image") and printed["person"]["name"] == NAME
    bgr, grey = cv2.imread(path), cv2.imread(path, cv2.IMREAD_GRAYSCALE)
    forms = [
        *(path, str(path), path.read_bytes(), bytearray(path.read_bytes())),
        *(bgr, grey, grey[..., None], np.asfortranarray(bgr), bgr[::-1].copy()[::-1]),
        *(np.dstack([bgr, np.full_like(grey, alpha)]) for alpha in (0, 255)),
        np.broadcast_to(grey[..., None], bgr.shape),
    ]
    for form in forms:
        assert recognizer.identify(form) == [printed]
    assert [face["verified"] for face in recognizer.identify(faces[1][0], person=NAME)] == [False]
    with pytest.raises(NotFoundError):
        recognizer.identify(bgr, person="No one")


def test_a_transparent_array_reads_as_its_png_does():
    bgra = np.random.default_rng(0).integers(0, 256, (9, 7, 4), np.uint8)
    assert (pixels_of(bgra) == read_photo(cv2.imencode(".png", bgra)[1].tobytes())).all()


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (None, "not NoneType"),
        (Image.new("RGB", (9, 9)), "not Image"),
        (np.zeros((9, 9, 3)), "holds float64"),
        (np.zeros((9, 9), np.uint16), "holds uint16"),
        (np.zeros((0, 9, 3), np.uint8), "empty"),
        (np.zeros((3, 9, 9), np.uint8), "shape is (3, 9, 9)"),
        (np.zeros((1, 9, 9, 3), np.uint8), "shape is (1, 9, 9, 3)"),
        (np.zeros(9, np.uint8), "shape is (9,)"),
        (np.broadcast_to(np.uint8(0), (10**5, 10**5, 3)), "120 megapixels"),
        ("absent.jpg", "absent.jpg: "),
    ],
)
def test_every_call_names_what_is_wrong_with_a_picture(recognizer, tmp_path, picture, cause):
    calls = [
        recognizer.identify,
        lambda image: recognizer.enroll("Someone", image),
        lambda image: recognizer.camera("door").feed(image, 0),
    ]
    if picture is not None:  # which asks the daemon about a camera
        calls.append(lambda image: check(image, requests=f"ipc://{tmp_path}/unused"))
    for call in calls:
        with pytest.raises(InputError, match=re.escape(cause)):
            call(picture)


def test_check_sends_an_array_to_the_daemon_without_loss(tmp_path):
    bgr = np.random.default_rng(0).integers(0, 256, (9, 14, 3), np.uint8)[:, ::2]
    with publisher_in(tmp_path) as publisher:
        (asked,) = check(bgr, requests=publisher.endpoints["requests"])
    assert (np.asarray(Image.open(io.BytesIO(asked["image"]))) == bgr[..., ::-1]).all()


def test_enrolment_keeps_its_checks_and_never_fails_in_silence(recognizer, faces):
    with pytest.raises(NotEnrolledError, match=r"image 1: .*Subject A.*force=True") as refusal:
        recognizer.enroll("Impostor", cv2.imread(faces[0][6]))
    assert [result.status for result in refusal.value.results] == ["held"]
    with pytest.raises(NotEnrolledError, match="no picture"):
        recognizer.enroll("No one")
    with pytest.raises(InputError, match="name comes first"):
        recognizer.enroll(faces[3][0], "Subject D")

    array = cv2.imread(faces[3][0])
    results = recognizer.enroll("Subject D", array, faces[3][1].read_bytes(), np.zeros((50, 50), np.uint8))
    assert [result.status for result in results] == ["enrolled", "enrolled", "failed"]
    assert [result.status for result in recognizer.enroll("Subject D", array)] == ["unchanged"]
    assert recognizer.identify(faces[3][1])[0]["person"]["name"] == "Subject D"


def test_a_recordings_frames_give_the_events_that_scan_gives(recognizer, command, clips):
    scanned = command.json("scan", clips("passing"))
    camera = recognizer.camera("door", start=1_700_000_000)
    with av.open(clips("passing")) as video:
        events = fed(camera, (frame.to_ndarray(format="bgr24") for frame in video.decode())) + camera.close()
    assert told(events) == told(scanned) == A_VISIT
    assert events == json.loads(json.dumps(events)) == msgpack.unpackb(msgpack.packb(events))
    for ours, theirs in zip(events, scanned, strict=True):
        assert [*ours, "time_source"] == list(theirs)
        assert (ours["v"], ours["seq"], ours["camera"]) == (theirs["v"], theirs["seq"], "door")
        assert ours["stream_time"] == pytest.approx(theirs["stream_time"], abs=0.4)
        assert ours["time"] == pytest.approx(1_700_000_000 + ours["stream_time"], abs=0.002)


def test_a_buffer_may_be_reused_while_the_camera_holds_its_frames(recognizer, passing):
    frames = [*empty_room(1.2, SMALL), *passing]  # it sleeps through the arrival, and then goes back

    def through_one_buffer():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer
        buffer[:] = 0

    def sightings(frames):
        camera = recognizer.camera("door")
        events = fed(camera, frames) + camera.close()
        assert told(events) == A_VISIT
        return [(event["stream_time"], event["box"], event["distance"]) for event in events]

    reused = sightings(through_one_buffer())
    assert reused == sightings(frames)
    assert reused[0][0] < 1.7


def test_frames_may_be_grey_odd_sized_and_change_size_within_a_visit(recognizer, passing):
    larger = (cv2.resize(frame, (431, 243))[..., 0] for frame in passing[7:])
    assert story(recognizer.camera("door"), chain(passing[:7], larger)) == A_VISIT
    specks = [np.full(shape, 200, np.uint8) for shape in ((1, 1), (1, 301), (301, 2), (5, 5))]
    assert story(recognizer.camera("door"), (speck for speck in specks for _ in range(8))) == []
    assert recognizer.identify(specks[0]) == []


def test_what_it_held_asleep_is_seen_before_a_change_of_size(recognizer, passing):
    frames = chain(empty_room(0.1, SMALL), passing[:10], empty_room(0.5, (192, 108)))
    assert story(recognizer.camera("door"), frames) == A_VISIT


def test_a_bad_time_is_refused_and_the_camera_goes_on(recognizer, passing):
    camera, before = recognizer.camera("door"), time.time()
    events = camera.feed(passing[0], np.float32(5000))
    after = time.time()
    events += camera.feed(passing[0], Fraction(5000))
    for seconds in (4999, float("nan"), float("inf"), None, "5001", 10**400, 1000 * time.time()):
        with pytest.raises(InputError, match="seconds"):
            camera.feed(np.zeros((8, 8), np.uint8), seconds)
    with pytest.raises(InputError, match="40 megapixels"):
        camera.feed(np.zeros((6400, 6400, 3), np.uint8), 6000)
    events += fed(camera, passing, start=5000) + camera.close()
    assert told(events) == A_VISIT
    assert events[0]["stream_time"] == 5000
    assert before - 0.001 <= events[0]["time"] <= after + 0.001


def test_a_configured_camera_is_turned_and_masked_as_the_daemon_would(recognizer, command, passing):
    upright, turned = recognizer.camera("door"), recognizer.camera("turned")
    expected, events = fed(upright, passing), fed(turned, map(np.rot90, passing))
    assert told(events) == A_VISIT[:2]
    assert events[0]["box"] == pytest.approx(expected[0]["box"], abs=2)
    DrawnRegions(command.data_dir).replace("drawn", Regions(masks=[EVERYWHERE]))
    assert story(recognizer.camera("masked"), passing) == story(recognizer.camera("drawn"), passing) == []


def test_an_open_camera_follows_an_enrolment_and_another_processs_forget(recognizer, command, faces):
    there = list(walk(faces[2][3:], 1, SMALL))
    camera, closing = recognizer.camera("door"), recognizer.camera("hall")
    assert not any(event["person"] for event in fed(camera, there))
    (result, *_) = recognizer.enroll("Subject C", *faces[2][:4])
    edit(command.data_dir, result.person, external_id="Subject C's id")
    assert told(fed(camera, there[::-1], start=1))[-1][1] == told(fed(closing, there))[-1][1] == "Subject C"

    with Gallery(command.data_dir) as elsewhere:
        elsewhere.forget(result.person)
    for events in (fed(camera, there, start=2) + camera.close(), closing.close()):
        assert told(events) == [("corrected", None), ("forgotten", None), ("left", None)]
        assert events[1]["person"] == {"id": result.person.id}
        assert "Subject C" not in json.dumps(events)
    assert recognizer.identify(faces[2][0])[0]["person"] is None


def test_it_follows_a_merge_and_the_passing_of_an_end_date(with_resident, passing, faces, monkeypatch):
    class Later(date):
        today = classmethod(lambda _: date(2999, 1, 1))

    own = with_resident()
    with Recognizer(data_dir=own.data_dir, models=own.models) as recognizer:
        duplicate = recognizer.enroll("Duplicate", faces[0][4], force=True)[0].person
        resident = recognizer.enroll(NAME, faces[0][0])[0].person
        camera = recognizer.camera("door")
        edit(own.data_dir, merge(own.data_dir, duplicate, resident), end_date=date(2998, 12, 31))
        gone, *events = fed(camera, passing)
        assert (gone["person"], gone["merged_into"]) == ({"id": duplicate.id}, resident.id)
        assert told(events) == A_VISIT[:2]
        assert recognizer.identify(faces[0][5])[0]["person"] == resident.as_field()

        for module in ("events", "gallery.database"):
            monkeypatch.setattr(f"visaged.{module}.date", Later)
        assert told(fed(camera, passing[::-1], start=1) + camera.close()) == [
            ("corrected", None),
            ("left", None),
        ]
        assert recognizer.identify(faces[0][5])[0]["person"] is None


def test_threads_share_a_recognizer(recognizer, passing, faces):
    with ThreadPoolExecutor(5) as pool:
        stories = [pool.submit(story, recognizer.camera(id), passing) for id in "ab"]
        enrolled = pool.submit(recognizer.enroll, "Subject E", faces[4][0])
        answers = list(pool.map(recognizer.identify, faces[0][:4]))
    assert [each.result() for each in stories] == [A_VISIT] * 2
    assert enrolled.result()[0].status == "enrolled"
    assert [face["person"]["name"] for (face,) in answers] == [NAME] * 4


def test_once_closed_it_refuses_work_but_gives_the_last_events(command, passing):
    with Recognizer(data_dir=command.data_dir, models=command.models) as recognizer:
        assert any("yolox_nano.onnx" in warning for warning in recognizer.warnings)
        camera, closed = recognizer.camera("door"), recognizer.camera("hall")
        assert closed.close() == []
        with pytest.raises(VisagedError, match="closed"):
            closed.feed(passing[0], 0)
        events = fed(camera, passing)
    recognizer.close()
    for call in (
        lambda: recognizer.identify(passing[0]),
        lambda: recognizer.enroll(NAME, passing[0]),
        lambda: recognizer.camera("door"),
        lambda: camera.feed(passing[0], 9),
    ):
        with pytest.raises(VisagedError, match="closed"):
            call()
    assert told(events + camera.close()) == A_VISIT
    assert camera.close() == []


def test_it_leaves_its_callers_process_as_it_was(command, faces):
    program = """
import logging, os, signal, sys, threading, warnings
import visaged
assert "numpy" not in sys.modules
import cv2, PIL.Image

def state():
    pillows = [each for each in warnings.filters if "PIL" in str(each)]
    handlers = list(map(signal.getsignal, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)))
    logs = list(logging.root.handlers), logging.root.level, logging.getLogger("visaged").level
    variables = {name for name in os.environ if not name.startswith(("ORT_", "POT_", "KMP_"))}
    return pillows, handlers, logs, variables, cv2.getNumThreads(), PIL.Image.MAX_IMAGE_PIXELS

before = state()
with visaged.Recognizer() as recognizer:
    print(recognizer.identify(sys.argv[1])[0]["person"]["name"])
    recognizer.camera("door").feed(sys.argv[1], 0)
assert state() == before, (state(), before)
"""
    ours = ("_THREADS", "_THREADS_NUM")  # the tests' own process has set them
    env = {name: value for name, value in command.env.items() if not name.endswith(ours)}
    done = subprocess.run(
        [sys.executable, "-c", program, faces[0][5]], env=env, capture_output=True, text=True
    )
    assert done.stdout == f"{NAME}\n" and done.returncode == 0, done.stderr
    assert "yolox_nano.onnx" in done.stderr


def test_the_examples_in_the_manual(tmp_path, monkeypatch, models, faces, clips):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VISAGED_DATA_DIR", "data")
    monkeypatch.setenv("VISAGED_MODELS", str(models))
    cv2.imwrite("resident.jpg", cv2.imread(faces[0][4]))
    cv2.imwrite("visitor.jpg", cv2.imread(faces[0][5]))
    cv2.imwrite("two-people.jpg", np.hstack([cv2.imread(faces[person][0]) for person in (2, 1)]))
    (tmp_path / "door.mp4").symlink_to(clips("passing"))
    with redirect_stdout(io.StringIO()) as printed:
        exec("\n".join(blocks("library.md", "python")), {})
    first, *rest = printed.getvalue().splitlines()
    assert first.startswith("Resident 1 at [")
    assert rest == ["ambiguous with 2 faces", "verified: True", "Resident 1 came to the door"]
    with Gallery(tmp_path / "data") as gallery:
        assert [person.name for person in gallery.people()] == ["Resident 1", "Resident 2"]
        assert gallery.learned() == []
    assert [file.name for file in (tmp_path / "data").iterdir()] == ["gallery.db"]
