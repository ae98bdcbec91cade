"""The console when things go wrong: slips of the hand, other devices, cut cables and outages.

One daemon serves them all, with an invented past and a camera that is down. Each test has faces of its own.
"""

import base64
import io
import re
import socket
import time

import cv2
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.commands import Visaged
from tests.daemon import Daemon
from tests.events.support import camera_event, event, extend
from tests.web.browsing import PHONE, confirm, go, press, until, watched_page
from tests.web.support import Console
from visaged.enrolment.candidates import candidates_in
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import FileInput
from visaged.evidence.store import EvidenceStore
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.settings.http import HttpSettings
from visaged.settings.root import Settings

HOUR = 3600
MIDNIGHT = (time.time() // 86400 - 3) * 86400  # in UTC, as the browser is
DATE = time.strftime("%Y-%m-%d", time.gmtime(MIDNIGHT))
REGIONS = "/api/cameras/yard/regions"
TRIANGLE, OTHER_TRIANGLE = [[0, 0], [0.1, 0], [0, 0.1]], [[1, 1], [0.9, 1], [1, 0.9]]


def past(resident):
    def visit(name, hour, person=None):
        outcome = "known" if person else "stranger"
        return event("left", person, "yard", name, time=MIDNIGHT + hour * HOUR, outcome=outcome)

    def change(kind, hour, **fields):
        return camera_event(kind, "yard", time=MIDNIGHT + hour * HOUR, **fields)

    return [
        change("camera_up", 8),
        change("camera_down", 9, reason="the cable was cut"),
        change("camera_up", 9.5),
        visit("morning", 10),
        visit("afternoon", 14),
        change("camera_up", 16),
        visit("night", 23.5, resident),
    ]


def blurred_portrait(photo, engine, settings):
    """As a worker sends it."""
    (found,) = candidates_in(FileInput("photo", photo), engine, settings.recognition)
    Image.open(io.BytesIO(found.pngs[0])).save(jpeg := io.BytesIO(), "JPEG", quality=95, comment="blurred")
    return jpeg.getvalue()


@pytest.fixture(scope="module")
def console(tmp_path_factory, models, engine, faces):
    visaged = Visaged(tmp_path_factory.mktemp("mishaps") / "data", models)
    settings = Settings(data_dir=visaged.data_dir)
    with Gallery(settings.data_dir) as gallery, Journal(settings.data_dir) as journal:
        enrolment = Enrolment(gallery, engine, settings)
        for name, photo in (("Resident One", faces[0][0]), ("Resident Two", faces[1][0])):
            enrolment.enrol(name, [FileInput("photo", photo)])
        extend(journal, past(gallery.named("Resident One")))
        (blurred,) = extend(journal, [event("left", None, "yard", "blurred", outcome="stranger")])
    with EvidenceStore(settings, True) as evidence:
        evidence.add(blurred, (blurred_portrait(faces[1][0], engine, settings),))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        cameras = [{"id": "yard", "url": f"rtsp://127.0.0.1:{deaf.getsockname()[1]}/Streaming/Channels/101"}]
        with Daemon(visaged, cameras=cameras) as daemon, Console(daemon) as console:
            yield console
    assert "Traceback" not in daemon.log


@pytest.fixture(scope="module")
def tab(browser, console):
    with watched_page(browser, console.daemon.url, timezone_id="UTC") as page:
        page.goto(console.link)
        expect(page.get_by_role("heading", name="Cameras")).to_be_visible()
        yield page


@pytest.fixture
def page(tab):
    """One tab for all, since a new one costs more than most of these tests."""
    size = tab.viewport_size
    yield tab
    tab.unroute_all()
    tab.set_viewport_size(size)
    tab.evaluate("location.hash = '#/check'; document.getElementById('toasts').replaceChildren()")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Check")


def visit(page, path):
    page.evaluate("path => location.hash = `#/${path}`", path)


def add_person(page, name, files):
    go(page, "People")
    page.locator("input[type=file]").set_input_files(files)
    page.get_by_role("dialog").get_by_label("Name").fill(name)
    confirm(page, "Enrol")


def called(console, name):
    return console.json("GET", "/api/namesakes", params={"name": name})


def portraits(console, name):
    (person,) = called(console, name)
    pictures = console.json("GET", f"/api/people/{person['id']}")["pictures"]
    return [console.get(f"/api/pictures/{each['id']}").content for each in pictures]


def shown(image):
    return base64.b64decode(image.get_attribute("src").partition(",")[2])


def test_the_face_that_was_taken_from_a_crowd_is_shown_and_can_be_changed(page, console, faces, tmp_path):
    crowd = np.zeros((420, 900, 3), np.uint8)
    for person, left, scale in ((2, 20, 1.3), (3, 250, 3), (5, 680, 1.3)):
        face = cv2.resize(cv2.imread(faces[person][0]), None, fx=scale, fy=scale)
        crowd[40 : 40 + face.shape[0], left : left + face.shape[1]] = face
    cv2.imwrite(photo := tmp_path / "crowd.png", crowd)
    add_person(page, "Passer-by", photo)
    badge, taken = page.locator(".receipts .badge"), page.locator(".receipt > img")
    expect(badge).to_have_text("Check the face")
    assert (
        portraits(console, "Passer-by")
        == [shown(taken)]
        == [shown(page.get_by_label("Face 2").locator("img"))]
    )
    confirm(page, "Face 3")
    expect(badge).to_have_text("Enrolled")
    expect(page.get_by_role("button", name="Done")).to_be_visible()
    assert (
        portraits(console, "Passer-by")
        == [shown(taken)]
        == [shown(page.get_by_label("Face 3").locator("img"))]
    )

    # With another picture of theirs, a wrong face is held, and shown there too.
    console.enrol("Passer-by", faces[5][1:2])
    confirm(page, "Face 1")
    expect(badge).to_have_text("Held back")
    assert shown(taken) == shown(page.get_by_label("Face 1").locator("img"))
    assert len(portraits(console, "Passer-by")) == 1
    confirm(page, "Done")
    expect(page.get_by_role("heading", level=1)).to_have_text("Passer-by")


def test_enrolling_a_blurred_photo_anyway_still_checks_whose_it_is(page, console, faces, tmp_path):
    sharp = cv2.resize(np.pad(cv2.imread(faces[4][0]), ((30, 30), (30, 30), (0, 0))), None, fx=2, fy=2)
    cv2.imwrite(photo := tmp_path / "blurred.png", cv2.GaussianBlur(sharp, (0, 0), 4))
    (first,) = console.upload("/api/people", [photo], name="Owner", force=True).json()["receipts"]
    assert first["status"] == "enrolled"
    add_person(page, "Impostor", photo)
    for reason in ("too blurred", "matches Owner"):
        expect(page.locator(".receipts")).to_contain_text(reason)
        assert not called(console, "Impostor")
        confirm(page, "Enrol anyway")
    expect(page.get_by_role("heading", level=1)).to_have_text("Impostor")
    assert console.upload("/api/people", [photo], name="Program", force=True).is_success


def test_enrolling_a_blurred_visit_anyway_still_checks_whose_it_is(page, console):
    go(page, "Visits")
    page.locator('[data-visit="blurred"]').get_by_role("button", name="Enrol this person").click()
    page.keyboard.type("resident one")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="The same person").click()
    expect(page.get_by_role("dialog")).to_have_count(1)
    expect(page.get_by_text("too blurred")).to_be_visible()
    confirm(page, "Enrol anyway")
    expect(page.get_by_text("matches Resident Two")).to_be_visible()
    assert len(portraits(console, "Resident One")) == 1


