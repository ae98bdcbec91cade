import random
import subprocess
import sys
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import cv2
import pytest

from tests.daemon import Daemon
from tests.events.support import append, files_holding, reading
from tests.servers import wait_for
from tests.web.support import Console
from visaged.demo.sample import empty_room, film, walk
from visaged.detection.photo_faces import faces_in
from visaged.enrolment.enrolment import Enrolment
from visaged.errors import StorageError
from visaged.evidence.store import EvidenceStore
from visaged.gallery.fitting import feature_space
from visaged.gallery.photos import read_photo
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.settings.root import Settings
from visaged.stills.twodpca_index import prepare
from visaged.supervisor.handover import HandoverServer

HOLD_OPEN = """
import pathlib, sys
from visaged.gallery.store import Gallery
from tests.events.support import append, extend
from visaged.journal.store import Journal
folder = pathlib.Path(sys.argv[1])
with Gallery(folder) as gallery, Journal(folder) as journal:
    print(len(gallery.people()), len(journal.search()), flush=True)
    sys.stdin.read()
"""


@contextmanager
def held_open(data_dir):
    """While another process has a database open, closing ours leaves the write-ahead log in place."""
    command = [sys.executable, "-c", HOLD_OPEN, data_dir]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        yield


def everything_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def pieces(blob):
    """A blob is split across pages, so look for parts of it. The ends of all PNGs are alike."""
    return [blob[start : start + 24] for start in range(64, len(blob) - 64, 211)]


def test_forget_leaves_no_name_crop_or_feature_in_any_file(visaged, enrol, engine, gallery, faces):
    data_dir = visaged.data_dir
    enrol("Bystander", *faces[1][:2])
    with held_open(data_dir):
        person = enrol("Formername", *faces[0][:3])[0].person
        with Journal(data_dir) as journal:
            append(journal, {"type": "identified", "time": 1.0, "camera": "a", "person": person.as_field()})
        visaged("rename", "formername", "Presentname")
        rows = [row for row in gallery.features(feature_space(engine)) if row.person.id == person.id]
        blobs = [blob for row in rows for blob in (row.vector, gallery.png(row.picture))]
        gallery.close()  # reading a database's file would drop this process's locks on it
        traces = [b"Formername", b"formername", b"Presentname", b"presentname"]
        traces += [piece for blob in blobs for piece in pieces(blob)]
        before = everything_in(data_dir)
        assert sum(trace in before for trace in traces) > 0.95 * len(traces)

        assert visaged.json("forget", "PRESENTNAME") == [{"id": person.id}]

        after = everything_in(data_dir)
        assert [trace for trace in traces if trace in after] == []
        assert (data_dir / "gallery.db-wal").exists()
    with Gallery(data_dir) as reopened, Journal(data_dir) as journal:
        assert [each.name for each in reopened.people()] == ["Bystander"]
        assert [(event["seq"], event["person"]) for event in journal.search()] == [
            (1, {"id": person.id, "name": None})
        ]


def test_forget_erases_them_where_they_are_filed_as_not_someone_else(gallery, enrol, engine, settings, faces):
    leaving, owner = (enrol(name, *faces[n][:3])[0].person for n, name in enumerate(["Leaving", "Owner"]))
    for photo in (faces[0][4], faces[1][4]):  # the second stands for a look-alike of the owner
        portrait = faces_in(read_photo(photo), engine.detector)[0].portrait
        Enrolment(gallery, engine, settings).disown(owner, [portrait])
    prepare(gallery, engine.detector)
    *own, theirs, look_alike = gallery.pictures(owner)
    assert theirs.impostor and look_alike.impostor
    traces = pieces(gallery.png(theirs.id))

    gallery.forget(leaving)

    assert gallery.pictures(owner) == [*own, look_alike]
    left = everything_in(gallery.path.parent)
    assert [trace for trace in traces if trace in left] == []


