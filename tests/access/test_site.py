"""Roles, sessions and the audit log of a real daemon, through a real proxy."""

import sqlite3
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.access.site import SECRET, VISIT, running_site
from tests.access.walking import requests_for
from tests.events.support import files_holding
from tests.servers import PATIENCE, wait_for
from tests.web.browsing import launched_browser, watched_page
from tests.web.support import AWKWARD_NAME
from visaged.evidence.links import Links
from visaged.web.permissions import FOR_VIEWERS

# Add to this only what shows cameras, visits or people, and changes nothing.
VIEWERS_MAY = {
    *(f"GET /api/{path}" for path in ("status", "keeping", "events", "events/live", "cameras", "visits")),
    *(f"GET /api/cameras/{{camera}}{part}" for part in ("", "/picture", "/view", "/check")),
    *(f"GET /api/visits/{{visit}}{part}" for part in ("", "/snapshot", "/scene", "/clip")),
    *("GET /api/people", "GET /api/people/{person}", "GET /api/pictures/{picture}"),
    *("POST /api/check", "POST /api/session", "DELETE /api/session"),
}
UNDESCRIBED = {"GET /", "GET /static", "GET /api/openapi.json"}
SIGNED = "GET /evidence/{visit}/{kind}"
# With an admin's token, each of these changes the data. That shows that the walk would notice.
CHANGES = [
    "PUT /api/cameras/{camera}/regions",
    "PATCH /api/people/{person}",
    "POST /api/people/{person}/pictures",
    "POST /api/tokens",
    "PUT /api/keeping",
]


@pytest.fixture(scope="module")
def site(tmp_path_factory, models, engine, faces):
    with running_site(tmp_path_factory.mktemp("site"), models, engine, faces) as site:
        yield site


@pytest.fixture(scope="module")
def browser():
    with launched_browser() as browser:
        yield browser


def data_of(site):
    """All that is stored, but for the audit log, sessions, and how far events have been sent."""
    data_dir, data = site.daemon.visaged.data_dir, {"settings": site.daemon.config.read_bytes()}
    for path in data_dir.rglob("*"):
        name = str(path.relative_to(data_dir))
        if (
            name.startswith(("audit.db", "sessions", "journal.seq"))
            or name.endswith(("-wal", "-shm"))
            or path.is_dir()
        ):
            continue
        if path.suffix == ".db":
            with closing(sqlite3.connect(path)) as database:
                data[name] = [line for line in database.iterdump() if 'INTO "marks"' not in line]
        else:
            data[name] = path.read_bytes()
    return data


def answer(client, request):
    """The status, and all that came back. Of an event stream, that is the replay of the journal."""
    with client.stream(request.method, request.url, headers={"Last-Event-ID": "0"}, **request.options) as got:
        if "event-stream" in got.headers.get("content-type", ""):
            content = ""
            for text in got.iter_text():
                if "camera_down" in (content := content + text):
                    break
        else:
            content = got.read().decode(errors="replace")
    return got.status_code, f"{got.headers.multi_items()} {content}"


