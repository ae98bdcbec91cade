import json
import stat
import zipfile

import numpy as np
import pytest

from visaged.errors import InputError
from visaged.gallery.archive import export_gallery, import_gallery
from visaged.gallery.entries import NewPicture
from visaged.gallery.photos import as_png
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
    assert [added for _, added in import_gallery(gallery, tmp_path / "again.zip")] == [0, 0]
    assert contents(gallery) == expected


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
        (lambda manifest, _: manifest.update(version=2, people=None), "a newer visaged"),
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


def test_half_an_archive_is_refused(exported, gallery):
    path, _ = exported
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="not a zip file"):
        list(import_gallery(gallery, path))
