import json
import shutil

import pytest

from visaged.cli import enroll_sheet
from visaged.enrolment.many_people import MANY_PEOPLE
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery

SHEET = "Name,Id,Groups,End date\nJo Li,1,Sales,\nJo Li,2,,2999-01-01\n"


@pytest.fixture
def photos(tmp_path, faces):
    (folder := tmp_path / "photos").mkdir()
    for number in range(1, 5):
        shutil.copy(faces[number][0], folder / f"{number}.JPG")
    return folder


@pytest.fixture
def load(settings, engine, photos, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(enroll_sheet, "load_engine", lambda *_, **__: engine)

    def load(text, force=False):
        (tmp_path / "staff.csv").write_text(text)
        enroll_sheet.enroll_sheet(settings, tmp_path / "staff.csv", photos, None, None, force, json=True)
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return load


def statuses(lines):
    return [each["status"] for each in lines]


def test_a_second_run_applies_only_the_changes(load, gallery, photos, faces):
    assert statuses(load(SHEET + "Left,3,,2001-01-01\nNo Photo,9,,")) == [
        "added",
        "added",
        "skipped",
        "failed",
    ]
    version = gallery.version()
    assert statuses(load(SHEET)) == ["unchanged"] * 2
    assert statuses(load("Name,Id\nJo Li,1")) == ["unchanged", "missing"]
    assert gallery.version() == version

    shutil.copy(faces[2][1], photos / "2.JPG")
    lines = load(SHEET.replace("Jo Li,1,Sales,", "Jo Wu,1,,2998-01-01"))
    assert [(each["status"], each["changed"], len(each["photos"])) for each in lines] == [
        ("updated", ["name", "groups", "end_date"], 0),
        ("updated", [], 1),
    ]
    assert [(each.person.label, each.pictures) for each in gallery.listings()] == [
        ("Jo Li (2)", 2),
        ("Jo Wu (1)", 1),
    ]


def test_a_reused_id_does_not_rename_a_face_and_the_forgotten_stay_so(load, gallery, photos):
    load(SHEET)
    gallery.forget(gallery.named("2"))
    shutil.copy(photos / "4.JPG", photos / "1.JPG")
    assert statuses(load(SHEET.replace("Jo Li,1", "New Hire,1"))) == ["held", "skipped"]
    assert [each.label for each in gallery.people()] == ["Jo Li (1)"]


def test_a_folder_of_many_people_is_not_taken_for_one(enrol, gallery, photos, faces):
    shutil.copy(faces[1][1], photos / "again.jpg")  # which would make that face the majority
    shutil.copy(faces[5][0], photos / "5.jpg")
    assert {each.reason for each in enrol("Staff", photos)} == {MANY_PEOPLE}
    assert gallery.people() == []


def test_a_name_that_the_locale_lacks_is_escaped(visaged, monkeypatch):
    with Gallery(visaged.data_dir) as gallery:
        gallery.add("Zoë", [NewPicture(b"portrait", "d", "a.jpg")])
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert visaged("people").stdout.endswith("Zo\\xeb\n")


def test_the_commands_and_whom_they_concerned(visaged, engine, photos, tmp_path, monkeypatch):
    for module in ("engine", "cli.enroll_sheet"):
        monkeypatch.setattr(f"visaged.{module}.load_engine", lambda *_, **__: engine)

    def run(*arguments):
        done = visaged.in_process(*arguments)
        assert done.exit_code == 0, done.output
        return done

    def records(*arguments):
        return list(map(json.loads, run(*arguments, "--json").stdout.splitlines()))

    def audit(*options):
        entries = [each for each in records("audit", *options) if each["operation"] != "audit"]
        return [
            (each["operation"], {one["id"] for one in each["people"]}) for each in entries if each["people"]
        ]

    (sheet := tmp_path / "staff.csv").write_text(SHEET)
    done = run("enroll", "--csv", sheet, "--photos", photos)
    assert "line 2: Jo Li (1): added" in done.stdout
    assert "No row has 2 photos: 3.JPG, 4.JPG\n2 rows: 2 added" in done.stderr
    run("enroll", "--csv", sheet, "--photos", photos)
    one, two = (each["id"] for each in records("people"))
    assert "ambiguous" in str(visaged.in_process("forget", "Jo Li").exception)
    run("edit", "2", "--groups", "Nights, Labs", "--end-date", "3 Feb 2001")
    run("access-request", "1", tmp_path / "theirs.zip")
    assert audit() == [("enroll", {one, two}), ("edit", {two}), ("access_request", {one})]

    run("merge", "1", "--into", "2")
    assert run("people", "--ended").stdout.endswith("Jo Li (2)  [Labs, Nights, Sales]  ended 2001-02-03\n")
    run("history", "--person", one)
    (namesake,) = records("enroll", "Jo Li", photos / "3.JPG", "--external-id", "3")
    theirs = [(each, {two}) for each in ("enroll", "edit", "access_request", "merge", "history")]
    assert audit() == [*theirs, ("enroll", {namesake["person"]["id"]})]
    assert audit("--person", "2") == audit("--person", one) == theirs

    run("forget", "2")
    assert {each["people"][0]["name"] for each in records("audit", "--person", one)} == {None}
