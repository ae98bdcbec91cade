"""External ids, groups, end dates, namesakes and merges, from the gallery through to the journal."""

import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import date, timedelta

import numpy as np
import pytest

from tests.events.support import append, event, files_holding, publisher_in
from visaged.errors import InputError
from visaged.evidence.store import EvidenceStore
from visaged.gallery.archive import export_gallery, import_gallery
from visaged.gallery.fitting import features_of, load_gallery_index
from visaged.gallery.photos import as_png, read_photo
from visaged.gallery.records import LessonOrigin, NewPerson, NewPicture
from visaged.gallery.store import Gallery
from visaged.journal.repair import repair
from visaged.journal.store import Journal
from visaged.setup.store import SetupStore
from visaged.stills.checker import Checker
from visaged.supervisor import editing
from visaged.supervisor.forgetting import Forgetter
from visaged.visits.verdict import judge

LONG_AGO, FAR_AHEAD = date(2001, 2, 3), date(2999, 1, 1)
ANN = NewPerson("Ann Zqname", "Zq-1042", ("Zqfinance", "Zqnights"), FAR_AHEAD)


def picture(shade, source="photo.jpg", **details):
    return NewPicture(as_png(np.full((160, 160, 3), shade, np.uint8)), "yunet", source, **details)


def add(gallery, who, *shades):
    return gallery.add(who, list(map(picture, shades)))[0]


def forget(gallery, person, evidence):
    Forgetter(gallery, evidence, run=lambda _: [], repair_journal=None).forget(person)


def test_forget_takes_a_name_out_of_stored_sinks_and_leaves_no_filter_empty(gallery, settings):
    evidence = EvidenceStore(settings)
    ann = gallery.edit(add(gallery, ANN, 1), name="Ann Zqlater")
    one, _ = add(gallery, NewPerson("Jo Li", "A1"), 2), add(gallery, NewPerson("Jo Li", "A2"), 3)
    lists = {"ann": ["ann zqname", "Ann Zqlater", "ZQ-1042"], "jo": ["Jo Li", "A1", "A2", "Not enrolled"]}
    store = SetupStore(gallery.path.parent)
    store.write({"sinks": {"all": {}} | {name: {"only_people": each} for name, each in lists.items()}})
    forget(gallery, ann, evidence)
    forget(gallery, one, evidence)
    assert store.read()["sinks"] == {
        "all": {},
        "ann": {"only_people": [ann.id] * 3},
        "jo": {"only_people": ["Jo Li", one.id, "A2", "Not enrolled"]},
    }


def test_namesakes_are_told_apart_by_external_id_or_id(gallery):
    one, two = add(gallery, NewPerson("Jo Li", "A1"), 1), add(gallery, NewPerson("jo li", "A2"), 2)
    assert [gallery.named(each) for each in ("a1", two.id)] == [one, two]
    with pytest.raises(InputError, match=rf"ambiguous.*Jo Li \(A1\) has the id {one.id}, jo li \(A2\)"):
        gallery.named("Jo Li")
    with pytest.raises(InputError, match="Jo Li has the external id 'A1' already"):
        gallery.edit(two, external_id="a1")
    gallery.edit(one, external_id=None)
    with pytest.raises(InputError, match="someone else is enrolled as 'Jo Li'"):
        gallery.edit(two, external_id="")


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("Muller", "Jörg Müller"),
        ("mueller joerg", "Jörg Müller"),
        ("O’Brien", "Pat O'Brien"),
        ("obrien", "Pat O'Brien"),
        ("d'arcy", "Kim D’Arcy"),
        ("Smith Anna", "Anna Smith"),
        ("Smith, Anna", "Anna Smith"),
        ("lukasz soren", "Łukasz-Søren"),
        ("e-0003", "Anna Smith"),
    ],
)
def test_search_finds_a_name_as_people_type_it(gallery, typed, name):
    names = ["Jörg Müller", "Pat O'Brien", "Kim D’Arcy", "Anna Smith", "Anna Jones", "Łukasz-Søren"]
    for number, each in enumerate(names):
        add(gallery, NewPerson(each, f"E-{number:04}"), number)
    assert [each.person.name for each in gallery.listings(typed)] == [name]


def test_events_carry_the_present_record_and_forget_erases_it(gallery, settings):
    data_dir, ann = settings.data_dir, add(gallery, ANN, 1)
    gallery.add("Bob", [picture(2, "zq_1042 and bob.jpg"), picture(3, "Zq-7.jpg")])
    with publisher_in(data_dir, people=()) as publisher:
        live = publisher.emit(event(person=ann))["person"]
        assert live == {"id": ann.id, "name": ANN.name, "external_id": "Zq-1042", "groups": list(ANN.groups)}
        editing.edit(data_dir, ann, external_id="Zq-2000", groups=())
        publisher.emit(event("left", ann, outcome="known"))  # the camera still has the old record
    repair(data_dir)
    with Journal(data_dir) as journal:
        now = {"id": ann.id, "name": ANN.name, "external_id": "Zq-2000"}
        assert [each["person"] for each in journal.between(0, 2, 9)] == [now, now]
        forget(gallery, ann, EvidenceStore(settings))
        assert append(journal, event(person=ann))["person"] == {"id": ann.id, "name": None}
        for secret in ("Zqname", "Zq-1042", "Zq-2000", "Zqfinance"):
            assert not files_holding(data_dir, secret)
    assert [each.source for each in gallery.pictures(gallery.named("Bob"))] == ["(erased)", "Zq-7.jpg"]


