"""The Chromium on PATH, or with `--firefox` the Firefox ESR, driven by Playwright."""

import os
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.servers import PATIENCE, program

DESKTOP, PHONE = {"width": 1360, "height": 850}, {"width": 375, "height": 760}
CHROMIUM_ARGUMENTS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"),
    *("--disable-gpu", "--no-first-run", "--no-proxy-server"),
]
# With no DNS and no proxy, it can reach only the addresses that a test gives it.
FIREFOX_PREFERENCES = {"network.dns.disabled": True, "network.trr.mode": 5, "network.proxy.type": 0}

expect.set_options(timeout=1000 * PATIENCE)


@contextmanager
def launched_browser():
    is_firefox = "TEST_IN_FIREFOX" in os.environ
    executable = program("firefox-esr" if is_firefox else "chromium")
    with sync_playwright() as playwright:
        if is_firefox:
            browser = playwright.firefox.launch(
                executable_path=executable, channel="moz-firefox", firefox_user_prefs=FIREFOX_PREFERENCES
            )
        else:
            browser = playwright.chromium.launch(executable_path=executable, args=CHROMIUM_ARGUMENTS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def watched_page(browser, own_address, **options):
    """A page that must raise nothing, break no policy, and ask nothing of any other address."""
    faults = []
    with browser.new_context(**{"viewport": DESKTOP, "locale": "en-GB"} | options) as context:
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "console",
            lambda said: (
                said.type == "error" and "Failed to load" not in said.text and faults.append(said.text)
            ),
        )
        page.on("request", lambda asked: asked.url.startswith(own_address) or faults.append(asked.url))
        yield page
    assert not faults, faults


def offer_no_matches(page):
    """Which other visits look alike depends on the clip's lap, and their dialog would cover the page."""
    page.route("**/matches", lambda route: route.fulfill(json=[]))


def go(page, section):
    page.get_by_role("navigation", name="Pages").get_by_role("link", name=section).click()
    expect(page.get_by_role("heading", name=section, exact=True)).to_be_visible()


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def confirm(page, label):
    """In the topmost dialog."""
    page.get_by_role("dialog").last.get_by_role("button", name=label, exact=True).click()


def until(page, condition):
    for _ in range(600):
        if found := condition():
            return found
        page.wait_for_timeout(100)
    raise AssertionError("gave up waiting")