def test_a_name_in_use_is_asked_about(page, console, faces):
    console.enrol("Zoë Straße", faces[6][:1])
    add_person(page, " ZOË  strasse", faces[6][1])
    expect(page.get_by_role("heading", name="is enrolled already")).to_contain_text("Zoë Straße")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(1)
    assert len(portraits(console, "Zoë Straße")) == 1 and not called(console, "Zoë")
    confirm(page, "Enrol")
    page.get_by_role("button", name="The same person").click()
    expect(page.get_by_text("2 pictures")).to_be_visible()


def test_a_namesake_is_enrolled_apart_under_an_external_id(page, console, faces):
    console.upload("/api/people", faces[9][:1], name="Twice", external_id="E1")
    add_person(page, "Twice", faces[10][0])
    page.get_by_label("External id").fill("E1")
    confirm(page, "Enrol someone else")
    expect(page.get_by_role("alert").last).to_contain_text("has that id already")
    page.get_by_label("External id").fill("E2")
    confirm(page, "Enrol someone else")
    expect(page.locator(".record")).to_contain_text("E2")
    assert [each["external_id"] for each in called(console, "Twice")] == ["E1", "E2"]
    assert len(portraits(console, "E1")) == 1
    taken = console.post("/api/visits/blurred/enrol", json={"name": "Other", "external_id": "E1"})
    assert "Twice has the external id" in taken.json()["error"]


