import json
import re
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from tests.commands import Visaged
from visaged.detection.photo_faces import faces_in
from visaged.engine import load_detector
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import files_in
from visaged.errors import InputError
from visaged.gallery.fitting import features_of
from visaged.gallery.photos import read_photo
from visaged.gallery.store import Gallery
from visaged.settings.root import Settings
from visaged.stills.checker import METHODS, Checker
from visaged.stills.rejection import Rejection
from visaged.stills.twodpca_index import prepare

PEOPLE = 8


def enrolled(data_dir, engine, people, pictures=5):
    settings, gallery = Settings(data_dir=data_dir), Gallery(data_dir)
    for number, own in enumerate(people):
        Enrolment(gallery, engine, settings).enrol(f"person {number}", files_in(own[:pictures]), force=True)
    return gallery, settings


def names(answers):
    return [answer["person"] and answer["person"]["name"] for answer in answers]


@pytest.fixture(scope="module")
def home(tmp_path_factory, engine, faces):
    gallery, settings = enrolled(tmp_path_factory.mktemp("data"), engine, faces[:PEOPLE])
    with gallery:
        yield gallery, settings


@pytest.fixture(scope="module")
def checker(home, engine):
    return Checker(home[0], engine, home[1])


@pytest.fixture
def command(home, models):
    return Visaged(home[1].data_dir, models)


@pytest.mark.parametrize(("method", "fewest"), [("embedding", 15), ("2dpca", 11)])
def test_names_the_enrolled_and_no_stranger(checker, faces, method, fewest):
    def name(path):
        [found] = names(checker.check(read_photo(path), method))
        return found

    own = [(f"person {number}", name(path)) for number in range(PEOPLE) for path in faces[number][5:7]]
    assert all(found in (truth, None) for truth, found in own)
    assert sum(found == truth for truth, found in own) >= fewest
    assert {name(path) for stranger in faces[PEOPLE:] for path in stranger[:2]} == {None}


@pytest.mark.parametrize(("people", "pictures"), [(1, 1), (1, 5), (2, 1)])
def test_2dpca_keeps_its_threshold_in_the_smallest_galleries(tmp_path, engine, faces, people, pictures):
    gallery, settings = enrolled(tmp_path, engine, faces[:people], pictures)
    with gallery:
        checker = Checker(gallery, None, settings)
        assert names(checker.check(read_photo(faces[0][0]), "2dpca")) == ["person 0"]
        strangers = [names(checker.check(read_photo(own[0]), "2dpca")) for own in faces[people:20]]
        assert strangers == [[None]] * len(strangers)


def test_the_threshold_tightens_with_the_gallery_and_the_rate():
    threshold = Rejection.read().threshold
    assert threshold(0.003, 1) > threshold(0.003, 100) > threshold(0.0003, 100) > threshold(1e-6, 10**6) > 0


