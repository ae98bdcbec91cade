"""A daemon that starts with nothing, under TLS, and is then given thirty cameras."""

import ssl
import subprocess

import httpx
import pytest
from playwright.sync_api import expect

from tests.daemon import Daemon
from tests.servers import program
from tests.web.browsing import watched_page
from tests.web.support import Console
from visaged.demo.sample import empty_room, film

# The most requests for pictures that were under way together.
MOST_AT_ONCE = """() => {
    const all = performance.getEntriesByType("resource").filter(({name}) => name.includes("/view?"));
    const during = time => all.filter(each => each.startTime <= time && time < each.responseEnd - 1).length;
    return Math.max(...all.map(({startTime}) => during(startTime)));
}"""


@pytest.fixture
def tls(tmp_path):
    files = {"cert_file": tmp_path / "console.crt", "key_file": tmp_path / "console.key"}
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    command = [
        *make.split(),
        "subjectAltName=IP:127.0.0.1",
        "-out",
        files["cert_file"],
        "-keyout",
        files["key_file"],
    ]
    subprocess.run([program("openssl"), *command], check=True, capture_output=True)
    return files


def test_a_new_daemon_guides_its_user_and_then_shows_thirty_cameras(visaged, browser, tls, tmp_path):
    trust = ssl.create_default_context(cafile=tls["cert_file"])
    with (
        Daemon(visaged, http=tls, service={"workers": 1}) as daemon,
        Console(daemon, verify=trust) as console,
        watched_page(browser, str(console.base_url), ignore_https_errors=True) as page,
    ):
        page.goto(console.link)
        expect(page.get_by_role("link", name="Start setting up")).to_be_visible()
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        with pytest.raises(httpx.TransportError):
            daemon.get("/healthz")  # in plain HTTP

        clip = film(tmp_path / "room.mp4", empty_room(60, (160, 90)))
        daemon.reload(cameras=[{"url": clip, "loop": True} for _ in range(30)])
        asked = []
        page.on("request", lambda request: "/view?" in request.url and asked.append(request.url))
        expect(page.locator("canvas")).to_have_count(30)
        expect(page.get_by_label("Live picture of cam4", exact=True)).to_have_attribute("width", "160")
        assert not [url for url in asked if "/cam30/" in url]
        page.locator("canvas").last.scroll_into_view_if_needed()
        expect(page.locator("canvas").last).to_have_attribute("width", "160")
        assert 1 <= page.evaluate(MOST_AT_ONCE) <= 3

        page.get_by_role("link", name="Visits", exact=True).click()
        expect(page.get_by_role("link", name="See the cameras")).to_be_visible()
        asked.clear()
        page.wait_for_timeout(1000)
        assert not asked

        new_token = visaged("console", "--config", daemon.config, "--new-token", "--token").stdout.strip()
        assert console.get("/api/status").status_code == 401
        expect(page.get_by_text("Sign in to visaged")).to_be_visible()  # since its event stream has ended
        page.goto(console.link.replace(console.token, new_token))
        expect(page.locator("#connection")).to_have_text("Live")

        (cookie,) = page.context.cookies()
        copied = {"Authorization": "", "Cookie": f"{cookie['name']}={cookie['value']}"}
        assert console.get("/api/status", headers=copied).status_code == 200
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_text("Sign in to visaged")).to_be_visible()
        assert console.get("/api/status", headers=copied).status_code == 401
        page.goto(console.link.replace(console.token, new_token))
        expect(page.locator("#connection")).to_have_text("Live")

        assert daemon.stop() == 0  # though the browser holds an event stream open
        expect(page.locator("#connection")).to_have_text("Offline")
    assert "ERROR" not in daemon.log


def test_a_wrong_certificate_is_named(visaged, tls, tmp_path):
    (config := tmp_path / "wrong.toml").write_text(
        '[http]\nlisten = "127.0.0.1:0"\ncert_file = "console.key"'
    )
    assert "console.key" in visaged("run", "--config", config, succeeds=False).stderr


def test_the_link_is_printed_before_the_first_start(visaged):
    done = visaged("console")
    assert done.stdout == f"http://127.0.0.1:9570/#token={(visaged.data_dir / 'console.token').read_text()}"
    assert "No daemon" in done.stderr
