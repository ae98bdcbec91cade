import pytest

from tests.events.support import ONE, Clocks, spoof
from visaged.errors import StorageError
from visaged.settings.camera import CameraSettings, Regions
from visaged.settings.service import SnapshotSettings
from visaged.supervisor.regions import DrawnRegions
from visaged.supervisor.snapshots import Snapshots, erase_kept

FACES = (b"best", b"next")
TRIANGLE = ((0, 0), (1, 0), (1, 1))


def event(visit, kind="left", person=None):
    return {"type": kind, "visit": visit, "person": person and {"id": person, "name": "Subject A"}}


def files(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


@pytest.fixture
def clocks(monkeypatch):
    return Clocks(monkeypatch)


def test_by_default_nothing_reaches_the_disk(tmp_path):
    snapshots = Snapshots(tmp_path, SnapshotSettings())
    snapshots.add(event("v1", "appeared"), FACES)
    snapshots.add(event("v1"), ())
    assert (snapshots.best("v1"), snapshots.portraits("v1"), snapshots.best("v2")) == (b"best", FACES, None)
    assert not files(tmp_path)


@pytest.mark.parametrize("keep", [False, True])
def test_they_are_bounded_and_expire(tmp_path, keep, clocks):
    snapshots = Snapshots(tmp_path, SnapshotSettings(visits=2, hours=1, keep=keep))
    for visit in ("v1", "v2", "v3"):
        snapshots.add(event(visit), FACES)
    assert [snapshots.best(visit) for visit in ("v1", "v2", "v3")] == [None, b"best", b"best"]
    clocks.wait(3601)
    snapshots.expire()
    assert (snapshots.best("v3"), files(tmp_path)) == (None, [])


def test_a_clock_that_is_wrong_for_a_moment_erases_no_face(tmp_path, clocks):
    settings = SnapshotSettings(keep=True)
    (tmp_path / "journal.db").touch()
    Snapshots(tmp_path, settings).add(event("before a restart"), FACES)
    clocks.step(40 * 86400)
    snapshots = Snapshots(tmp_path, settings)
    for visit, step in (("ahead", -80 * 86400), ("behind", 40 * 86400)):
        snapshots.add(event(visit), FACES)
        clocks.wait(8)
        clocks.step(step)
        snapshots.expire()
    assert len(files(tmp_path / "snapshots")) == 3
    clocks.wait(86400)
    snapshots.expire()
    assert files(tmp_path / "snapshots") == []


def test_kept_faces_that_aged_while_the_daemon_was_down_expire(tmp_path, clocks):
    settings = SnapshotSettings(keep=True)
    Snapshots(tmp_path, settings).add(event("v1"), FACES)
    clocks.wait(86401)
    assert (Snapshots(tmp_path, settings).best("v1"), files(tmp_path)) == (None, [])


@pytest.mark.parametrize("keep", [False, True])
def test_forgetting_erases_every_visit_that_showed_the_person(tmp_path, keep):
    snapshots = Snapshots(tmp_path, SnapshotSettings(keep=keep))
    snapshots.add(event("ended", person="p1"), FACES)
    snapshots.add(event("open", "identified", "p1"), FACES)
    snapshots.add(event("enrolled"), FACES)
    snapshots.attribute("enrolled", "p1")
    snapshots.add(event("other", person="p2"), FACES)
    snapshots.forget({"p1"})
    snapshots.add(event("open"), FACES)
    assert [snapshots.best(visit) for visit in ("ended", "open", "enrolled", "other")] == [None] * 3 + [
        b"best"
    ]
    assert len(files(tmp_path)) == keep


@pytest.mark.parametrize("keep", [False, True])
def test_a_spoofs_face_goes_when_its_subject_is_forgotten(tmp_path, keep):
    snapshots = Snapshots(tmp_path, SnapshotSettings(keep=keep))
    snapshots.add(spoof(), FACES)
    snapshots.add(event("v1"), FACES)
    snapshots.forget({ONE.id})
    assert (snapshots.best("v1"), files(tmp_path)) == (None, [])


def test_kept_pictures_are_private_outlast_a_restart_and_can_be_erased_with_no_daemon(tmp_path):
    settings = SnapshotSettings(keep=True)
    Snapshots(tmp_path, settings).add(event("v1", person="p1"), FACES)
    assert Snapshots(tmp_path, settings).portraits("v1") == FACES
    assert [file.stat().st_mode & 0o777 for file in files(tmp_path)] == [0o600]
    erase_kept(tmp_path, "p1")
    assert not files(tmp_path)


def test_drawn_regions_outlast_a_restart_until_they_are_withdrawn(tmp_path):
    camera = CameraSettings(id="door", url="rtsp://camera", zones=[TRIANGLE])
    DrawnRegions(tmp_path).replace("door", Regions(masks=[TRIANGLE]))
    drawn = DrawnRegions(tmp_path).applied_to(camera)
    assert (drawn.zones, drawn.masks) == ((), (TRIANGLE,))
    assert drawn.connects_like(camera)
    DrawnRegions(tmp_path).replace("door", None)
    assert DrawnRegions(tmp_path).applied_to(camera) == camera


def test_a_damaged_file_of_regions_is_not_taken_for_none(tmp_path):
    (tmp_path / "regions.json").write_text("{")
    with pytest.raises(StorageError, match=r"regions\.json is damaged"):
        DrawnRegions(tmp_path)
