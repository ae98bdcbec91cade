from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest

from visaged.demo.sample import empty_room, film, walk
from visaged.detection.photo_faces import faces_in
from visaged.engine import load_engine
from visaged.settings.root import Settings
from visaged_plugins.histograms import DIRECTIONS, gradient_histograms


@pytest.fixture(scope="module")
def classic(tmp_path_factory):
    return load_engine(Settings(engine="classic", models=tmp_path_factory.mktemp("no-models")))


def framed(path):
    return cv2.copyMakeBorder(cv2.imread(path), 24, 24, 34, 34, cv2.BORDER_REPLICATE)


def eye_spans_apart(found, truth):
    return np.linalg.norm(found - truth, axis=1).mean() / np.linalg.norm(truth[1] - truth[0])


def test_landmarks_agree_with_yunet_on_a_face_it_was_not_fitted_to(classic, engine):
    image = cv2.imread(Path(find_spec("skimage").origin).parent / "data" / "astronaut.png")[:256, 100:356]
    ours, theirs = (
        max(each.detector.detect(image), key=lambda found: found.score) for each in (classic, engine)
    )
    assert ours.score > 0.7
    assert ours.box.overlap(theirs.box) > 0.6
    assert eye_spans_apart(ours.landmarks, theirs.landmarks) < 0.12


@pytest.mark.parametrize(("degrees", "scale"), [(10, 1), (-10, 0.6), (0, 0.5)])
def test_landmarks_follow_a_tilted_or_distant_face(classic, faces, degrees, scale):
    matrix, errors = cv2.getRotationMatrix2D((80, 80), degrees, scale), []
    for image in (framed(own[0]) for own in faces[:8]):
        [upright] = classic.detector.detect(image)
        for found in classic.detector.detect(cv2.warpAffine(image, matrix, (160, 160), borderMode=1))[:1]:
            errors.append(eye_spans_apart(found.landmarks, cv2.transform(upright.landmarks[None], matrix)[0]))
    assert len(errors) >= 7
    assert np.median(errors) < 0.05


def test_a_face_that_fills_the_picture_is_found(classic, faces):
    for own in faces[:10]:
        assert [face.flaw for face in faces_in(cv2.imread(own[0])[15:, 4:-4], classic.detector)] == [None]


def test_noise_and_walls_hold_no_sure_face(classic):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, 3), np.uint8)
    for image in (noise, cv2.GaussianBlur(noise, (0, 0), 3), next(empty_room(1)), noise[:1, :1]):
        assert all(found.score < 0.7 for found in classic.detector.detect(image))


def test_threads_share_one_detector(classic, faces):
    def landmarks(path):
        return classic.detector.detect(framed(path))[0].landmarks

    paths = [own[0] for own in faces[:16]]
    with ThreadPoolExecutor(4) as pool:
        assert np.allclose(list(pool.map(landmarks, paths)), list(map(landmarks, paths)), atol=0.01)


@pytest.mark.parametrize("direction", range(DIRECTIONS))
def test_a_slope_votes_for_its_own_direction_alone(direction):
    y, x = np.mgrid[:40, :40]
    angle = 2 * np.pi * direction / DIRECTIONS
    votes = gradient_histograms(np.float32(x * np.cos(angle) + y * np.sin(angle)), 5)[:, 2, 2]
    assert votes / votes.max() == pytest.approx(np.eye(DIRECTIONS)[direction], abs=0.01)


def test_features_ignore_a_mirror_and_dim_light_but_not_the_person(classic, faces):
    crop, other = (faces_in(cv2.imread(own[0]), classic.detector)[0].crop for own in faces[:2])
    mirrored, dim, stranger = (
        classic.extractor.extract(crop) @ classic.extractor.extract(each)
        for each in (cv2.flip(crop, 1), crop // 3 + 10, other)
    )
    assert mirrored == pytest.approx(1, abs=1e-3)
    assert dim > 0.95
    assert stranger < 0.5
    assert np.isfinite(classic.extractor.extract(0 * crop)).all()


def test_names_the_enrolled_and_no_stranger_with_no_model_file(visaged, faces, tmp_path):
    visaged.models = tmp_path
    for number in range(2):
        visaged("enroll", f"person {number}", *faces[number][:4], "--engine", "classic")
    clips = [film(tmp_path / f"{number}.mp4", walk(faces[number][4:7])) for number in range(5)]
    events = visaged.json("scan", *clips, "--engine", "classic")
    names = {(event["camera"], event["person"]["name"]) for event in events if event["person"]}
    assert names == {(str(clips[number]), f"person {number}") for number in range(2)}
    assert {event["camera"] for event in events} == set(map(str, clips))
