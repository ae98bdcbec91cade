import contextlib
import json
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import time

from visaged.gallery.store import Gallery

WRITER = """
import itertools, os, pathlib, sys
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery
with Gallery(pathlib.Path(sys.argv[1])) as gallery:
    for number in itertools.count():
        pictures = [NewPicture(os.urandom(40_000), "d", "s", space="e", vector=b"v") for _ in range(8)]
        print(gallery.add(f"{sys.argv[2]}-{number}", pictures)[0].name, flush=True)
"""


def assert_sound(data_dir):
    with contextlib.closing(sqlite3.connect(data_dir / "gallery.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def tree_of(folder, faces):
    for number, pictures in enumerate(faces):
        (folder / f"s{number}").mkdir(parents=True)
        for picture in pictures[:2]:
            (folder / f"s{number}" / picture.name).write_bytes(picture.read_bytes())
    return folder


def test_a_write_killed_at_any_moment_is_whole_or_absent(tmp_path):
    chance, acknowledged = random.Random(0), set()
    for attempt in range(12):
        command = [sys.executable, "-c", WRITER, tmp_path, str(attempt)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            acknowledged.add(writer.stdout.readline().strip())
            time.sleep(chance.uniform(0, 0.04))
            writer.kill()
            acknowledged.update(writer.stdout.read().splitlines())
    with Gallery(tmp_path) as gallery:
        assert acknowledged <= {person.name for person in gallery.people()}
        assert [each.pictures for each in gallery.listings()] == [8] * gallery.count()
        assert all(row.vector and len(gallery.png(row.picture)) == 40_000 for row in gallery.features("e"))
    assert_sound(tmp_path)


def test_a_killed_enrolment_keeps_what_it_reported_and_can_be_run_again(visaged, faces, tmp_path):
    arguments = ("enroll", "--tree", tree_of(tmp_path / "tree", faces[:10]))
    command = visaged.command(*arguments, "--json")
    with subprocess.Popen(command, env=visaged.env, stdout=subprocess.PIPE, text=True) as enrolling:
        lines = [enrolling.stdout.readline() for _ in range(3)]
        enrolling.kill()
        lines += enrolling.stdout.readlines()
    assert enrolling.returncode == -signal.SIGKILL

    statuses = {line["file"]: line["status"] for line in visaged.json(*arguments)}
    assert {statuses[json.loads(line)["file"]] for line in lines} == {"unchanged"}
    with Gallery(visaged.data_dir) as gallery:
        assert [each.pictures for each in gallery.listings()] == [2] * 10
    assert_sound(visaged.data_dir)


def test_a_full_disk_is_named_and_loses_nothing(visaged, faces, tmp_path, engine):
    """A cap on the size of files fails writes as a full disk does, and needs no privileges."""
    done = subprocess.run(
        visaged.command("enroll", "--tree", tree_of(tmp_path / "tree", faces[:10]), "--json"),
        env=visaged.env,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert "gallery.db" in done.stderr and "disk full" in done.stderr and "Traceback" not in done.stderr
    acknowledged = {json.loads(line)["person"]["name"] for line in done.stdout.splitlines()}
    with Gallery(visaged.data_dir) as gallery:
        assert {each.person.name: each.pictures for each in gallery.listings()} == dict.fromkeys(
            acknowledged, 2
        )
    assert 0 < len(acknowledged) < 10
    assert_sound(visaged.data_dir)