def test_a_photo_held_as_one_of_many_people_can_be_enrolled_anyway(page, console, faces):
    add_person(page, "Folder", [person[0] for person in faces[11:14]])
    expect(page.locator(".receipts li")).to_contain_text(["many different people"] * 3)
    page.get_by_role("button", name="Enrol anyway").first.click()
    expect(page.locator(".receipts .badge")).to_have_text(["Enrolled", "Held back", "Held back"])
    confirm(page, "Done")
    expect(page.get_by_role("heading", level=1)).to_have_text("Folder")


def test_an_upload_is_cancelled_by_closing_and_tried_again_after_a_cut(page, console, faces):
    hanging = []
    page.route("**/api/people", lambda route: hanging.append(route), times=1)
    add_person(page, "Patient", faces[7][:2])
    until(page, lambda: hanging)
    page.keyboard.press("Escape")  # the report waits for the request, which ends only if it is aborted
    expect(page.locator("#toasts")).to_contain_text("Cancelled. Nothing was enrolled.")

    page.route("**/api/people", lambda route: route.abort(), times=1)
    add_person(page, "Patient", faces[7][:2])
    expect(page.locator(".receipts .badge")).to_have_text(["Not sent", "Not sent"])
    assert not called(console, "Patient")
    page.get_by_role("button", name="Try again").first.click()
    expect(page.get_by_text("2 pictures")).to_be_visible()


def masks(console):
    return console.json("GET", "/api/cameras/yard")["regions"]["masks"]


@pytest.fixture
def editor(page, console):
    console.json("PUT", REGIONS, json={"masks": [TRIANGLE]})
    visit(page, "cameras/yard")
    page.get_by_label("Add mask").click()
    return page


@pytest.mark.parametrize(("button", "left"), [("Save", 2), ("Discard", 1)])
def test_a_double_click_deletes_no_mask(editor, console, button, left):
    pressed = editor.get_by_role("button", name=button, exact=True)
    pressed.hover()
    place = pressed.bounding_box()
    for count in (1, 2):
        editor.mouse.down(click_count=count)
        editor.mouse.up(click_count=count)
        expect(pressed).to_be_disabled()
        assert pressed.bounding_box() == place
    expect(editor.locator(".in-force")).to_have_count(left)
    expect(editor.get_by_role("dialog")).to_have_count(0)
    assert len(masks(console)) == left


def test_what_another_device_saved_is_kept(editor, console):
    def save_elsewhere_first(route):
        console.json("PUT", REGIONS, json={"masks": [OTHER_TRIANGLE]})
        route.continue_()

    editor.route("**/regions?*", save_elsewhere_first, times=1)
    old = {"version": console.json("GET", "/api/cameras/yard")["regions_version"]}
    press(editor, "Save")
    expect(editor.locator("#toasts")).to_contain_text("changed elsewhere")
    expect(editor.locator(".regions")).to_contain_text("changed elsewhere")
    assert console.delete(REGIONS, params=old).status_code == 409
    assert masks(console) == [OTHER_TRIANGLE]
    press(editor, "Save")
    expect(editor.locator("#toasts")).to_contain_text("Saved")
    assert masks(console) == [OTHER_TRIANGLE, [[0.35, 0.35], [0.65, 0.35], [0.65, 0.65], [0.35, 0.65]]]


