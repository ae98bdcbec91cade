import contextlib
import random
import sqlite3
import stat
import unicodedata

import numpy as np
import pytest

from visaged.errors import InputError, NotFoundError, StorageError
from visaged.gallery.names import MAX_NAME_LENGTH
from visaged.gallery.photos import as_png
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery

NAMES = ["José O'Neil-Díaz", "김민수", "A.B. Smith", "Ann", "Anna", "unknown", "100%_", "[red]", "../x", "🙂"]


def picture(seed, **details):
    return NewPicture(random.Random(seed).randbytes(100), "detector", f"{seed}.jpg", **details)


def test_any_name_is_kept_as_typed_and_stands_for_one_person(gallery):
    for seed, name in enumerate(NAMES):
        gallery.add(name, [picture(seed)])
    assert sorted(person.name for person in gallery.people()) == sorted(NAMES)
    assert [gallery.named(name).name for name in NAMES] == NAMES


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
@pytest.mark.parametrize("name", NAMES)
def test_case_spaces_and_unicode_form_make_no_new_person(gallery, name, form):
    first, _ = gallery.add(name, [picture(1)])
    second, _ = gallery.add(f" {unicodedata.normalize(form, name.upper())}\u00a0", [picture(2)])
    assert gallery.people() == [first] == [second]


@pytest.mark.parametrize(
    "name", ["", "  ", "\u200b", "a\0b", "\x1b[2J", "a\udcff", "x" * (MAX_NAME_LENGTH + 1)]
)
def test_unusable_names_are_refused(gallery, name):
    with pytest.raises(InputError, match="name"):
        gallery.add(name, [picture(1)])
    assert (gallery.people(), gallery.version()) == ([], 0)


def test_lists_are_paged_and_searched_without_wildcards(gallery):
    for seed, name in enumerate(NAMES):
        gallery.add(name, [picture(seed), picture(100), picture(101, impostor=True)])
    everyone = gallery.listings()
    assert [each.person for each in everyone] == gallery.people()
    assert {each.pictures for each in everyone} == {2}
    assert gallery.listings(offset=3, limit=4) == everyone[3:7]
    for search, names in {
        "ANN": ["Ann", "Anna"],
        "%": ["100%_"],
        "jose": [NAMES[0]],
        "민": ["김민수"],
    }.items():
        assert [each.person.name for each in gallery.listings(search)] == names
        assert gallery.count(search) == len(names)


def test_portraits_come_back_exactly(gallery):
    portrait = np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)
    _, (picture_id,) = gallery.add("A", [NewPicture(as_png(portrait), "yunet", "a.jpg")])
    assert (gallery.portrait(picture_id) == portrait).all()
    assert gallery.picture(picture_id).detector == "yunet"


def test_each_change_raises_the_version_that_other_processes_see(gallery):
    person, (first, _) = gallery.add("A", [picture(1), picture(2)])
    changes = [
        lambda: gallery.add(person, [picture(3)]),
        lambda: gallery.rename(person, "B"),
        lambda: gallery.remove_picture(first),
        lambda: gallery.forget(person),
    ]
    with Gallery(gallery.path.parent) as other:
        for change in changes:
            before = other.version()
            change()
            assert other.version() > before
        assert other.forgotten() == [person.id]


def test_renaming_keeps_the_id_and_never_merges_people(gallery):
    first, _ = gallery.add("ann", [picture(1)])
    gallery.add("Anna", [picture(2)])
    assert gallery.rename(first, "Ann") == gallery.named("ANN")
    assert gallery.person(first.id).name == "Ann"
    with pytest.raises(InputError, match="someone else is enrolled as 'Anna'"):
        gallery.rename(first, "anna")


def test_no_one_is_left_without_a_picture(gallery):
    person, (first, second, _) = gallery.add("A", [picture(1), picture(2), picture(3, impostor=True)])
    gallery.remove_picture(first)
    with pytest.raises(InputError, match="only picture"):
        gallery.remove_picture(second)
    with pytest.raises(InputError, match="without a picture"):
        gallery.add("B", [picture(4, impostor=True)])
    for missing in (first, 10**30):
        with pytest.raises(NotFoundError):
            gallery.png(missing)
    assert [each.source for each in gallery.pictures(person)] == ["2.jpg", "3.jpg"]


def test_late_writes_cannot_bring_a_forgotten_person_back(gallery):
    person, (picture_id,) = gallery.add("A", [picture(1)])
    gallery.forget(person)
    gallery.keep_features("engine", [(picture_id, b"late features")])
    with pytest.raises(NotFoundError):
        gallery.add(person, [picture(2)])
    assert not any(b"late features" in path.read_bytes() for path in gallery.path.parent.iterdir())


def test_a_newer_gallery_is_refused_and_left_alone(visaged):
    Gallery(visaged.data_dir).close()
    path = visaged.data_dir / "gallery.db"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert "newer visaged" in visaged("people", succeeds=False).stderr
    assert path.read_bytes() == before


def test_a_damaged_gallery_is_named(tmp_path):
    (tmp_path / "gallery.db").write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match=r"gallery\.db: file is not a database"):
        Gallery(tmp_path)


def test_files_are_private(gallery):
    gallery.add("A", [picture(1)])
    folder = gallery.path.parent
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]}
    assert modes == {"data": 0o700, "gallery.db": 0o600, "gallery.db-wal": 0o600, "gallery.db-shm": 0o600}