def test_no_route_changes_or_leaks_anything_for_a_viewer_or_a_stranger(site, faces):
    assert FOR_VIEWERS <= VIEWERS_MAY | UNDESCRIBED  # before anything is sent that should not get through
    viewer, revoked, other = (
        site.add_token(*each) for each in (["Walk"], ["Gone", "admin"], ["Other", "admin"])
    )
    site.admin.json("DELETE", "/api/tokens/Gone")
    known = {
        **{
            "person": site.person.id,
            "picture": site.picture,
            "visit": VISIT,
            "camera": "door",
            "sink": "webhook",
        },
        **{"name": "Other", "url": f"http://{site.nowhere}/", "address": site.nowhere},
    }
    requests = list(
        requests_for(site.admin.json("GET", "/api/openapi.json"), known, faces[0][4].read_bytes())
    )
    by_line = {each.line: each for each in requests}
    by_line["POST /api/check"].options["data"]["person"] = AWKWARD_NAME  # the one `person` that is a name
    by_line["POST /api/tokens"].options["json"]["name"] = "New"
    key = Links(site.daemon.visaged.data_dir, "").added_to({"visit": VISIT}, 1)["links"]["snapshot"]
    secrets = [SECRET, site.admin.token, viewer["token"], other["token"], key.partition("signature=")[2]]
    secrets.append((site.daemon.visaged.data_dir / "links.key").read_text().strip())
    assert answer(site.admin, by_line["POST /api/check"])[0] == 200  # the first fills a cache
    wait_for(lambda: site.admin.json("GET", "/api/status")["gallery_current"])
    before = data_of(site)

    for token in (None, revoked["token"], viewer["token"]):
        # Not through nginx, which drops a connection whose upload was refused unread.
        client, is_viewer = site.client(token, site.daemon.url), token == viewer["token"]
        for request in requests:
            status, text = answer(client, request)
            if is_viewer and request.line in VIEWERS_MAY:
                deadline = time.monotonic() + PATIENCE
                while status == 503 and time.monotonic() < deadline:  # a looping camera is between two runs
                    time.sleep(0.2)
                    status, text = answer(client, request)
                assert status in (200, 204), (request.line, text)
            else:
                assert status == (403 if is_viewer or request.line == SIGNED else 401), request.line
                assert site.person.id not in text and "onerror" not in text, request.line
            assert [each for each in secrets if each in text] == [], request.line
        for path in ("/metrics", "/healthz"):
            assert [
                each for each in [*secrets, site.person.id, "onerror"] if each in client.get(path).text
            ] == []
        assert client.head("/api/tokens").status_code == (403 if is_viewer else 401)
    assert data_of(site) == before

    refused = {each["operation"] for each in site.audit(actor="Walk", outcome="refused")}
    assert len(refused) == len(by_line.keys() - VIEWERS_MAY - {SIGNED})
    for line in CHANGES:
        assert answer(site.admin, by_line[line])[0] < 300, line
        assert before != (before := data_of(site)), line
    site.admin.json("PATCH", f"/api/people/{site.person.id}", json={"name": AWKWARD_NAME})


def test_revoking_a_token_ends_its_session_and_its_stream(site):
    token, browser = site.add_token("Hall")["token"], site.client()
    browser.post("/api/session", headers={"Authorization": f"Bearer {token}"}).raise_for_status()
    assert browser.get("/api/status").json()["role"] == "viewer"
    with browser.stream("GET", "/api/events/live") as stream:
        lines = stream.iter_lines()
        assert next(lines).startswith("retry")
        site.admin.json("DELETE", "/api/tokens/hall")
        assert browser.get("/api/status").status_code == 401
        assert len([line for line, _ in zip(lines, range(30), strict=False)]) < 30


def test_the_log_says_who_did_what_to_whom_and_forgets_the_name(site, faces):
    clerk, viewer = (site.client(site.add_token(*each)["token"]) for each in (["Clerk", "admin"], ["Desk"]))
    photos = [("files", (f"Zelda Quill {n}.pgm", faces[1][n].read_bytes())) for n in range(2)]
    enrolled = clerk.post("/api/people", data={"name": "Zelda Quill"}, files=photos).json()
    person, picture = enrolled["person"], enrolled["receipts"][0]["pictures"][0]
    path = f"/api/people/{person['id']}"
    for _ in range(20):
        viewer.get(f"/api/pictures/{picture}").raise_for_status()
    assert viewer.delete(path, headers={"X-Forwarded-For": "192.0.2.9"}).status_code == 403
    assert clerk.patch(path, json={"name": "Zelda\0"}).status_code == 422
    clerk.delete(f"/api/pictures/{picture}").raise_for_status()
    for client in (clerk, viewer, site.client()):  # a name where none belongs
        for astray in ("people/Zelda Quill", "cameras/Zelda/regions", "tokens/Zelda", "Zelda?person=Zelda"):
            assert client.delete(f"/api/{astray}").is_client_error
        client.get("/api/people?search=Zelda")
    assert {each["people"][0]["name"] for each in site.audit(person=person["id"])} == {"Zelda Quill"}

    clerk.delete(path).raise_for_status()

    entries = site.audit(person=person["id"])
    views = [each for each in entries if each["action"] == "view"]  # two, if a quarter of an hour began
    assert len(views) <= 2 and sum(each["count"] for each in views if each["actor"] == "Desk") == 20
    assert [(each["actor"], each["action"], each["outcome"]) for each in entries if each not in views] == [
        ("Clerk", "enrol", "done"),
        ("Desk", "erase", "refused"),
        ("Clerk", "change", "refused"),
        ("Clerk", "erase", "done"),
        ("Clerk", "erase", "done"),
    ]
    assert {(each["via"], each["address"], each["people"][0]["name"]) for each in entries} == {
        ("api", "127.0.0.1", None)
    }
    assert None in {each["actor"] for each in site.audit(action="erase", outcome="refused")}
    assert not files_holding(site.daemon.visaged.data_dir, "Zelda")


