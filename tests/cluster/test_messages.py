"""What passes between a supervisor and a worker, on one machine or several."""

from dataclasses import fields, replace
from datetime import date

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.events.support import event
from visaged.cluster.parts import PART_BYTES, Assembler, split
from visaged.cluster.protocol import WIRE, IndexDifference
from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.fitting import feature_space
from visaged.gallery.records import NewPicture
from visaged.jobs import context
from visaged.plugins import no_progress
from visaged.processes.assigned import AssignedCameras
from visaged.processes.messages import WORKER_WIRE, Assignment, ConnectionChange, Reported
from visaged.processes.packing import pack_index, pack_lesson, unpack_index, unpack_lesson
from visaged.processes.wire import MessageError, VersionError
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.records import PORTRAIT_SIDE, Box, Face
from visaged.settings.cluster import ClusterSettings
from visaged.settings.root import Settings
from visaged.visits.visit import Lesson

CHANCE = np.random.default_rng(0)


def views(count):
    return CHANCE.standard_normal((count, 128), np.float32) + 2 * CHANCE.standard_normal(128, np.float32)


def test_a_message_is_versioned_msgpack():
    packed = WORKER_WIRE.dumps(ConnectionChange("door", None))
    assert msgpack.unpackb(packed) == [
        1,
        "ConnectionChange",
        {"camera": "door", "failure": None, "substream": False},
    ]
    with pytest.raises(VersionError, match="version 2"):
        WORKER_WIRE.loads(b"\x93\x02" + packed[2:])


def test_an_error_keeps_its_kind_and_its_words():
    error = WORKER_WIRE.loads(WORKER_WIRE.dumps(InputError("no picture")))
    assert (type(error), str(error)) == (InputError, "no picture")


@given(st.integers(0), st.binary(max_size=4), st.integers(0, 4))
def test_a_damaged_message_is_read_or_refused_and_raises_nothing_else(place, junk, dropped):
    packed = WIRE.dumps(Reported(event(), (b"face",)))
    place %= len(packed)
    try:
        assert isinstance(WIRE.loads(packed[:place] + junk + packed[place + dropped :]), Reported)
    except MessageError as error:
        assert str(error)


def test_a_camera_arrives_with_its_password_and_its_sources_options(tmp_path):
    (tmp_path / "password").write_text("first\n")
    camera = {
        "url": "rtsp://viewer@camera.invalid/1",
        "password_file": tmp_path / "password",
        "transport": "udp",
    }
    settings, cameras = Settings(cameras=[camera | {"aspect": "16:9"}]), AssignedCameras(tmp_path)

    def received():
        assignment = Assignment(settings.recognition, tuple(cameras.by_id.values()), False)
        return WORKER_WIRE.loads(WORKER_WIRE.dumps(assignment)).cameras[0]

    cameras.configure(settings.cameras)
    first = received()
    (tmp_path / "password").write_text("second\n")
    assert (first.address().passwords, first.options, first.aspect) == (
        ("first",),
        {"transport": "udp"},
        16 / 9,
    )
    assert not cameras.refresh()
    cameras.note_connection("cam1", substream=False, has_failed=True)
    assert cameras.refresh()
    assert received().address().passwords == ("second",) and received().connects_like(first)


@pytest.mark.parametrize("people", [0, 1, 6, 210])
def test_an_index_searches_alike_once_it_is_unpacked(engine, people):
    alike = 6 * views(1)  # so that a small gallery has a cohort
    enrolled = [
        Enrolled(
            Person(f"p{n}", f"Resident {n}", f"x{n}", ("staff",), date(2030, 1, 1)),
            views(1 + n % 5) + alike,
            views(2) if n % 2 else None,
            views(2) + alike if n % 3 else None,
        )
        for n in range(people)
    ]
    index = replace(GalleryIndex.fit(enrolled, engine.calibration, 0.01, 7), ended=frozenset(["p0"][:people]))
    copy = unpack_index(WORKER_WIRE.loads(WORKER_WIRE.dumps(pack_index(index))))
    plain = {"version", "people", "calibration", "false_name_rate", "entries", "site_tail", "ended"}
    assert {each.name for each in fields(index)} == plain | {
        "projection",
        "index",
        "impostors",
        "anchors",
        "cohort",
    }
    assert all(getattr(copy, key) == getattr(index, key) for key in plain)
    assert (bool(copy.cohort), copy.tightening) == (people == 6, index.tightening)
    for each in enrolled[:6]:
        probe = each.features if each.impostors is None else each.impostors
        assert list(copy.candidates(probe)) == list(index.candidates(probe))
        assert copy.anchor_distance(each.person, probe) == index.anchor_distance(each.person, probe)


def test_a_lesson_arrives_whole_or_is_refused():
    portrait = CHANCE.integers(256, size=(PORTRAIT_SIDE, PORTRAIT_SIDE, 3), dtype=np.uint8)
    lesson = Lesson(Person("p", "Resident 1"), (Face(Box(1, 2, 3, 4), portrait, 0.5, None),), views(1))
    copy = unpack_lesson(pack_lesson(lesson))
    assert copy.person == lesson.person
    assert (copy.faces[0].portrait == portrait).all() and (copy.features == lesson.features).all()
    for packed in (b"junk", pack_lesson(replace(lesson, features=views(1) * np.nan))):
        with pytest.raises(MessageError):
            unpack_lesson(packed)


@pytest.mark.parametrize(("url", "rows"), [("nats://127.0.0.1", [1, 0, 42]), (None, [41, 40, 42])])
def test_a_large_gallery_in_a_cluster_changes_by_a_difference(
    gallery, settings, engine, monkeypatch, url, rows
):
    monkeypatch.setattr("visaged.recognition.gallery_index.LARGE_GALLERY", 40)
    monkeypatch.setattr(context, "load_engine", lambda *_: engine)
    settings = settings.model_copy(update={"cluster": ClusterSettings(url=url)})

    def add(name):
        space, detector = feature_space(engine), engine.detector.name
        vectors = [each.tobytes() for each in views(2)]
        gallery.add(name, [NewPicture(each, detector, "", space=space, vector=each) for each in vectors])

    for number in range(40):
        add(f"Resident {number}")
    jobs = context.JobContext(settings, no_progress, lambda: None)
    held, sent = pack_index(jobs.gallery_index), []
    changes = [
        lambda: add("Subject A"),
        lambda: gallery.forget(gallery.named("Resident 0")),
        lambda: [add(name) for name in ("Subject B", "Subject C")],  # too many for the old projection
    ]
    for change in changes:
        change()
        new = pack_index(jobs.gallery_index)
        difference = WIRE.loads(WIRE.dumps(IndexDifference.between(held, new)))
        sent.append(len(difference.changed.rows))
        held = difference.applied_to(held)
        assert held == new
    assert sent == rows


@pytest.mark.parametrize("size", [0, 1, PART_BYTES, 2 * PART_BYTES + 1])
def test_parts_are_joined_unless_the_start_is_missing_or_the_whole_too_long(size):
    payload, assembler = CHANCE.bytes(size), Assembler(3 * PART_BYTES)
    *early, whole = [assembler.add("a", part) for part in split(payload)]
    assert (whole, any(early)) == (payload, False)
    assert not any(assembler.add("a", part) for part in list(split(payload))[1:])
    assert not any(assembler.add("a", part) for part in split(payload + bytes(3 * PART_BYTES)))
