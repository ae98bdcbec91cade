import shutil
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest

from tests.servers import Mediamtx
from visaged.demo.sample import film, walk


@pytest.fixture
def tree(faces, tmp_path):
    for subject, name in enumerate(["José O'Neil-Díaz", "김민수", "[bold]A.B. Smith"]):
        (tmp_path / "tree" / name).mkdir(parents=True)
        shutil.copy(faces[subject][0], tmp_path / "tree" / name / "photo.pgm")
    (tmp_path / "tree" / ".DS_Store").touch()
    (tmp_path / "tree" / "loose.jpg").touch()
    (tmp_path / "tree" / "김민수" / "broken.jpg").write_text("no picture")
    return tmp_path / "tree"


def test_a_gallery_from_a_tree_to_the_last_forget(visaged, tree, faces, tmp_path):
    done = visaged("enroll", "--tree", tree)
    assert f"{tree}/[bold]A.B. Smith/photo.pgm: enrolled 1 picture of [bold]A.B. Smith" in done.stdout
    assert "broken.jpg: failed: damaged" in done.stderr and "4 files: 3 enrolled, 1 failed" in done.stderr
    assert "loose.jpg: ignored: it is in no person's folder" in done.stderr

    good, missing = visaged.json("enroll", " JOSÉ O'NEIL-DÍAZ", faces[0][1], "missing.jpg", succeeds=False)
    assert (good["status"], good["person"]["name"]) == ("enrolled", "José O'Neil-Díaz")
    assert (missing["status"], missing["reason"]) == ("failed", "no such file")

    visaged("rename", "josé o'neil-díaz", "unknown")
    first, second = visaged.json("pictures", "Unknown", "--save", tmp_path / "saved")
    assert (first["source"], [second["id"]]) == ("photo.pgm", good["pictures"])
    assert cv2.imread(tmp_path / "saved" / f"{first['id']}.png").shape == (160, 160, 3)
    assert "has no picture" in visaged("remove-picture", "김민수", first["id"], succeeds=False).stderr
    visaged("remove-picture", "unknown", first["id"])
    assert "there is '김민수'" in visaged("forget", "김민", succeeds=False).stderr
    visaged("forget", "김민수")
    listed = visaged.json("people")
    assert [(each["name"], each["pictures"]) for each in listed] == [("[bold]A.B. Smith", 1), ("unknown", 1)]
    assert listed[1]["id"] == good["person"]["id"]


def test_a_tree_goes_on_past_someone_who_cannot_be_enrolled(visaged, gallery, tree, faces):
    for name in ("Couple", "Empty", "Esc\x1b[2J"):
        (tree / name).mkdir()
    shutil.copy(faces[5][0], tree / "Esc\x1b[2J")
    cv2.imwrite(
        tree / "Couple" / "both.png", np.hstack([cv2.imread(faces[subject][0]) for subject in (3, 4)])
    )
    done = visaged("enroll", "--tree", tree, succeeds=False)
    assert "it shows 2 faces; choose one with --face N\n  face 1: " in done.stderr
    assert "Nothing was enrolled for Empty." in done.stderr
    assert "control character" in done.stderr and "\x1b" not in done.stderr
    assert gallery.count() == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["A"], "give a NAME with PATH"),
        (["A", "--tree", "."], "--tree DIR alone"),
        (["A", "--camera", "door"], "no camera has the id 'door'"),
    ],
)
def test_mistaken_arguments_are_explained(visaged, arguments, message):
    assert message in visaged("enroll", *arguments, succeeds=False).stderr


def test_enrolling_from_a_live_camera(visaged, enrol, gallery, faces, tmp_path):
    clip = film(tmp_path / "door.mp4", walk(faces[0][:4]))
    with Mediamtx(tmp_path, {"door": clip}, {"viewer": "s3cretpw"}) as server:
        url = server.url("door", "viewer:s3cretpw")
        (tmp_path / "visaged.toml").write_text(f'[[cameras]]\nid = "door"\nurl = "{url}"\n')
        by_id = ("enroll", "A", "--camera", "door", "--config", tmp_path / "visaged.toml")
        (line,) = visaged.json(*by_id, "--seconds", 3)
        assert (line["file"], line["status"]) == ("camera", "enrolled")

        command = visaged.command("enroll", "B", "--camera", url, "--seconds", 120)
        with subprocess.Popen(command, env=visaged.env, stderr=subprocess.PIPE, text=True) as watching:
            assert any("Watching for 120 s" in line for line in watching.stderr)
            watching.send_signal(signal.SIGINT)
            assert watching.wait(60) == 130
    assert [person.name for person in gallery.people()] == ["A"]
    assert enrol("A", faces[0][5])[0].status == "enrolled"


def test_listing_people_loads_nothing_heavy(visaged):
    command = [sys.executable, "-X", "importtime", "-m", "visaged", "people"]
    done = subprocess.run(command, env=visaged.env, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "sqlite3" in loaded and not loaded & {"numpy", "cv2", "av", "PIL", "zmq"}
