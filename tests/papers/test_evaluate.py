import shutil

import cv2
import numpy as np
import pytest

from visaged.demo.sample import film, walk
from visaged.errors import InputError
from visaged.evaluation.folders import FolderReader
from visaged.evaluation.sets import PARTITIONS, Trial, evaluate_sets
from visaged.evaluation.stills import of_one_size
from visaged.plugins import no_progress


@pytest.fixture
def tree(tmp_path, faces):
    """Ten people, with pictures numbered so that their names sort wrongly as text."""
    for person, own in enumerate(faces[:10]):
        (tmp_path / "tree" / f"s{person}").mkdir(parents=True)
        for number, path in enumerate(own[:7], 7):
            shutil.copy(path, tmp_path / "tree" / f"s{person}" / f"{number}.pgm")
    return tmp_path / "tree"


def euclidean_rank1(faces, size):
    """Eq. 1 to 7, as plainly as they can be written."""
    train, test = (
        [(who, cv2.imread(path, 0).astype(float)) for who, own in enumerate(faces) for path in own[part]]
        for part in (slice(size), slice(size, 7))
    )
    mean = sum(x for _, x in train) / len(train)
    axes = np.linalg.eigh(sum((x - mean).T @ (x - mean) for _, x in train))[1][:, -4:]
    right = sum(who == min(train, key=lambda y: np.linalg.norm((y[1] - z) @ axes))[0] for who, z in test)
    return round(100 * right / len(test), 1)


def test_stills_prints_a_line_for_each_distance(visaged, tree, faces, tmp_path):
    (tree / "s1" / ".DS_Store").write_bytes(b"\0")
    (tree / "s1" / "notes.txt").write_text("not a picture")
    lines = visaged.json("evaluate", "stills", tree, "--cropped", "--plot", tmp_path / "plot.png")
    names = "cosine euclidean mse manhattan correlation modified_manhattan weighted_p tuned"
    assert [line["distance"] for line in lines] == names.split()
    assert lines[1] == {
        "distance": "euclidean",
        "rank1": [euclidean_rank1(faces[:10], k) for k in range(1, 6)],
    }
    assert sum(lines[-1]["rank1"]) > sum(lines[-2]["rank1"])
    assert cv2.imread(tmp_path / "plot.png").std() > 0


def test_stills_finds_the_faces_and_goes_on_past_bad_files(visaged, tree):
    for path in [*tree.glob("*/1[0-3].pgm")]:
        path.unlink()
    (tree / "s2" / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    cv2.imwrite(tree / "s3" / "wall.png", np.zeros((200, 200), np.uint8))
    done = visaged("evaluate", "stills", tree, "--splits", 2)
    assert "broken.jpg: " in done.stderr
    assert "wall.png: no face found" in done.stderr
    assert "10 people, 30 pictures" in done.stderr
    first, mean, _ = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("tuned")]
    assert first[2:] == mean[2:] == ["-"] * 3
    assert min(map(float, first[:2] + mean[:2])) > 60


def test_sets_runs_every_method_in_every_partition(visaged, faces, tmp_path):
    for person, own in enumerate(faces[:4]):
        (tmp_path / "tree" / f"s{person}").mkdir(parents=True)
        pictures = [cv2.imread(path) for path in own[:7]]
        frames = (np.roll(pictures[i % 7], i % 5 - 2, axis=i % 2) for i in range([300, 300, 145, 20][person]))
        film(tmp_path / "tree" / f"s{person}" / "clip.mp4", frames)
    plot = tmp_path / "plot.svg"
    lines = visaged.json("evaluate", "sets", tmp_path / "tree", "--cropped", "--margin", 4, "--plot", plot)
    assert [line["method"] for line in lines] == ["msm", "kl", "flda+kl", "flda+emd", "emd"]
    assert all(line["tests"] == [18, 9, 11, 8] and line["rank1"] == [100] * 4 for line in lines)
    assert list(lines[3]["by_features"]) == [str(count) for count in range(2, 25, 2)]
    assert "flda+emd" in plot.read_text()


@pytest.mark.parametrize("method", ["msm", "kl", "flda+kl", "flda+emd", "emd"])
def test_sets_of_the_wrong_person_score_nothing(method):
    random = np.random.default_rng(0)
    a, b = (random.normal(10 * random.normal(size=200), 1, (120, 200)).astype("f") for _ in range(2))
    assert Trial([a, b], PARTITIONS[0]).rank1(method) == 100
    assert Trial([np.r_[a[:60], b[60:]], np.r_[b[:60], a[60:]]], PARTITIONS[0]).rank1(method) == 0


def test_faces_are_found_in_every_frame_of_a_clip(faces, engine, tmp_path):
    (tmp_path / "s1").mkdir()
    film(tmp_path / "s1" / "clip.mp4", walk(faces[0][:2], seconds=0.4))
    found = FolderReader(engine.detector, 0, 30, pytest.fail).frames(tmp_path, 300, no_progress)
    assert [face.shape for face in found["s1"]] == [(30, 30)] * 6


def test_a_margin_is_trimmed_or_said_to_be_too_wide(tree):
    remarks = []
    assert FolderReader(None, 6, 128, remarks.append).stills(tree, no_progress)["s0"][0].shape == (100, 80)
    assert FolderReader(None, 46, 128, remarks.append).stills(tree, no_progress)["s0"] == []
    assert "a margin of 46 leaves nothing of 92x112" in remarks[0]


def test_too_few_faces_are_refused():
    face = np.zeros((30, 30), np.uint8)
    with pytest.raises(InputError, match="two people"):
        of_one_size([[face] * 5, []])
    with pytest.raises(InputError, match="the most here is 10"):
        evaluate_sets([[face] * 10] * 3)


@pytest.mark.parametrize(("plot", "cause"), [("plot.doc", "ends in .png"), ("nowhere/plot.png", "no folder")])
def test_a_plot_that_cannot_be_written_is_refused_first(visaged, tmp_path, plot, cause):
    assert cause in visaged("evaluate", "sets", tmp_path, "--plot", tmp_path / plot, succeeds=False).stderr