def test_each_face_gets_a_line_with_the_deciding_methods_candidate(command, faces, tmp_path):
    row = [cv2.copyMakeBorder(cv2.imread(own[0]), *[30] * 4, 0) for own in (faces[2], faces[20], faces[1])]
    cv2.imwrite(tmp_path / "three.png", np.hstack(row))
    lines = command.json("check", tmp_path / "three.png")
    assert names(lines) == ["person 2", None, "person 1"]
    assert {(line["image"], line["method"]) for line in lines} == {(str(tmp_path / "three.png"), "embedding")}
    assert [(line["box"][0] + line["box"][2] // 2) // 152 for line in lines] == [0, 1, 2]
    known, stranger = lines[0]["2dpca"], lines[1]["2dpca"]
    assert known["candidate"] == lines[0]["person"]
    assert stranger["candidate"] is None
    assert lines[0]["candidate"] == lines[0]["person"]
    assert known["distance"] < known["threshold"] < stranger["distance"]
    assert lines[0]["distance"] < lines[1]["distance"]
    printed = command("check", tmp_path / "three.png").stdout.splitlines()
    assert re.findall(r"person \d", printed[1]) == [lines[1]["candidate"]["name"]]
    assert "; 2D-PCA: person 2 at" in printed[0] and "; 2D-PCA: no one at" in printed[1]


def test_a_strangers_candidate_is_the_embeddings_nearest_and_never_2dpcas(checker, engine, faces):
    photo = read_photo(faces[20][0])
    (face,) = faces_in(photo, engine.detector)
    _, nearest = next(checker.gallery_index.candidates(features_of(face.portrait, engine)[None]))
    [by_embedding], [by_pixels] = (checker.check(photo, method) for method in METHODS)
    assert (by_embedding["person"], by_embedding["candidate"]) == (None, nearest.as_field())
    assert (by_pixels["candidate"], by_pixels["2dpca"]["candidate"]) == (None, None)


def test_2dpca_needs_no_model_on_a_gallery_that_the_network_enrolled(home, faces, tmp_path):
    command = Visaged(home[1].data_dir, models=tmp_path)
    [line] = command.json("check", faces[3][1], "--method", "2dpca")
    assert (names([line]), line["method"], line["distance"]) == (
        ["person 3"],
        "2dpca",
        line["2dpca"]["distance"],
    )
    assert ".onnx" in command("check", faces[3][1], succeeds=False).stderr


def test_a_claim_is_answered_by_exit_status(command, faces):
    def status(name, *images):
        return command("check", *images, "--person", name, succeeds=None).returncode

    assert status("PERSON 1", faces[1][5]) == 0
    assert status("person 1", faces[1][5], faces[2][5]) == 1
    assert status("nobody", faces[1][5]) == 2


def test_the_batch_goes_on_past_bad_pictures(command, faces, tmp_path):
    (tmp_path / "text.jpg").write_text("not a picture")
    cv2.imwrite(tmp_path / "wall.png", np.full((240, 320), 90, np.uint8))
    images = [tmp_path / "gone.jpg", tmp_path / "text.jpg", tmp_path, tmp_path / "wall.png", faces[0][5]]
    done = command("check", *images, "--json", succeeds=False)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 2
    assert [line["reason"] for line in lines] == [*["unreadable"] * 3, "no_face", None]
    assert names(lines) == [*[None] * 4, "person 0"]
    assert [line["live"] for line in lines] == [None] * 5
    assert "No such file" in lines[0]["error"]


def test_an_empty_gallery_says_so(visaged, faces):
    assert "no one is enrolled yet" in visaged("check", faces[0][0], "--method", "2dpca").stdout


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (3, 4000), (4000, 3)])
def test_a_sliver_of_a_picture_has_no_face(checker, method, shape):
    assert checker.check(np.zeros((*shape, 3), np.uint8), method) == []


@pytest.mark.parametrize("method", METHODS)
def test_a_flawed_face_is_never_named(checker, faces, method):
    [answer] = checker.check(cv2.GaussianBlur(read_photo(faces[0][0]), (0, 0), 4), method, "person 0")
    assert (answer["person"], answer["verified"], answer["reason"]) == (None, False, "blurred")
    assert answer["candidate"] is None


@pytest.mark.parametrize(
    ("score", "wall", "method", "live"),
    [
        (0.9, (30, 90, 200), "embedding", True),
        (0.01, (30, 90, 200), "embedding", False),
        (0.01, (90, 90, 90), "embedding", None),
        (0.01, (30, 90, 200), "2dpca", None),
        (None, (30, 90, 200), "embedding", None),
    ],
)
def test_liveness_is_reported_and_withholds_no_name(home, engine, faces, score, wall, method, live):
    model = score and SimpleNamespace(enlargement=2, side=32, score=lambda _: score)
    photo = cv2.copyMakeBorder(read_photo(faces[0][0]), 0, 40, 0, 0, cv2.BORDER_CONSTANT, value=wall)
    [answer] = Checker(home[0], replace(engine, liveness=model), home[1]).check(photo, method, "person 0")
    assert (answer["live"], answer["verified"]) == (live, True)


def test_an_unknown_method_is_refused(checker, faces):
    with pytest.raises(InputError, match="use embedding or 2dpca"):
        checker.check(read_photo(faces[0][0]), "eigenfaces")


def test_2dpca_obeys_this_is_not_them_and_forget(tmp_path, engine, faces):
    gallery, settings = enrolled(tmp_path, engine, faces[:2], pictures=3)
    mistaken, person = cv2.GaussianBlur(read_photo(faces[0][0]), (0, 0), 1), gallery.named("person 0")
    cascade = load_detector(Settings(engine="classic"))
    with gallery:
        assert names(Checker(gallery, None, settings).check(mistaken, "2dpca")) == ["person 0"]
        portraits = tuple(face.portrait for face in faces_in(mistaken, cascade))
        Enrolment(gallery, engine, settings).disown(person, portraits)
        [answer] = Checker(gallery, None, settings).check(mistaken, "2dpca")
        assert answer["person"] is None
        cached = [row.vector for row in prepare(gallery, cascade) if row.person.id == person.id]
        assert cached[0]
        gallery.forget(person)
        [answer] = Checker(gallery, None, settings).check(mistaken, "2dpca")
        assert (answer["candidate"], answer["reason"]) == (None, "no_match")
    assert not any(cached[0][:200] in path.read_bytes() for path in tmp_path.iterdir() if path.is_file())
