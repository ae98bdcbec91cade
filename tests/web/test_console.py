"""The console in a real browser, on a camera that is watched over RTSP."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.browsing import PHONE, confirm, go, offer_no_matches, press, until, watched_page
from tests.web.support import AWKWARD_NAME

# The brightest pixel's level. The room is dark, and a face is not.
BRIGHTEST = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data
    .reduce((most, level, place) => place % 4 == 1 ? Math.max(most, level) : most, 0)"""
# Holds once the name's box is on something brighter than the room, in the frame that is shown with it.
NAMED_MARK = """name => {
    const label = [...document.querySelectorAll(".mark span")].find((each) => each.textContent == name);
    if (!label) return null;
    const canvas = document.querySelector("canvas");
    const [box, view] = [label.parentNode, canvas].map((each) => each.getBoundingClientRect());
    const scale = canvas.width / view.width;
    const pixels = (...area) => canvas.getContext("2d").getImageData(...area).data;
    const inside = pixels(...[box.x - view.x, box.y - view.y, box.width, box.height].map((at) => at * scale));
    const level = inside.reduce((sum, each, n) => sum + (n % 4 == 1) * each, 0) / (inside.length / 4);
    const colour = pixels(0, 0, canvas.width, canvas.height)
        .reduce((most, each, n, all) => n % 4 ? most : Math.max(most, Math.abs(each - all[n + 1])), 0);
    return level > 90 && { fontSize: parseFloat(getComputedStyle(label).fontSize), colour };
}"""


@pytest.fixture
def page(browser, console):
    with watched_page(browser, console.daemon.url) as page:
        offer_no_matches(page)
        page.goto(console.link)
        expect(page.get_by_role("heading", name="Cameras")).to_be_visible()
        yield page


def test_a_stranger_is_enrolled_from_a_visit_then_named_then_forgotten(browser, console):
    with watched_page(browser, console.daemon.url) as page:
        offer_no_matches(page)
        page.goto(console.daemon.url)
        expect(page.get_by_text("visaged console")).to_be_visible()
        page.goto(console.link[:-1])
        expect(page.get_by_role("alert")).to_contain_text("incomplete")
        page.goto(console.link)
        picture = page.get_by_role("img", name="Live picture of door")
        until(page, lambda: 0 < picture.evaluate(BRIGHTEST) < 100)
        until(page, lambda: picture.evaluate(BRIGHTEST) > 150)
        assert console.token not in page.url and page.evaluate("document.cookie") == ""

        go(page, "Visits")
        stranger = page.locator(f'[data-visit="{console.visit("stranger")["visit"]}"]')
        expect(stranger).to_contain_text("Stranger")
        stranger.get_by_role("button", name="Enrol this person").press("Enter")
        page.keyboard.type(AWKWARD_NAME)
        page.keyboard.press("Enter")
        expect(page.locator("#toasts")).to_contain_text("Enrolled as")

        named = page.locator(f'[data-visit="{console.visit("known", name=AWKWARD_NAME)["visit"]}"]')
        expect(named.get_by_role("heading")).to_have_text(AWKWARD_NAME)
        expect(named.locator("img.face")).to_have_js_property("naturalWidth", 160)
        page.get_by_label("Person").fill("ödön")
        expect(page).to_have_url(re.compile("person="))
        expect(stranger.get_by_role("heading")).to_have_text(AWKWARD_NAME)
        named.get_by_role("link").press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text(AWKWARD_NAME)

        press(page, "Forget")
        confirm(page, "Forget")
        expect(page.get_by_text("No one is enrolled yet")).to_be_visible()
        go(page, "Visits")
        expect(named.get_by_role("heading")).to_have_text("Forgotten")
        expect(named.locator("img").or_(stranger.locator("img"))).to_have_count(0)
        assert console.next_visit()["person"] is None
        assert "Ödön" not in page.content()

        press(page, "Sign out")
        expect(page.get_by_text("visaged console")).to_be_visible()


