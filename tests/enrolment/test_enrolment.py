import io
import os
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from visaged.detection.photo_faces import faces_in
from visaged.engine import load_engine
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import FileInput, VisitInput, files_in
from visaged.enrolment.likeness import Likeness
from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.fitting import feature_space, features_of, load_enrolled, load_gallery_index
from visaged.gallery.photos import read_photo
from visaged.recognition.gallery_index import Enrolled
from visaged.visits.verdict import judge


def statuses(results):
    return [result.status for result in results]


def portrait_in(photo, engine):
    (face,) = faces_in(read_photo(photo), engine.detector)
    return face.portrait


@pytest.fixture
def together(tmp_path):
    """A photo of several people side by side, each at their own scale."""

    def together(*pictures, scales=None):
        canvas = np.full((420, 320 * len(pictures), 3), 60, np.uint8)
        for place, (picture, scale) in enumerate(zip(pictures, scales or [2] * len(pictures), strict=True)):
            face = cv2.resize(cv2.imread(picture), None, fx=scale, fy=scale)
            canvas[40 : 40 + face.shape[0], 320 * place + 20 :][:, : face.shape[1]] = face
        path = tmp_path / f"group-{len(list(tmp_path.glob('group-*')))}.png"
        cv2.imwrite(path, canvas)
        return path

    return together


@pytest.fixture
def named(gallery, engine, settings):
    def named(photo):
        features = features_of(portrait_in(photo, engine), engine)
        person = judge(load_gallery_index(gallery, engine, settings), features[None]).person
        return person and person.name

    return named


def test_enrolling_a_file_again_changes_nothing(enrol, gallery, faces, tmp_path):
    copy = shutil.copy(faces[0][0], tmp_path / "copy.pgm")
    assert statuses(enrol("A", faces[0][0], copy, faces[0][1])) == ["enrolled", "unchanged", "enrolled"]
    before = gallery.version(), gallery.listings()
    assert statuses(enrol("a", copy, faces[0][1])) == ["unchanged", "unchanged"]
    assert statuses(enrol("a", copy, face=1)) == ["unchanged"]
    assert (gallery.version(), gallery.listings()) == before


def test_a_folder_gets_a_line_for_each_file(enrol, faces, tmp_path):
    folder = tmp_path / "folder"
    for name, content in {
        ".DS_Store": b"\0\0\0\1Bud1",
        "._good.pgm": b"\0\5\26\7",
        "Thumbs.db": b"\xd0\xcf\x11\xe0",
        "broken.jpg": b"\xff\xd8\xff\xe0 and no more",
        "empty.mp4": b"",
        "notes.txt": b"FFmpeg would play this as a video.\n" * 200,
        "wall.png": cv2.imencode(".png", np.full((200, 200), 90, np.uint8))[1].tobytes(),
        os.fsdecode(b"deeper/caf\xe9.pgm"): faces[0][0].read_bytes(),
        "@eaDir/thumbnail.pgm": faces[0][1].read_bytes(),
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "deeper" / "circle").symlink_to(folder)
    os.mkfifo(folder / "pipe.jpg")
    results = enrol("A", folder, tmp_path / "missing.jpg", folder / "notes.txt")
    assert [(result.file.rpartition("/")[2], result.status, result.reason) for result in results] == [
        (".DS_Store", "ignored", "a file manager's own file"),
        ("._good.pgm", "ignored", "a file manager's own file"),
        ("Thumbs.db", "ignored", "a file manager's own file"),
        ("broken.jpg", "failed", results[3].reason),
        ("empty.mp4", "failed", "damaged, or neither a photo nor a clip"),
        ("notes.txt", "ignored", "neither a photo nor a clip"),
        ("pipe.jpg", "failed", "not an ordinary file"),
        ("wall.png", "failed", "no face was found that is clear enough"),
        ("caf\udce9.pgm", "enrolled", None),
        ("missing.jpg", "failed", "no such file"),
        ("notes.txt", "failed", "damaged, or neither a photo nor a clip"),
    ]
    assert "damaged" in results[3].reason


def test_a_flawed_face_is_refused_with_the_reason(enrol, gallery, faces, tmp_path):
    cv2.imwrite(tmp_path / "soft.png", cv2.GaussianBlur(cv2.imread(faces[0][0]), (0, 0), 5))
    (result,) = enrol("A", tmp_path / "soft.png")
    assert (result.status, result.reason) == ("held", "the face is too blurred")
    assert (gallery.people(), gallery.version()) == ([], 0)


