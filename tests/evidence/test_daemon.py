"""Evidence from a real camera's stream to a browser, through a restart."""

import io
import signal
from itertools import chain

import av
import httpx
from playwright.sync_api import expect

from tests.daemon import Daemon
from tests.servers import Mediamtx, wait_for
from tests.web.browsing import launched_browser, watched_page
from tests.web.support import Console
from visaged.demo.sample import empty_room, film, walk

SIZE = (384, 216)


def test_evidence_is_asked_for_kept_linked_corrected_and_forgotten(visaged, tmp_path, faces):
    clip = film(tmp_path / "door.mp4", chain(walk(faces[0][4:], 1.4, SIZE), empty_room(1.6, SIZE)))
    with Mediamtx(tmp_path, {"door": clip}) as camera, launched_browser() as browser:
        daemon = Daemon(
            visaged,
            cameras=[{"id": "door", "url": camera.url("door")}],
            recognition={"visit_gap": 1},
            events={"link_hours": 1},
        )
        with daemon, Console(daemon) as console, watched_page(browser, daemon.url) as page:
            unkept = daemon.wait("left", outcome="stranger")
            assert not (visaged.data_dir / "snapshots").exists()
            page.goto(console.link)
            page.get_by_role("link", name="Visits").click()
            page.get_by_role("button", name="Keep them", exact=True).click()
            expect(page.get_by_role("switch")).to_be_checked()
            expect(page.get_by_text("Keep pictures and clips of visits?")).to_have_count(0)
            began = daemon.wait("appeared", after=daemon.latest)
            kept = daemon.wait("left", outcome="stranger", after=began["seq"])
            check_links(kept["links"])
            page.goto("about:blank")
            daemon.stop(signal.SIGKILL)

        daemon.write_settings(cameras=[])
        with daemon, Console(daemon) as console, watched_page(browser, daemon.url) as page:
            old, new = (console.json("GET", f"/api/visits/{each['visit']}") for each in (unkept, kept))
            assert (bool(old["scene"]), old["clip"], bool(new["clip"])) == (True, None, True)
            page.goto(console.link)
            page.get_by_role("link", name="Visits").click()
            card = page.locator(f"[data-visit='{kept['visit']}']")
            check_playing(page, card)
            check_naming(page, card, page.locator(f"[data-visit='{unkept['visit']}']"))

            visaged("correct", unkept["visit"][:12], "Subject A")
            assert len(daemon.find("corrected", visit=unkept["visit"], past=True)) == 3
            visaged("forget", "Subject A")
            expect(card).to_contain_text("Erased when someone in it was forgotten")
            assert httpx.get(kept["links"]["clip"], trust_env=False).status_code == 404
            assert not list(visaged.data_dir.glob(f"snapshots/{kept['visit']}*"))
    assert "Traceback" not in daemon.log


def check_links(links):
    with httpx.Client(trust_env=False, headers={"Sec-Fetch-Site": "cross-site"}) as anyone:
        answers = {kind: anyone.get(link) for kind, link in links.items()}
        assert [each.headers["content-type"] for each in answers.values()] == [
            *["image/jpeg"] * 2,
            "video/mp4",
        ]
        with av.open(io.BytesIO(answers["clip"].content)) as container:
            assert max(frame.to_ndarray(format="gray").max() for frame in container.decode()) > 150  # a face
        assert anyone.get(links["clip"], headers={"Range": "bytes=0-9"}).status_code == 206
        link = links["scene"]
        altered = [
            link.replace("/scene?", "/clip?"),
            link.replace("expires=", "expires=9"),
            link.replace("/evidence/", "/evidence/0"),
            link[:-1],
            link + "é",
            link.partition("?")[0],
        ]
        assert [anyone.get(each).status_code for each in altered] == [403] * len(altered)


def check_playing(page, card):
    card.get_by_role("button", name="Play the clip").click()
    wait_for(lambda: page.locator("video").evaluate("video => video.currentTime"), "the clip to play")
    page.locator("video").evaluate("video => { video.src = '/api/status' }")  # in no known codec
    expect(page.get_by_text("This browser cannot play")).to_be_visible()
    expect(page.get_by_role("link", name="Download the clip")).to_be_visible()
    page.get_by_role("button", name="Close").click()


def check_naming(page, card, earlier):
    card.get_by_role("button", name="Enrol this person").click()
    page.get_by_role("dialog").get_by_label("Name").fill("Subject A")
    page.get_by_role("dialog").get_by_role("button", name="Enrol", exact=True).click()
    page.get_by_role("button", name="Name the ticked visits").click()
    for each in (card, earlier):
        expect(each.get_by_role("heading")).to_have_text("Subject A")
    expect(page.get_by_role("dialog")).to_have_count(0)
    earlier.get_by_role("button", name="Change").click()
    page.get_by_role("button", name="Withdraw the name").click()
    expect(earlier.get_by_role("heading")).to_have_text("Unclear")
