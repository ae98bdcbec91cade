"""When the pipeline asks a body detector or a liveness model, with stand-ins for both."""

from dataclasses import replace
from itertools import chain

import cv2
import numpy as np
import pytest

from tests.footage.scenes import dawn
from visaged.capture.pixels import lifted
from visaged.demo.sample import empty_room, film, walk
from visaged.detection.bodies import misfit
from visaged.evaluation.calibrating import enrolled_from
from visaged.pipeline.camera import Pipeline
from visaged.pipeline.recording import packets_of, played
from visaged.recognition.gallery_index import GalleryIndex
from visaged.records import Body, Box, Face
from visaged.settings.recognition import RecognitionSettings
from visaged.tracking.decoys import is_animal
from visaged.tracking.tracker import Track

SETTINGS = RecognitionSettings()
LEFT, RIGHT = ((0, 0), (0.5, 0), (0.5, 1), (0, 1)), ((0.5, 0), (1, 0), (1, 1), (0.5, 1))


class GreenFigures:
    """Takes whatever is plainly green for a person."""

    smallest_body = 64

    def __init__(self):
        self.calls = 0

    def detect(self, image):
        self.calls += 1
        box = Box(*cv2.boundingRect(np.uint8(image[..., 1] > image[..., 2] + 60.0)))
        return [Body(box, 0.9)] if box.area else []


class AllPhotos:
    enlargement, side = 2, 32

    def score(self, surroundings):
        return 0.0


def figure(width=170):
    """Crosses the left half of the room."""
    for step, room in enumerate(empty_room(3)):
        room[40 : 40 + 2 * width, 20 + 2 * step : 20 + 2 * step + width] = 40, 200, 40
        yield room


def darkened(pictures):
    return (picture // 6 for picture in pictures)


@pytest.fixture(scope="module")
def gallery_index(engine, faces):
    people = enrolled_from([("s0", picture) for picture in faces[0][:3]], engine, SETTINGS)
    return GalleryIndex.fit(people, engine.calibration, SETTINGS.false_name_rate)


@pytest.fixture
def watch(tmp_path, engine, gallery_index):
    def watch(pictures, bodies=None, liveness=None, **outlines):
        own = replace(engine, bodies=bodies, liveness=liveness)
        pipeline = Pipeline("door", own, gallery_index, SETTINGS, **outlines)
        clip = film(tmp_path / "clip.mp4", pictures)
        return [report.event for report in played(packets_of(str(clip)), pipeline)]

    return watch


def kinds(events):
    return [event["type"] for event in events]


def test_a_body_with_no_face_is_a_visit_with_its_box(watch):
    appeared, left = watch(chain(empty_room(1), figure()), GreenFigures())
    assert (appeared["type"], left["outcome"], left["face_seen"], left["live"]) == (
        "appeared",
        "unclear",
        False,
        None,
    )
    assert left["box"] == pytest.approx([108, 40, 170, 320], abs=12)


def test_a_body_too_far_off_for_its_face_is_no_visit(watch):
    assert watch(chain(empty_room(1), figure(width=50)), GreenFigures()) == []


@pytest.mark.parametrize(
    ("outlines", "visits"),
    [({"zones": [LEFT]}, 1), ({"zones": [RIGHT]}, 0), ({"masks": [LEFT]}, 0), ({"masks": [RIGHT]}, 1)],
)
def test_zones_and_masks_apply_to_bodies(watch, outlines, visits):
    assert kinds(watch(chain(empty_room(1), figure()), GreenFigures(), **outlines)).count("left") == visits


def test_no_body_is_sought_while_a_known_face_explains_all_movement(watch, faces):
    there, calls = list(walk(faces[0][3:4], 6)), []
    for pictures in (there[:30], there):
        events = watch(chain(empty_room(1), pictures), bodies := GreenFigures())
        assert kinds(events) == ["appeared", "identified", "left"]
        calls.append(bodies.calls)
    assert calls[0] == calls[1] > 0


def test_lifting_raises_the_dim_keeps_highlights_apart_and_spares_the_bright():
    levels = np.uint8([[0, 20, 200, 255]])
    black, subject, highlight, white = lifted(levels, 20)[0]
    assert (black, white) == (0, 255) and 60 <= subject <= 80 and highlight < 250
    assert lifted(levels, 100) is levels


def test_a_body_in_the_dark_is_lifted_for_the_detector(watch):
    assert GreenFigures().detect(next(darkened(figure()))) == []
    assert kinds(watch(darkened(chain(empty_room(1), figure())), GreenFigures())) == ["appeared", "left"]


def test_someone_whom_dawn_reveals_is_one_visit(watch, faces):
    motionless = next(walk(faces[0][3:4], size=(384, 216)))
    assert kinds(watch(dawn(motionless), GreenFigures())) == ["appeared", "identified", "left"]


@pytest.mark.parametrize(
    ("coloured", "verdict", "live"),
    [
        (np.s_[:0], "identified", None),
        (np.s_[4:20, 10:200], "identified", None),
        (np.s_[:70], "spoof", False),
    ],
    ids=["all grey", "a coloured caption", "a colour scene"],
)
def test_a_grey_face_is_judged_only_in_a_colour_scene(watch, faces, coloured, verdict, live):
    pictures = [*empty_room(1), *walk(faces[0][3:5])]
    for picture in pictures:
        picture[coloured] = 30, 90, 200
    events = watch(pictures, liveness=AllPhotos())
    assert (kinds(events), events[1]["live"]) == (["appeared", verdict, "left"], live)


def test_a_body_whom_dawn_reveals_is_one_visit(watch):
    motionless = cv2.resize(next(figure(width=230)), (384, 216))
    assert kinds(watch(dawn(motionless), GreenFigures())) == ["appeared", "left"]


def test_a_head_that_is_taken_for_a_body_is_the_same_person():
    assert misfit(Body(Box(152, 83, 143, 181), 0.9), Box(173, 127, 109, 142)) < 1
    assert misfit(Body(Box(300, 83, 143, 181), 0.9), Box(173, 127, 109, 142)) >= 1


@pytest.mark.parametrize(("face_score", "animal_score", "expected"), [(0.9, 0.45, False), (0.87, 0.87, True)])
def test_only_a_sure_animal_outweighs_a_sure_face(face_score, animal_score, expected):
    face = Face(Box(40, 40, 60, 80), np.zeros((1, 1, 3), np.uint8), 0.9, None, score=face_score)
    animal = Body(Box(0, 0, 160, 160), animal_score, animal=True)
    assert is_animal(Track(face.box, 0, face, 0), [animal]) == expected
