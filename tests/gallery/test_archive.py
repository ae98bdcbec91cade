import json
import resource
import stat
import subprocess
import zipfile

import numpy as np
import pytest

from visaged.errors import InputError, StorageError
from visaged.gallery.archive import export_gallery, import_gallery
from visaged.gallery.photos import as_png
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery


def png(shade, side=160):
    return as_png(np.full((side, side, 3), shade, np.uint8))


def contents(gallery):
    return {
        person.name: [
            (each.source, each.detector, each.impostor, each.source_digest, gallery.png(each.id))
            for each in gallery.pictures(person)
        ]
        for person in gallery.people()
    }


@pytest.fixture
def exported(tmp_path):
    with Gallery(tmp_path / "original") as original:
        original.add("../José", [NewPicture(png(1), "yunet", "a.jpg", "digest")])
        original.add(
            "김민수", [NewPicture(png(2), "x", "b.mp4"), NewPicture(png(3), "x", "visit", impostor=True)]
        )
        export_gallery(original, tmp_path / "gallery.zip")
        return tmp_path / "gallery.zip", contents(original)


def test_a_gallery_survives_the_round_trip_and_merges_by_name(exported, visaged, gallery, tmp_path):
    archive, expected = exported
    assert [line["pictures"] for line in visaged.json("import", archive)] == [1, 2]
    assert contents(gallery) == expected

    visaged("export", tmp_path / "again.zip")
    assert stat.S_IMODE((tmp_path / "again.zip").stat().st_mode) == 0o600
    assert [each.added for each in import_gallery(gallery, tmp_path / "again.zip")] == [0, 0]
    assert contents(gallery) == expected


def test_whoever_is_reported_as_imported_is_on_the_disk_and_no_one_else(gallery, tmp_path, monkeypatch):
    with Gallery(tmp_path / "original") as original:
        for shade in range(5):
            original.add(f"Subject {shade}", [NewPicture(png(shade), "d", "")])
        export_gallery(original, tmp_path / "gallery.zip")
    monkeypatch.setattr("visaged.gallery.archive._ADDED_AT_ONCE", 2)
    gallery._rows(
        """CREATE TEMP TRIGGER full BEFORE INSERT ON people WHEN new.name = 'Subject 3'
           BEGIN SELECT raise(FAIL, 'the disk is full'); END"""
    )
    reported = []
    with Gallery(gallery.path.parent) as other:
        with pytest.raises(StorageError, match="full"):
            for each in import_gallery(gallery, tmp_path / "gallery.zip"):
                reported.append(other.person(each.person.id))
        assert other.people() == reported and len(reported) == 2 and other.version() == 1
        assert [each.added for each in import_gallery(other, tmp_path / "gallery.zip")] == [0, 0, 1, 1, 1]


def imported(gallery, path, **options):
    return [
        (each.person and each.person.name, each.added) for each in import_gallery(gallery, path, **options)
    ]


@pytest.fixture
def couple(gallery, tmp_path):
    """An export of Bob and Zelda. Her face is also filed under him, as not his."""
    gallery.add("Zelda", [NewPicture(png(1), "d", "z.jpg", space="s", vector=vector(1, 0))])
    own = NewPicture(png(2), "d", "Bob and Zelda.jpg", space="s", vector=vector(0, 1))
    gallery.add("Bob", [own, NewPicture(png(3), "d", "visit", "", True, "s", vector(1, 0.1))])
    export_gallery(gallery, tmp_path / "couple.zip")
    return tmp_path / "couple.zip"


def vector(*values):
    return np.float32(values).tobytes()


def replace_picture(gallery, name, shade):
    person = gallery.named(name)
    gallery.add(person, [NewPicture(png(shade), "d", "new.jpg", space="s", vector=vector(0, 1))])
    gallery.remove_picture(gallery.pictures(person)[0].id)


@pytest.mark.parametrize("replaced", [False, True], ids=["same pictures", "pictures replaced"])
def test_an_older_export_does_not_bring_a_forgotten_person_back(couple, gallery, visaged, replaced):
    if replaced:
        replace_picture(gallery, "Bob", 9)
    gallery.forget(gallery.named("Zelda"))
    assert "Zelda: left out, having been forgotten here" in visaged("import", couple).stdout
    assert [each.name for each in gallery.people()] == ["Bob"]
    sources = [each.source for each in gallery.pictures(gallery.named("Bob"))]
    assert sources == (["new.jpg", "(erased)"] if replaced else ["(erased)"])

    restored = visaged.json("import", couple, "--restore-forgotten")
    assert [(each["name"], each["pictures"]) for each in restored] == [("Bob", 1), ("Zelda", 1)]
    assert restored[1]["id"] not in gallery.forgotten()
    assert imported(gallery, couple) == [("Bob", 0), ("Zelda", 0)]


def test_a_forgotten_person_is_known_by_pictures_that_were_removed_before(couple, gallery):
    replace_picture(gallery, "Zelda", 9)
    gallery.forget(gallery.rename(gallery.named("Zelda"), "Z"))
    gallery.add("Zelda", [NewPicture(png(8), "d", "a namesake.jpg")])
    assert imported(gallery, couple) == [("Bob", 0), (None, 0)]