def test_the_version_rises_when_an_end_date_passes_and_never_falls(gallery):
    ann = add(gallery, ANN, 1)
    versions = [gallery.version()]
    with closing(sqlite3.connect(gallery.path)) as database, database:  # as if the years had gone by
        database.execute("UPDATE people SET end_date = ?", [LONG_AGO.isoformat()])
    versions.append(gallery.version())
    assert [each.person.id for each in gallery.listings(ended=True)] == [ann.id]
    assert gallery.add_learned(ann, [picture(2)], LessonOrigin("v", "door", versions[0])) == 0
    gallery.forget(ann)
    assert versions[0] < versions[1] < gallery.version()


def test_the_end_date_itself_is_included(gallery, monkeypatch):
    class Fixed(date):
        today = classmethod(lambda _: FAR_AHEAD)

    for module in ("events", "gallery.people"):
        monkeypatch.setattr(f"visaged.{module}.date", Fixed)
    ann = add(gallery, ANN, 1)
    assert (ann.has_ended(), gallery.count(ended=True)) == (False, 0)
    ann = gallery.edit(ann, end_date=FAR_AHEAD - timedelta(1))
    assert (ann.has_ended(), gallery.count(ended=True)) == (True, 1)


def test_after_the_end_date_a_face_takes_neither_its_name_nor_a_look_alikes(
    gallery, enrol, engine, settings, faces
):
    (result,) = enrol("Leaver", faces[0][0])
    face = features_of(gallery.portrait(result.pictures[0]), engine)[None]

    def checked():
        checker, photo = Checker(gallery, engine, settings), read_photo(faces[0][0])
        answers = [checker.check(photo, method)[0] for method in ("embedding", "2dpca")]
        return [each["candidate"] and each["candidate"]["name"] for each in answers]

    assert checked() == ["Leaver", "Leaver"]
    enrol("Twin", *faces[0][1:4], force=True)
    gallery.edit(result.person, end_date=LONG_AGO)
    assert checked() == [None, None]
    assert judge(load_gallery_index(gallery, engine, settings), face).outcome == "stranger"
    gallery.forget(result.person)
    assert judge(load_gallery_index(gallery, engine, settings), face).person.name == "Twin"


def test_a_merge_moves_everything_and_forgetting_the_survivor_erases_both(gallery, settings):
    data_dir = settings.data_dir
    old, new = add(gallery, ANN, 1, 2), add(gallery, NewPerson("Ann Zqmarried", None, ("Sales",)), 2, 3)
    with Journal(data_dir) as journal, EvidenceStore(settings, keep=True) as evidence:
        for visit, who in (("v1", old), ("v2", new)):
            evidence.add(append(journal, event("left", who, visit=visit, outcome="known")), (b"face",))
    merged = editing.merge(data_dir, old, new)
    assert gallery.people() == [merged]
    assert merged == type(new)(new.id, new.name, "Zq-1042", ("Sales", *ANN.groups), None)
    assert len(gallery.pictures(merged)) == 3
    with Journal(data_dir) as journal:
        append(journal, event("left", old, visit="v3", outcome="known"))  # from a camera that lags
        assert [each["person"] for each in journal.visits()] == [merged.as_field()] * 3
        assert list(journal.last_seen()) == [new.id]
    forget(gallery, merged, EvidenceStore(settings))
    assert not list((data_dir / "snapshots").iterdir())
    assert not files_holding(data_dir, "Zq")


def test_a_merge_drops_a_not_them_that_showed_the_duplicate(gallery):
    def seen(shade, *vector, **details):
        return picture(shade, space="s", vector=np.array(vector, np.float32).tobytes(), **details)

    one, _ = gallery.add("One", [seen(1, 1, 0), seen(2, 0, 1, impostor=True), seen(3, 1, -1, impostor=True)])
    two, _ = gallery.add("Two", [seen(4, 0.1, 1)])
    assert [each.id for each in gallery.pictures(gallery.merge(two, one))] == [1, 3, 4]
    with pytest.raises(InputError, match="themselves"):
        gallery.merge(one, one)


def test_records_and_namesakes_survive_export_and_import(gallery, tmp_path):
    def version():
        export_gallery(gallery, tmp_path / "all.zip")
        with zipfile.ZipFile(tmp_path / "all.zip") as archive:
            return json.loads(archive.read("gallery.json"))["version"]

    add(gallery, ANN.name, 1)
    assert version() == 1
    add(gallery, ANN, 2)
    add(gallery, NewPerson(ANN.name, "7", tuple(f"g{n}" for n in range(50))), 3)
    assert version() == 2
    with Gallery(tmp_path / "other") as other:
        for added in (1, 0):
            assert [each.added for each in import_gallery(other, tmp_path / "all.zip")] == [added] * 3
        records = [[each.as_record() | {"id": None} for each in side.people()] for side in (gallery, other)]
        assert records[0] == records[1]
        edited = other.edit(other.named("Zq-1042"), groups=(), end_date=None)
        list(import_gallery(other, tmp_path / "all.zip"))
        assert other.named("Zq-1042") == edited