def test_several_faces_are_listed_and_one_is_taken_by_number(enrol, gallery, faces, together, named):
    photo = together(faces[0][0], faces[1][0], faces[2][0])
    (result,) = enrol("B", photo)
    assert result.status == "ambiguous"
    assert [(each.face, each.box[0] // 320) for each in result.faces] == [(1, 0), (2, 1), (3, 2)]
    assert read_photo(result.faces[1].png).shape == (160, 160, 3)
    assert enrol("B", photo, face=4)[0].reason == "it has no face 4: it shows 3"
    assert gallery.people() == []

    assert statuses(enrol("B", photo, face=2)) == ["enrolled"]
    assert [named(faces[subject][1]) for subject in range(3)] == [None, "B", None]


@pytest.mark.parametrize("at_once", [False, True])
def test_the_face_that_agrees_with_their_other_pictures_is_taken(enrol, faces, together, at_once):
    photo = together(faces[0][0], faces[1][0], scales=[3, 1.2])
    results = enrol("B", photo, faces[1][1]) if at_once else enrol("B", faces[1][1]) and enrol("B", photo)
    assert (results[0].status, results[0].face) == ("enrolled", 2)


def test_group_photos_alone_do_if_they_share_one_face_only(enrol, faces, together):
    couple = [together(faces[0][shot], faces[1][shot]) for shot in range(2)]
    assert statuses(enrol("B", *couple)) == ["ambiguous", "ambiguous"]
    results = enrol("B", couple[0], together(faces[1][1], faces[2][0]))
    assert [(result.status, result.face) for result in results] == [("enrolled", 2), ("enrolled", 1)]


def test_a_face_in_the_background_is_passed_over_and_reported(enrol, faces, together):
    (result,) = enrol("B", together(faces[0][0], faces[1][0], scales=[1, 3]))
    assert (result.status, result.face) == ("enrolled", 2)
    assert "background" in result.reason


def test_a_misfit_is_held_back_until_forced(enrol, faces):
    assert statuses(enrol("A", faces[1][0], *faces[0][:2])) == ["held", "enrolled", "enrolled"]
    assert enrol("A", faces[2][0])[0].reason == "the face does not fit their other pictures"
    assert statuses(enrol("A", faces[2][0], force=True)) == ["enrolled"]


def test_two_people_under_one_new_name_are_both_held_back(enrol, gallery, faces):
    assert statuses(enrol("A", faces[0][0], faces[1][0])) == ["held", "held"]
    assert gallery.people() == []


def test_someone_elses_face_is_held_back_with_their_name(enrol, faces):
    enrol("A", *faces[0][:2])
    stray, own = enrol("B", faces[0][2], faces[1][0])
    assert (stray.status, stray.reason) == ("held", "the face matches A, who is enrolled already")
    assert own.status == "enrolled"
    assert statuses(enrol("Twin", faces[0][2], force=True)) == ["enrolled"]


def test_uploads_and_visits_enrol_as_files_do(gallery, engine, settings, faces, named):
    enrolment = Enrolment(gallery, engine, settings)
    visit = VisitInput("visit", tuple(portrait_in(photo, engine) for photo in faces[1][:3]))
    assert statuses(enrolment.enrol("A", [FileInput("upload.jpg", faces[0][0].read_bytes())])) == ["enrolled"]
    assert statuses(enrolment.enrol(gallery.named("A"), [visit])) == ["held"]
    assert statuses(enrolment.enrol("B", [visit])) == ["enrolled"]
    assert statuses(enrolment.enrol("B", [visit])) == ["unchanged"]
    assert [named(faces[0][1]), named(faces[1][3])] == ["A", "B"]


def as_sent(portrait, flaw=None):
    jpeg = io.BytesIO()
    Image.fromarray(portrait[..., ::-1]).save(jpeg, "JPEG", quality=95, comment=flaw)
    return jpeg.getvalue()


@pytest.mark.parametrize(
    ("comment", "blur", "reason"),
    [("small", 0.1, "too small"), ("damaged", 0.1, "damaged"), (None, 4, "too blurred")],
)
def test_a_visits_flawed_face_is_held_as_a_photos_is(gallery, engine, settings, faces, comment, blur, reason):
    flawed = as_sent(cv2.GaussianBlur(portrait_in(faces[0][0], engine), (0, 0), blur), comment)
    enrolment = Enrolment(gallery, engine, settings)
    (held,) = enrolment.enrol("A", [VisitInput("visit", (flawed,))])
    assert (held.status, gallery.people()) == ("held", []) and reason in held.reason
    (mixed,) = enrolment.enrol(
        "A", [VisitInput("visit", (flawed, as_sent(portrait_in(faces[0][1], engine))))]
    )
    assert (mixed.status, len(mixed.pictures)) == ("enrolled", 1)
    assert statuses(enrolment.enrol("A", [VisitInput("visit", (flawed,))], force=True)) == ["enrolled"]


def test_a_distorted_face_is_never_kept(enrol, gallery, engine, settings, faces):
    person = enrol("A", faces[0][0])[0].person
    portraits = (as_sent(portrait_in(faces[0][1], engine), "distorted"),)
    enrolment = Enrolment(gallery, engine, settings)
    for who, force in ((person, False), (person, True), ("B", True)):
        (result,) = enrolment.enrol(who, [VisitInput("visit", portraits)], force=force)
        assert result.status == "failed" and "squeezed or turned" in result.reason
    with pytest.raises(InputError, match="squeezed or turned"):
        enrolment.disown(person, portraits)
    assert (gallery.people(), len(gallery.pictures(person))) == ([person], 1)


def test_a_disowned_face_no_longer_takes_the_name(enrol, gallery, engine, settings, faces, named):
    person = enrol("A", faces[0][0])[0].person
    assert named(faces[0][1]) == "A"
    Enrolment(gallery, engine, settings).disown(person, [portrait_in(faces[0][1], engine)])
    assert [named(faces[0][0]), named(faces[0][1])] == ["A", None]


def test_another_engine_needs_no_new_enrolment(enrol, gallery, engine, settings, faces):
    for subject in range(3):
        enrol(f"s{subject}", *faces[subject][:3])
    classic = load_engine(settings.model_copy(update={"engine": "classic"}))
    version = gallery.version()
    assert not any(row.vector for row in gallery.features(feature_space(classic)))

    gallery_index = load_gallery_index(gallery, classic, settings)

    for subject in range(3):
        features = features_of(portrait_in(faces[subject][0], classic), classic)
        assert next(gallery_index.candidates(features[None]))[1].name == f"s{subject}"
    assert all(row.vector for each in (engine, classic) for row in gallery.features(feature_space(each)))
    assert gallery.version() == gallery_index.version == version


def test_the_classic_engine_takes_ordinary_photos(gallery, settings, faces):
    classic = settings.model_copy(update={"engine": "classic"})
    batches = [(f"s{subject}", files_in(faces[subject][:4])) for subject in range(8)]
    outcomes = Enrolment(gallery, load_engine(classic), classic).enrol_each(batches)
    assert [statuses(results) for results in outcomes] == [["enrolled"] * 4] * 8


def test_a_likeness_counts_for_less_in_a_larger_gallery(engine):
    """Or else each new person would be likelier than the last to be taken for someone else."""
    axes = np.eye(128, dtype=np.float32)
    crowd = [Enrolled(Person(str(row), ""), axes[[2 + row % 126]]) for row in range(2000)]
    resident = Enrolled(Person("resident", "Resident"), axes[[0]])

    def taken_for_resident(others):
        likeness = Likeness([resident, *others], engine.calibration)
        angles = np.linspace(0, np.pi / 2, 50, dtype=np.float32)
        probes = np.cos(angles)[:, None] * axes[0] + np.sin(angles)[:, None] * axes[1]
        return sum(likeness.someone_else(probe[None], None) == resident.person for probe in probes)

    assert 0 < taken_for_resident(crowd) < taken_for_resident(crowd[:20]) < taken_for_resident([])


def test_cached_features_are_those_of_the_stored_portraits(enrol, gallery, engine, faces):
    (result,) = enrol("A", faces[0][0])
    (enrolled,) = load_enrolled(gallery, engine)
    assert np.allclose(
        enrolled.features, features_of(gallery.portrait(result.pictures[0]), engine), atol=1e-5
    )