@pytest.mark.parametrize("replaced", [False, True], ids=["same pictures", "pictures replaced"])
def test_an_older_export_follows_a_rename(couple, gallery, replaced):
    if replaced:
        replace_picture(gallery, "Zelda", 9)
    gallery.rename(gallery.named("Zelda"), "Mrs Z")
    gallery.rename(gallery.named("Bob"), "Zelda")
    assert imported(gallery, couple) == [("Zelda", 0), ("Mrs Z", int(replaced))]
    assert gallery.count() == 2


def test_a_picture_that_was_filed_under_the_wrong_person_merges_no_one(couple, tmp_path):
    with Gallery(tmp_path / "elsewhere") as other:
        other.add("Carol", [NewPicture(png(1), "d", "mistake.jpg")])
        replace_picture(other, "Carol", 9)
        assert imported(other, couple) == [("Bob", 2), ("Zelda", 1)]


def test_an_export_does_not_keep_erasure_waiting(couple, gallery):
    def forget_meanwhile(task, done, total):
        with Gallery(gallery.path.parent) as other:
            other.scrub(timeout=0)
            if done == 1:
                other.forget(other.named("Zelda"))

    assert export_gallery(gallery, couple, forget_meanwhile) == 1


def test_export_overwrites_nothing_but_an_earlier_export(gallery, exported, tmp_path):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as photos:
        photos.writestr("holiday.jpg", "the only copy")
    for path in (gallery.path, tmp_path / "photos.zip"):
        with pytest.raises(InputError, match="not an earlier export"):
            export_gallery(gallery, path)
    assert export_gallery(gallery, exported[0]) == 0


def last_picture(manifest):
    return manifest["people"][-1]["pictures"][0]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda manifest, _: manifest.update(version=3, people=None), "a newer visaged"),
        (lambda manifest, _: manifest.update(format="other"), "gallery.json.format"),
        (lambda manifest, _: manifest["people"][-1].update(name="x" * 999), "200 characters"),
        (lambda manifest, _: manifest["people"][-1].update(pictures=[]), "no picture of 김민수"),
        (
            lambda manifest, _: last_picture(manifest).update(file="../outside.png"),
            "holds no '../outside.png'",
        ),
        (lambda manifest, _: last_picture(manifest).update(file="portraits/1.png"), "twice"),
        (lambda _, files: files.update({"portraits/2.png": png(0, side=200)}), "not a PNG of 160x160"),
        (lambda _, files: files.update({"portraits/2.png": png(0)[:100]}), "damaged"),
        (lambda _, files: files.update({"portraits/2.png": bytes(2**20)}), "over the limit"),
    ],
)
def test_an_odd_archive_is_refused_whole(exported, gallery, spoil, message):
    path, _ = exported
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files["gallery.json"])
    spoil(manifest, files)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (files | {"gallery.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match=message):
        list(import_gallery(gallery, path))
    assert gallery.people() == []


def manifest_of(people):
    return b'{"format": "visaged-gallery", "version": 1, "people": [%s]}' % people


def padded_portraits(count):
    pictures = [{"file": f"{n}.png", "detector": "d"} for n in range(count)]
    manifest = manifest_of(json.dumps({"name": "A", "pictures": pictures}).encode())
    padded = png(0).ljust(250_000, b"\0")
    return {"gallery.json": manifest} | {each["file"]: padded for each in pictures}


BOMBS = {
    "people": (lambda: manifest_of(b"{}," * 20_000_000 + b"{}"), "lists far more"),
    "pictures": (lambda: manifest_of(b'{"name": "A", "pictures": [%s0]}' % (b"0," * 20_000_000)), "far more"),
    "size": (lambda: manifest_of(b" " * 2**26), "over the limit"),
    "name": (lambda: manifest_of(b'{"name": "%s"}' % (b"ab " * 20_000_000)), "at most 10000"),
    "nesting": (lambda: manifest_of(b"[" * 5000 + b"]" * 5000), "recursion limit"),
    "number": (lambda: manifest_of(b"").replace(b"1", b"9" * 5000), "number out of range"),
    "directory": (lambda: {f"{n:060000}": b"" for n in range(300)}, "more than 200,000 files"),
    "padding": (lambda: padded_portraits(400), "times its size"),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_small_archive_that_unpacks_to_a_huge_one_is_refused_in_one_line(visaged, tmp_path, kind):
    make, message = BOMBS[kind]
    files = make()
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items() if isinstance(files, dict) else [("gallery.json", files)]:
            archive.writestr(name, content)

    def capped():
        resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = visaged.command("import", tmp_path / "bomb.zip")
    done = subprocess.run(command, env=visaged.env, preexec_fn=capped, capture_output=True, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and message in line


def test_half_an_archive_is_refused(exported, gallery):
    path, _ = exported
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="not a zip file"):
        list(import_gallery(gallery, path))