def test_unsaved_shapes_look_so_and_are_not_dropped_unasked(editor, console):
    def is_guarded():
        return not editor.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")

    expect(editor.get_by_text("Not saved")).to_be_visible()
    expect(editor.locator(".draft polygon")).to_have_css("fill", "none")
    expect(editor.locator(".in-force")).to_have_count(1)
    for answer, title, guarded in (("Stay", "yard", True), ("Leave", "People", False)):
        editor.get_by_role("link", name="People").click()
        confirm(editor, answer)
        expect(editor.get_by_role("heading", level=1)).to_have_text(title)
        assert title.lower() in editor.url and is_guarded() == guarded
    assert masks(console) == [TRIANGLE]


def test_visits_filter_by_the_minute_and_show_outages(page):
    go(page, "Visits")
    expect(page.get_by_text("yard is down")).to_be_visible()
    page.get_by_label("From date").fill(DATE)
    page.get_by_label("To time").fill("14:00")
    rows = page.locator(".timeline > :is(.visit, .outages)")
    cut = re.compile(r"yard was down for 30 min, from .*09:00:00 to .*09:30:00\. The cable was cut")
    stop = re.compile(r"The daemon was stopped .* from .*14:00:00 to .*16:00:00")
    expect(rows).to_have_text([stop, re.compile("14:00:00"), re.compile("10:00:00"), cut])
    page.get_by_label("From time").fill("09:10")
    page.get_by_label("To time").fill("09:20")
    expect(rows).to_have_text([cut])
    expect(page.get_by_text("No visit matches")).to_be_visible()


def test_each_page_of_visits_has_the_outages_of_its_own_time(console):
    query, pages = {"outages": True, "limit": 1, "until": MIDNIGHT + 24 * HOUR}, []
    while not pages or pages[-1]["next"]:
        after = {"after": pages[-1]["next"]} if pages else {}
        pages.append(console.json("GET", "/api/visits", params=query | after))
    assert [[each["camera"] for each in page["outages"]] for page in pages] == [[], [None], ["yard"]]


def test_a_name_that_means_no_one_or_several_shows_no_visits(page):
    go(page, "Visits")
    for typed, title in (("Nobody", "No one has that name"), ("Resident", "Several people match")):
        page.get_by_label("Person").fill(typed)
        expect(page.get_by_text(title)).to_be_visible()
        expect(page.locator(".visit")).to_have_count(0)
    page.get_by_role("button", name="Resident One").click()
    expect(page.locator(".visit h3")).to_have_text(["Resident One"])


def test_days_are_the_calendar_s_and_visits_may_have_expired(page):
    def at(now):
        page.evaluate("now => { Date.trueNow ??= Date.now; Date.now = () => now }", 1000 * now)
        go(page, "Check")
        go(page, "People")

    one, two = (page.get_by_title(name) for name in ("Resident One", "Resident Two"))
    for hour, words in ((26, "Seen yesterday"), (49, "Seen 2 days ago")):
        at(MIDNIGHT + hour * HOUR)
        expect(one).to_contain_text(words)
    expect(two).to_contain_text("Not seen yet")
    at(time.time() + 31 * 24 * HOUR)
    expect(two).to_contain_text("Not seen in 30 days")
    two.click()
    expect(page.locator(".timeline")).to_contain_text("Not seen in 30 days")
    page.evaluate("() => { Date.now = Date.trueNow }")


