"""People's records in a running daemon, its API and its console."""

import io
import sqlite3
import zipfile
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.web.browsing import watched_page


@pytest.fixture
def page(browser, console):
    with watched_page(browser, console.daemon.url) as page:
        page.goto(console.link)
        expect(page.get_by_role("heading", name="Cameras")).to_be_visible()
        yield page


def contents_of(file):
    with zipfile.ZipFile(file) as archive:
        return {name.removeprefix("visits/").partition("-")[0] for name in archive.namelist()}


def test_a_running_daemon_follows_a_record_a_merge_and_an_end_date(console, faces, tmp_path):
    daemon, first = console.daemon, console.enrol("Visitor", faces[0][:4])
    record = {"external_id": "E1", "groups": ["Sales"]}
    console.json("PATCH", f"/api/people/{first['id']}", json=record)
    left = console.visit("known", name="Visitor")
    assert left["person"] == first | record

    survivor = console.upload("/api/people", faces[0][4:5], name="Survivor", force=True).json()["person"]
    console.json("POST", f"/api/people/{first['id']}/merge", json={"into": survivor["id"]})
    daemon.wait("forgotten", person={"id": first["id"]}, merged_into=survivor["id"])
    visit = console.json("GET", f"/api/visits/{left['visit']}")
    assert (visit["person"], bool(visit["snapshot"])) == (survivor | record, True)

    daemon.visaged("access-request", "E1", tmp_path / "theirs.zip")  # the faces are in the daemon's memory
    assert left["visit"] in contents_of(tmp_path / "theirs.zip")
    assert left["visit"] in contents_of(
        io.BytesIO(console.post(f"/api/people/{survivor['id']}/access-request").content)
    )
    audit = console.json("GET", "/api/audit", params={"person": survivor["id"]})["entries"][::-1]
    assert [each["operation"] for each in audit if each["action"] != "view"] == [
        *("enrol", "rename_person", "enrol", "merge_person", "access_request", "answer_access_request")
    ]
    assert not list((daemon.visaged.data_dir / "access-requests").iterdir())

    with closing(sqlite3.connect(daemon.visaged.data_dir / "gallery.db", timeout=30)) as database, database:
        # As at midnight: no one tells the daemon.
        database.execute("UPDATE people SET end_date = '2001-02-03'")
    assert console.next_visit()["person"] is None


def test_search_finds_names_as_they_are_typed(page, console, faces):
    for number, name in enumerate(["Jörg Müller", "Pat O'Brien", "Anna Smith"], 1):
        person = console.enrol(name, faces[number][:1])
    console.json("PATCH", f"/api/people/{person['id']}", json={"external_id": "E-1042"})
    page.goto(f"{console.daemon.url}/#/people")
    found = {
        "Smith Anna": "Anna Smith",
        "Muller": "Jörg Müller",
        "O’Brien": "Pat O'Brien",
        "1042": "Anna Smith",
    }
    for typed, name in found.items():
        page.get_by_role("searchbox").fill(typed)
        expect(page.locator(".portrait h2")).to_have_text([name])


def test_a_record_is_edited_listed_for_erasure_downloaded_and_merged(page, console, faces):
    one, two = (console.enrol(name, faces[number][:1]) for number, name in enumerate(["One", "Two"], 1))
    page.goto(f"{console.daemon.url}/#/people/{one['id']}")
    page.get_by_role("button", name="Edit").click()
    for label, value in {"External id": "E7", "Groups": "<b>Labs, Nights", "End date": "2001-02-03"}.items():
        page.get_by_label(label).fill(value)
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".record dd")).to_have_text(["E7", "<b>Labs, Nights", "3 Feb 2001"])

    page.goto(f"{console.daemon.url}/#/people")
    page.get_by_role("link", name="List them").click()
    expect(page.locator(".portrait h2")).to_have_text(["One"])
    expect(page.locator(".portrait img")).to_have_js_property("naturalWidth", 160)
    page.locator(".portrait").click()
    if page.context.browser.browser_type.name == "chromium":  # Firefox saves a blob, but sends no event
        with page.expect_download() as download:
            page.get_by_role("button", name="Download their data").click()
        assert "Open me.html" in contents_of(download.value.path())

    page.get_by_role("button", name="Merge").click()
    page.get_by_role("button", name="Two").click()
    page.get_by_role("dialog", name="Are these one person?").get_by_role("button", name="Merge").click()
    expect(page.locator(".record dd")).to_have_text(["E7", "<b>Labs, Nights", "None"])
    assert [(each["id"], each["pictures"]) for each in console.json("GET", "/api/people")["people"]] == [
        (two["id"], 2)
    ]
