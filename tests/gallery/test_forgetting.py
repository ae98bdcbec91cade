import random
import subprocess
import sys
from contextlib import contextmanager

from visaged.gallery.enrolment import Enrolment
from visaged.gallery.entries import NewPicture
from visaged.gallery.fitting import feature_space
from visaged.gallery.photos import read_photo
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.stills.lineup import prepare
from visaged.tracking.stills import faces_in

HOLD_OPEN = """
import pathlib, sys
from visaged.gallery.store import Gallery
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
            journal.append({"type": "identified", "time": 1.0, "camera": "a", "person": person.as_field()})
        visaged("rename", "formername", "Presentname")
        rows = [row for row in gallery.features(feature_space(engine)) if row.person == person.id]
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


def test_rows_that_moved_between_pages_leave_no_copies(gallery):
    """`secure_delete` alone fails this."""
    chance = random.Random(0)
    traces = {}
    for _ in range(400):
        mark = chance.randbytes(8).hex()
        blobs = [f"{mark}{kind}".encode() * chance.randint(1, 60) for kind in "pv"]
        picture = NewPicture(blobs[0], "detector", mark * chance.randint(1, 9), space="s", vector=blobs[1])
        traces[gallery.add(mark * chance.randint(1, 12), [picture])[0]] = mark.encode()
    leaving = chance.sample(list(traces), 250)
    for person in leaving:
        gallery.forget(person)
    left = everything_in(gallery.path.parent)
    assert {person for person, trace in traces.items() if trace in left} == set(gallery.people())
    assert len(gallery.people()) == 150