def test_forget_erases_their_names_from_the_names_of_other_peoples_files(gallery):
    erased = [
        "Bob and Zelda.jpg",
        "bob+ZÉLDA_2.png",
        "BobAndZelda.mp4",
        "bobandzelda.jpg",
        "with ms quill.jpg",
        "Bob and Zed.jpg",
        "王芳和Bob.jpg",
    ]
    kept = ["Bob Smith.jpg", "organized.jpg", "visit"]
    person, _ = gallery.add("Zelda Smith", [NewPicture(b"z", "d", "z.jpg")])
    bob, _ = gallery.add(
        "Bob Smith", [NewPicture(each.encode().hex().encode(), "d", each) for each in erased + kept]
    )
    for name in ("王芳", "Zed Quill"):
        person = gallery.rename(person, name)
    gallery.forget(person)
    assert [each.source for each in gallery.pictures(bob)] == ["(erased)"] * len(erased) + kept
    left = everything_in(gallery.path.parent).lower()
    assert [word for word in ("zelda", "quill", "王芳") if word.encode() in left] == []


def test_forget_with_no_daemon_finds_kept_visits_by_face(visaged, enrol, engine, faces):
    evidence = EvidenceStore(Settings(data_dir=visaged.data_dir), keep=True)
    for number in range(10):
        portraits = [faces_in(read_photo(photo), engine.detector)[0].portrait for photo in faces[number][4:6]]
        jpegs = tuple(cv2.imencode(".jpg", each)[1].tobytes() for each in portraits)
        evidence.add({"type": "left", "time": 0, "visit": f"v{number}"}, jpegs)
    evidence.add({"type": "left", "time": 0, "visit": "damaged"}, (b"no picture",))
    evidence.save()
    enrol("Leaving", faces[0][0])
    enrol("Staying", faces[1][0])
    visaged("forget", "Leaving")
    left = sorted(file.stem for file in (visaged.data_dir / "snapshots").iterdir())
    assert left == ["damaged", *(f"v{number}" for number in range(1, 10))]


@pytest.mark.parametrize(("through", "keep"), [("command", False), ("api", True)])
def test_a_daemon_erases_the_faces_of_visits_from_before_enrolment(visaged, faces, tmp_path, through, keep):
    size = (384, 216)
    walks = (chain(walk(faces[n][4:], 1.4, size), empty_room(1.6, size)) for n in (0, 2))
    camera = {"url": film(tmp_path / "two.mp4", chain(*walks))}
    settings = {"cameras": [camera], "recognition": {"visit_gap": 1}, "snapshots": {"keep": keep}}
    with Daemon(visaged, **settings) as daemon, Console(daemon) as console:
        theirs = daemon.wait("left")
        strangers = daemon.wait("left", after=theirs["seq"])
        person = console.enrol("Leaving", faces[0][:2])
        assert console.get(theirs["snapshot"]).status_code == 200
        if through == "api":
            console.json("DELETE", f"/api/people/{person['id']}")
        else:
            visaged("forget", "Leaving")
        assert [console.get(each["snapshot"]).status_code for each in (theirs, strangers)] == [404, 200]
        assert [file.stem for file in visaged.data_dir.rglob("*.faces")] == [strangers["visit"]] * keep
        assert "numpy" not in Path(f"/proc/{daemon.process.pid}/maps").read_text()
        assert files_holding(visaged.data_dir, "Leaving") == []


def test_the_daemon_empties_the_log_once_a_reader_that_outlasted_a_request_has_gone(gallery):
    gallery.add("A", [NewPicture(b"png", "d", "a.jpg")])
    with reading(gallery.path), pytest.raises(StorageError, match="still in its log"):
        gallery.scrub(timeout=0)
    with HandoverServer(gallery.path.parent, {}, gallery.scrub_if_due):
        wait_for(lambda: Path(f"{gallery.path}-wal").stat().st_size == 0)


def test_rows_that_moved_between_pages_leave_no_copies(gallery):
    """`secure_delete` alone fails this."""
    chance = random.Random(0)
    traces = {}
    for _ in range(400):
        tag = chance.randbytes(8).hex()
        blobs = [f"{tag}{kind}".encode() * chance.randint(1, 60) for kind in "pv"]
        picture = NewPicture(blobs[0], "detector", tag * chance.randint(1, 9), space="s", vector=blobs[1])
        traces[gallery.add(tag * chance.randint(1, 12), [picture])[0]] = tag.encode()
    leaving = chance.sample(list(traces), 250)
    for person in leaving:
        gallery.forget(person)
    left = everything_in(gallery.path.parent)
    assert {person for person, trace in traces.items() if trace in left} == set(gallery.people())
    assert len(gallery.people()) == 150
