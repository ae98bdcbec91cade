"""From an empty data directory to a named visitor, in a browser. test_isolated.py runs it."""

import os
import pty
import re
import subprocess
import threading
from contextlib import contextmanager, suppress

from playwright.sync_api import expect

from tests.events.receivers import Receiver
from tests.servers import PATIENCE, Mediamtx, wait_for
from tests.setup.simulator import USER, onvif_camera
from tests.web.browsing import launched_browser, watched_page

CONSOLE = "http://127.0.0.1:9570"
PASSWORD = "s3cret-pw"


@contextmanager
def run_at_a_terminal(visaged):
    """`visaged run`, with no settings. Gives what waits for a pattern on the screen."""
    screen, (ours, theirs) = bytearray(), pty.openpty()

    def read():
        with suppress(OSError):  # how a terminal ends
            while data := os.read(ours, 4096):
                screen.extend(data)

    with subprocess.Popen(visaged.command("run"), env=visaged.env, stdin=theirs, stderr=theirs) as daemon:
        os.close(theirs)
        threading.Thread(target=read, daemon=True).start()
        try:
            yield lambda pattern: wait_for(
                lambda: re.search(pattern, screen.decode(errors="replace")), pattern
            )
        finally:
            daemon.terminate()
            daemon.wait(PATIENCE)
            print(screen.decode(errors="replace"))
    assert b"Traceback" not in screen and PASSWORD.encode() not in screen


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def add_camera(page):
    press(page, "Find a camera")
    dialog, camera = page.get_by_role("dialog"), page.get_by_role("button", name="Front door")
    press(dialog, "Search the network")
    camera.click()
    dialog.get_by_label("User name").fill(USER)
    dialog.get_by_label("Password").fill("wrong")
    press(dialog, "Connect")
    expect(dialog.get_by_role("alert")).to_contain_text("password was refused")
    dialog.get_by_label("Password").fill(PASSWORD)
    press(dialog, "Connect")
    press(page.get_by_role("dialog", name="Add a camera"), "Add")
    expect(page.get_by_text(re.compile("h264 384x216.*substream h264 192x108"))).to_be_visible()
    expect(page.get_by_alt_text("What the camera saw")).to_have_js_property("naturalWidth", 384)


def enrol(page, photos):
    page.locator("input[type=file]").set_input_files(photos)
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill("Resident 1")
    press(page.get_by_role("dialog"), "Enrol")
    expect(page.get_by_text("1 person enrolled.")).to_be_visible()


def add_alert(page, phone):
    press(page, "Add an alert")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Address").fill(phone.url.replace("http://", "json://").partition("?")[0])
    dialog.get_by_label("Someone is named").check()
    press(dialog, "Test")
    expect(dialog.get_by_text("The test was delivered.")).to_be_visible()
    assert [message["title"] for message in phone.events] == ["Test from visaged"]
    press(dialog, "Add")
    expect(dialog).to_be_hidden()


def wait_for_name(page, phone, after):
    wait_for(lambda: any("Resident 1" in each["title"] for each in phone.events[after:]), "the alert")
    expect(page.locator(".visit").get_by_role("link", name="Resident 1").first).to_be_visible()


def test_from_nothing_to_a_first_name_and_again_after_a_restart(visaged, tmp_path, clips, faces):
    streams = {"video_main": clips("passing"), "video_sub": clips("tiny")}
    sizes = {"main_width": 384, "main_height": 216, "sub_width": 192, "sub_height": 108}
    with (
        Mediamtx(tmp_path, streams, logins={USER: PASSWORD}) as rtsp,
        onvif_camera(name="Front door", password=PASSWORD, rtsp_port=rtsp.port, **sizes) as camera,
        Receiver() as phone,
        launched_browser() as browser,
        watched_page(browser, (CONSOLE, "data:")) as page,
    ):
        phone.status = lambda _: 200
        assert not visaged.data_dir.exists()
        with run_at_a_terminal(visaged) as screen:
            page.goto(screen(r"(http://\S+#token=\w+)\s")[1])
            page.get_by_role("link", name="Start setting up").click()
            assert not camera.requests
            # The camera comes last: its visitor never stays away for long, so there is just one visit.
            add_alert(page, phone)
            enrol(page, faces[0][:4])
            add_camera(page)
            expect(page.get_by_text("Done", exact=True).filter(visible=True)).to_have_count(4)
            wait_for_name(page, phone, after=1)
            page.goto("about:blank")
        sent = len(phone.events)
        with run_at_a_terminal(visaged) as screen:
            screen("ready:")
            page.goto(f"{CONSOLE}/#/setup")
            expect(page.get_by_text("Done", exact=True).filter(visible=True)).to_have_count(4)
            wait_for_name(page, phone, after=sent)
            press(page.get_by_role("listitem").filter(has_text="front-door").last, "Change")
            expect(page.get_by_label("User name")).to_have_value(USER)
            expect(page.get_by_label("Password", exact=True)).to_be_empty()
            page.get_by_label("Stream address", exact=True).fill("rtsp://127.0.0.2/elsewhere")
            press(page, "Save")
            expect(page.get_by_role("alert")).to_contain_text("never sent to a new address")
            page.goto("about:blank")
