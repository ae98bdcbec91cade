"""Learned pictures in the API and on a person's page."""

import pytest
from playwright.sync_api import expect

from tests.web.browsing import offer_no_matches, watched_page
from visaged.gallery.photos import as_png, read_photo
from visaged.gallery.records import LessonOrigin, NewPicture
from visaged.gallery.store import Gallery


@pytest.fixture
def person(console, faces):
    """Someone who never passes the camera, with two enrolled pictures and three learned."""
    console.enrol("Subject B", faces[1][:2])
    with Gallery(console.daemon.visaged.data_dir) as gallery:
        person = gallery.named("Subject B")
        first = gallery.pictures(person)[0]
        pngs = [as_png(read_photo(gallery.png(first.id)) // darker) for darker in (2, 3, 4)]
        pictures = [NewPicture(png, first.detector, "visit") for png in pngs]
        gallery.add_learned(person, pictures, LessonOrigin("v1", "gate", gallery.version()))
    return person


def marks(console, person):
    pictures = console.json("GET", f"/api/people/{person.id}")["pictures"]
    return [(each["learned"], each["visit"], each["camera"]) for each in pictures]


def test_the_api_marks_them_and_counts_only_the_enrolled(console, person):
    assert marks(console, person) == [(False, None, None)] * 2 + [(True, "v1", "gate")] * 3
    assert console.json("GET", "/api/people")["people"][0]["pictures"] == 2
    assert console.delete("/api/people/absent/learned").status_code == 404


def test_the_page_shows_them_apart_and_removes_one_or_all(browser, console, person):
    with watched_page(browser, console.daemon.url) as page:
        page.goto(console.link)
        expect(page.get_by_role("heading", name="Cameras")).to_be_visible()
        page.goto(f"{console.daemon.url}/#/people/{person.id}")
        learned, dialog = page.locator(".portrait", has_text="gate"), page.get_by_role("dialog")
        expect(learned).to_have_count(3)
        page.locator(".portrait").first.get_by_role("button").click()
        expect(dialog).to_contain_text("also removes 3 learned pictures")
        dialog.get_by_role("button", name="Cancel").click()
        for button, left in ((learned.first.get_by_role("button"), 2), (page.get_by_text("Remove all"), 0)):
            button.click()
            dialog.get_by_role("button", name="Remove").click()
            expect(learned).to_have_count(left)
        expect(page.get_by_role("heading", name="Learned", exact=True)).to_have_count(0)
    assert marks(console, person) == [(False, None, None)] * 2


def test_not_them_warns_of_their_own_face_and_offers_to_undo_it(browser, console, visitor_clip):
    path = f"/api/people/{console.enrol('Visitor', [visitor_clip])['id']}"

    def is_disowned():
        return any(each["impostor"] for each in console.json("GET", path)["pictures"])

    with watched_page(browser, console.daemon.url) as page:
        offer_no_matches(page)
        page.goto(console.link)
        page.get_by_role("navigation", name="Pages").get_by_role("link", name="Visits").click()
        visit = console.visit("known", name="Visitor")["visit"]
        page.locator(f'[data-visit="{visit}"]').get_by_role("button", name="Not them").press("Enter")
        page.get_by_role("button", name="This is not them").click()
        expect(page.get_by_text("The face looks like the pictures of Visitor")).to_be_visible()
        assert is_disowned()
        page.get_by_role("button", name="It is them: add it").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
    assert not is_disowned()
