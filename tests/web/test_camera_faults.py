"""A camera that is up, and still cannot name anyone."""

import cv2
from playwright.sync_api import expect

from tests.daemon import Daemon
from tests.servers import wait_for
from tests.web.browsing import watched_page
from tests.web.support import Console
from visaged.demo.sample import film, walk


def test_a_squeezed_camera_shows_as_a_fault_and_its_faces_cannot_be_enrolled(
    visaged, browser, faces, tmp_path
):
    clip = film(tmp_path / "clip.mp4", (cv2.resize(frame, (320, 360)) for frame in walk(faces[0][:4], 4)))
    cameras = [{"id": "door", "url": clip, "loop": True}]
    with Daemon(visaged, cameras=cameras) as daemon, Console(daemon) as console:
        wait_for(lambda: daemon.metric("camera_fault", fault="distorted") == 1, "the fault")
        assert daemon.metric("camera_fault") == 1
        assert daemon.log.count("`aspect`") == 1

        with watched_page(browser, daemon.url) as page:
            page.goto(console.link)
            page.get_by_text("Needs attention").click()
            expect(page.get_by_text("set the camera's `aspect`")).to_be_visible()

        visit = daemon.wait("left")["visit"]
        refusal = console.post(f"/api/visits/{visit}/enrol", json={"name": "A", "force": True})
        assert refusal.status_code == 422 and "squeezed" in refusal.json()["error"]