def test_open_pages_follow_a_visit_a_rename_and_a_forget(page, console, faces):
    person = console.enrol("Before", faces[8][:1])
    go(page, "People")
    others = [page.context.new_page() for _ in range(2)]
    for other, path in zip(others, (f"people/{person['id']}", f"visits?person={person['id']}"), strict=True):
        other.goto(f"{console.daemon.url}/#/{path}")
    own, visits = others
    expect(own.get_by_text("Not seen yet")).to_be_visible()
    expect(visits.get_by_text("No visit matches")).to_be_visible()

    console.json("POST", "/api/visits/morning/correct", json={"person": person["id"]})
    expect(page.get_by_title("Before")).to_contain_text("days ago")
    expect(own.locator(".heading")).to_contain_text("days ago on yard")

    console.daemon.visaged("rename", "Before", "After")
    expect(page.get_by_title("After")).to_be_visible()
    expect(own.get_by_role("heading", level=1)).to_have_text("After")
    expect(visits.locator(".visit h3")).to_have_text("After")
    expect(visits.get_by_label("Person")).to_have_value("After")

    page.locator("input[type=file]").set_input_files(faces[8][1])
    page.get_by_role("dialog").get_by_label("Name").fill("After")
    confirm(page, "Enrol")
    expect(page.get_by_role("dialog")).to_have_count(2)
    console.json("DELETE", f"/api/people/{person['id']}")
    expect(page.get_by_role("dialog")).to_have_count(1)  # the one that showed their face has closed
    expect(page.get_by_title("After")).to_have_count(0)
    expect(own.get_by_role("heading", level=1)).to_have_text("People")
    expect(visits.locator(".visit h3")).to_have_text("Forgotten")
    expect(visits.get_by_label("Person")).to_have_value("Someone forgotten")
    for other in others:
        other.close()


def test_a_phone_shows_an_outage_s_reason_and_a_check_s_answer(page, console, faces):
    page.set_viewport_size(PHONE | {"height": 560})
    go(page, "Cameras")
    reason = page.locator(".tile .reason")
    expect(reason).to_contain_text("refused")
    assert reason.evaluate("each => each.scrollWidth <= each.clientWidth")
    go(page, "Check")
    page.locator("input[type=file]").set_input_files(faces[0][1])
    answer, tabs = page.locator("main li h2"), page.get_by_role("navigation", name="Pages")
    expect(answer).to_have_text("Resident One")
    assert 0 < answer.bounding_box()["y"] < tabs.bounding_box()["y"] - 30


@pytest.mark.parametrize(
    ("http", "advice"),
    [
        ({}, "no phone can reach it yet"),
        (
            {"listen": "192.0.2.1:9570", "cert_file": "/a.crt"},
            "same network reaches it at https://192.0.2.1:9570",
        ),
        ({"proxy": "https://faces.example.org"}, "through your proxy, at https://faces.example.org"),
    ],
)
def test_it_says_how_a_phone_reaches_it(page, console, http, advice):
    if http:  # only told of, never listened on
        settings = HttpSettings(**http)
        status = console.json("GET", "/api/status") | {"address": settings.address(), "reach": settings.reach}
        page.route("**/api/status", lambda route: route.fulfill(json=status))
    press(page, "Open on a phone")
    expect(page.get_by_role("dialog")).to_contain_text(advice)
    confirm(page, "Close")


def test_with_the_daemon_cut_off_or_stopped_no_camera_s_state_is_claimed(page, console):
    """It comes last, since it stops the daemon."""
    state = page.locator("main .state")
    for path, title in (("cameras/yard", "yard"), ("setup", "Setup")):
        visit(page, path)
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        expect(state).to_have_text("Down")
        page.route("**/api/**", lambda route: route.abort())  # the event stream stays open, as if cut off
        expect(state).to_have_text("Unknown")
        page.unroute_all()
        expect(state).to_have_text("Down")
    go(page, "Cameras")
    expect(state).to_have_text("Down")
    console.daemon.stop()
    expect(state).to_have_text("Unknown")
    expect(page.locator(".heading")).to_contain_text("cannot be reached")