def test_a_signed_link_needs_no_token_and_is_recorded(site):
    links = Links(site.daemon.visaged.data_dir, "").added_to({"visit": VISIT}, 1)["links"]
    assert site.client().get(links["clip"]).content == b"a clip"
    (entry,) = [each for each in site.audit(outcome="done") if each["via"] == "link"]
    assert (entry["people"][0]["id"], entry["things"]) == (site.person.id, [{"kind": "visit", "id": VISIT}])


def test_a_browser_adds_a_token_becomes_its_viewer_and_signs_out_of_every_tab(site, browser):
    address = str(site.admin.base_url)
    with watched_page(browser, address, ignore_https_errors=True) as page:
        page.goto(site.admin.link)
        expect(page.locator("#connection")).to_have_text("Live")
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        page.get_by_role("link", name="Access").click()
        page.get_by_role("button", name="Add a token").click()
        page.get_by_role("dialog").get_by_label("Name").fill("A <b>desk")
        page.keyboard.press("Enter")
        link = page.get_by_label("Link that signs a browser in").input_value()
        page.get_by_role("button", name="Close").click()
        expect(page.get_by_role("button", name="Revoke A <b>desk")).to_be_visible()
        page.get_by_label("Action").select_option("change")
        expect(page.locator(".entries li").first).to_contain_text("A <b>desk")
        expect(page.locator(".entries")).not_to_contain_text("Sign in")

        other = page.context.new_page()
        other.goto(f"{address}/#/people/{site.person.id}")
        expect(other.get_by_role("button", name="Forget")).to_be_visible()
        cookies = page.context.cookies()
        page.goto(link)  # as if pasted: only the fragment changes
        for tab in (page, other):
            expect(tab.locator("#actor", has_text="Viewer")).to_be_visible()
            assert "token" not in tab.url
        cookies += page.context.cookies()
        for path, shown in (
            ("cameras/door", "Health"),
            ("visits", AWKWARD_NAME),
            (f"people/{site.person.id}", "Latest visits"),
        ):
            page.goto(f"{address}/#/{path}")
            expect(page.get_by_role("heading", name=shown)).to_be_visible()
            expect(page.locator("main :is(button:not(.scene), .drop, .switch):visible")).to_have_count(0)
        expect(page.get_by_role("link", name="Access")).to_have_count(0)
        assert not site.audit(actor="A <b>desk", outcome="refused")

        other.route("**/api/**", lambda route: route.abort())  # so only the first tab can tell it
        page.get_by_role("button", name="Sign out").click()
        for tab in (page, other):
            expect(tab.get_by_text("Sign in to visaged")).to_be_visible()
            assert "token" not in tab.url
    for cookie in cookies:
        copied = {"Cookie": f"{cookie['name']}={cookie['value']}"}
        assert site.client().get("/api/status", headers=copied).status_code == 401
    assert link.partition("=")[2] not in (site.folder / "requests.log").read_text()