def test_a_person_is_added_from_a_group_photo_then_tended_and_checked(page, console, faces, group_photo):
    go(page, "People")
    page.locator("input[type=file]").set_input_files(group_photo)
    page.get_by_role("dialog").get_by_label("Name").fill("Middle")
    confirm(page, "Enrol")
    confirm(page, "Face 2")
    expect(page.locator(".receipts .badge")).to_have_text("Enrolled")
    confirm(page, "Done")
    expect(page.get_by_role("heading", level=1)).to_have_text("Middle")

    dropped = page.evaluate_handle(
        """files => files.reduce((all, bytes, n) =>
            (all.items.add(new File([new Uint8Array(bytes)], `${n}.pgm`)), all), new DataTransfer())""",
        [list(path.read_bytes()) for path in (faces[3][1], faces[0][0])],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": dropped})
    expect(page.locator(".receipts .badge")).to_have_text(["Enrolled", "Held back"])
    confirm(page, "Enrol anyway")
    expect(page.get_by_text("3 pictures")).to_be_visible()
    page.get_by_role("button", name="Remove picture").last.click()
    confirm(page, "Remove")
    expect(page.get_by_text("2 pictures")).to_be_visible()

    press(page, "Rename")
    page.keyboard.type(" ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The name is empty")
    page.get_by_role("dialog").get_by_label("Name").fill(AWKWARD_NAME)
    confirm(page, "Rename")
    expect(page.get_by_role("heading", level=1)).to_have_text(AWKWARD_NAME)

    go(page, "Check")
    page.locator("input[type=file]").set_input_files(group_photo)
    expect(page.locator("main li h2")).to_have_text(["Stranger", AWKWARD_NAME, "Stranger"])


def test_a_visit_is_added_to_a_person_and_disowned(page, console, faces):
    person = console.enrol("Subject A", faces[0][:1])

    def pictures(impostor):
        listed = console.json("GET", f"/api/people/{person['id']}")["pictures"]
        return sum(picture["impostor"] == impostor for picture in listed)

    go(page, "Visits")
    first, second = (console.visit("known", name="Subject A")["visit"] for _ in range(2))
    page.locator(f'[data-visit="{first}"]').get_by_role("button", name="Add to this person").press("Enter")
    confirm(page, "Add")
    until(page, lambda: pictures(impostor=False) > 1)
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.locator(f'[data-visit="{second}"]').get_by_role("button", name="Not them").press("Enter")
    confirm(page, "This is not them")
    until(page, lambda: pictures(impostor=True) > 0)


def test_zones_and_masks_are_drawn_by_keyboard_and_by_pointer(page, console):
    page.get_by_role("link", name="door").click()
    page.get_by_label("Add mask").press("Enter")
    for key in ("Shift+ArrowLeft", "ArrowUp", "+", "ArrowUp", "Tab", "Delete"):
        page.keyboard.press(key)
    page.get_by_label("Add zone").click()
    page.get_by_label("Corner 1").drag_to(page.get_by_role("link", name="visaged"))  # beyond the top left
    press(page, "Save")
    expect(page.locator("#toasts")).to_contain_text("Saved")
    assert console.json("GET", "/api/cameras/door")["regions"] == {
        "zones": [[[0, 0], [0.8, 0.2], [0.8, 0.8], [0.2, 0.8]]],
        "masks": [[[0.3, 0.34], [0.475, 0.335], [0.65, 0.65], [0.35, 0.65]]],
    }
    page.reload()
    expect(page.locator(".in-force")).to_have_count(2)
    page.get_by_role("button", name="settings file").click()
    confirm(page, "Delete them")
    expect(page.locator("polygon")).to_have_count(0)
    assert not console.json("GET", "/api/cameras/door")["drawn"]


def test_the_browser_draws_a_name_in_any_script_on_the_face_at_a_size_that_a_phone_can_read(
    page, console, faces
):
    name = "山田 김민준 अनिल สมชาย Nguyễn"
    page.set_viewport_size(PHONE)
    console.enrol(name, faces[0][:4])
    mark = until(page, lambda: page.evaluate(NAMED_MARK, name))
    assert mark["fontSize"] >= 12
    assert mark["colour"] < 20  # the scene is grey, so nothing was drawn into the picture


def test_no_page_is_wider_than_a_phone(page, console, faces):
    person = console.enrol("W" * 200, faces[0][:2])
    console.visit("known")
    page.set_viewport_size(PHONE)
    titles = {
        "cameras/door": "door",
        "cameras": "Cameras",
        "visits": "Visits",
        "people": "People",
        f"people/{person['id']}": person["name"],
        "check": "Check",
        "setup": "Setup",
        "access": "Access",
    }
    for path, title in titles.items():
        page.goto(f"{console.daemon.url}/#/{path}")
        expect(page.get_by_role("heading", level=1)).to_have_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path
    page.get_by_label("Switch between light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", re.compile(r"rgb\(\d\d, \d\d, \d\d\)"))
