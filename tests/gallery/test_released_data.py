"""A data directory and an export that commit c086add wrote. tools/make_released_data.py makes the file."""

import os
import shutil
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.commands import Visaged
from tests.daemon import Daemon
from tests.events.emitter import killed_afterwards
from tests.events.support import camera_event
from tests.servers import program
from tests.web.support import Console
from visaged.demo.sample import empty_room, film
from visaged.engine import load_engine
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.settings.camera import CameraSettings
from visaged.settings.root import Settings
from visaged.supervisor.regions import DrawnRegions

START = 1_700_000_000
ANNS, KIMS = [(10, False), (20, False), (30, True)], [(40, False)]  # each picture's shade, and "not them"
EVENTS = [
    (1, "camera_up", START, None, None),
    (2, "identified", START + 1, "v1", "Ann Renamed"),
    (3, "left", START + 1, "v1", "Ann Renamed"),
    (4, "identified", START + 2, "v2", "김민수"),
    (5, "left", START + 2, "v2", "김민수"),
    (6, "stranger", START + 3, "v3", None),
    (7, "left", START + 3, "v3", None),
    (8, "identified", START + 4, "v4", None),
    (9, "left", START + 4, "v4", None),
]


@pytest.fixture(autouse=True)
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("c086add.zip"), tmp_path)


def pictures_in(data_dir):
    found = {}
    with Gallery(data_dir) as gallery:
        for person in gallery.people():
            for each in gallery.pictures(person):
                (shade,) = np.unique(gallery.portrait(each.id))
                assert (each.source, each.source_digest, each.detector) == (
                    f"{shade}.jpg",
                    f"sha-{shade}",
                    "yunet",
                )
                found.setdefault(person.name, []).append((shade, each.impostor))
    return found


def history(visaged):
    return [
        (each["seq"], each["type"], each["time"], each.get("visit"), (each.get("person") or {}).get("name"))
        for each in visaged.json("history")
    ]


def test_the_data_directory_opens_whole(visaged):
    data_dir = visaged.data_dir
    assert pictures_in(data_dir) == {"Ann Renamed": ANNS, "김민수": KIMS}
    assert history(visaged) == EVENTS
    with Gallery(data_dir) as gallery, Journal(data_dir) as journal:
        assert [np.frombuffer(row.vector, np.float32)[0] for row in gallery.features("test")] == [
            10,
            20,
            30,
            40,
        ]
        assert journal.last_seen()[gallery.named("김민수").id] == ("door", START + 2)
        assert journal.positions() == {"written": 9, "sink:webhook": 7}
    door = DrawnRegions(data_dir).applied_to(CameraSettings(id="door", url="never-opened.mp4"))
    assert (door.zones, door.masks) == ((((0, 0), (1, 0), (1, 1)),), (((0, 0), (0.5, 0), (0, 0.5)),))
    calibration = load_engine(Settings(data_dir=data_dir, models=visaged.models)).calibration
    assert (calibration.tail(1).centre, calibration.margin, calibration.stranger) == (1.4, 0.05, 1.1)


def test_the_daemon_serves_its_visits_and_kept_faces_to_the_same_token(visaged, tmp_path):
    settings = {"events": {"keep_days": 36500}, "snapshots": {"keep": True}}
    cameras = [{"id": "door", "url": film(tmp_path / "empty.mp4", empty_room(1, (192, 108)))}]
    with Daemon(visaged, cameras=cameras, **settings) as daemon, Console(daemon) as console:
        assert console.token == (tmp_path / "token").read_text()
        visits = console.json("GET", "/api/visits")["visits"]
        assert [each["outcome"] for each in visits] == ["known", "stranger", "known", "known"]
        jpegs = [console.get(f"/api/visits/v{number}/snapshot").content for number in (1, 2, 3)]
        assert [cv2.imdecode(np.frombuffer(each, np.uint8), 0).mean() for each in jpegs] == [50, 100, 150]
    assert history(visaged)[9][:2] == (10, "forgotten")


def test_the_export_opens_whole(models, tmp_path):
    fresh = Visaged(tmp_path / "fresh", models)
    fresh("import", tmp_path / "export.zip")
    assert pictures_in(fresh.data_dir) == {"Ann": ANNS, "Gone": [(0, False)], "김민수": KIMS}


def test_the_export_undoes_neither_a_rename_nor_a_forget_that_came_before_the_upgrade(visaged, tmp_path):
    lines = visaged.json("import", tmp_path / "export.zip")
    assert [(each["name"], each.get("forgotten")) for each in lines] == [
        ("Ann Renamed", None),
        ("Gone", True),
        ("김민수", None),
    ]
    assert pictures_in(visaged.data_dir) == {"Ann Renamed": ANNS, "김민수": KIMS}


class Unprivileged(Visaged):
    """Root would ignore a file's mode."""

    def command(self, *arguments):
        drop = [program("setpriv"), "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
        return [*(drop if os.geteuid() == 0 else []), *super().command(*arguments)]


def made_read_only(visaged):
    subprocess.run(["chmod", "-R", "a-w", visaged.data_dir], check=True)
    return Unprivileged(visaged.data_dir, visaged.models)


def test_commands_that_only_read_work_on_a_read_only_directory(visaged, faces, tmp_path):
    reader = made_read_only(visaged)
    assert history(reader) == EVENTS
    assert len(reader.json("history", "--person", "김민수")) == 2
    assert [each["name"] for each in reader.json("people")] == ["Ann Renamed", "김민수"]
    assert len(reader.json("pictures", "Ann Renamed")) == 3
    assert reader.json("export", tmp_path / "again.zip")[0]["people"] == 2
    assert [each["person"] for each in reader.json("check", faces[0][0])] == [None]
    for writing in (
        ["rename", "김민수", "Kim"],
        ["forget", "김민수"],
        ["import", tmp_path / "export.zip"],
        ["run"],
    ):
        (line,) = reader(*writing, succeeds=False).stderr.splitlines()
        assert line.endswith("gallery.db cannot be changed: it or its folder is read-only")


@pytest.mark.parametrize("missing", [None, "journal.db-shm"])
def test_a_read_only_journal_shows_what_a_crash_left_in_its_log(visaged, missing):
    with killed_afterwards(visaged.data_dir, events={"keep_days": 36500}) as emitter:
        emitter.emit(camera_event("camera_down", time=START + 5))
    if missing:
        (visaged.data_dir / missing).unlink()
    assert history(made_read_only(visaged))[9:] == [(10, "camera_down", START + 5, None, None)]


def test_a_read_only_directory_without_a_journal_has_no_history(visaged):
    (visaged.data_dir / "journal.db").unlink()
    assert history(made_read_only(visaged)) == []
