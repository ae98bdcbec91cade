"""The Chromium on PATH, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.servers import PATIENCE, program

DESKTOP, PHONE = {"width": 1360, "height": 850}, {"width": 375, "height": 760}
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]

expect.set_options(timeout=1000 * PATIENCE)


@contextmanager
def chromium():
    executable = program("chromium")
    with sync_playwright() as playwright:
        arguments = [*OFFLINE, "--disable-gpu", "--no-first-run", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=executable, args=arguments)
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
        page.on("pageerror", faults.append)
        page.on(
            "console",
            lambda said: (
                said.type == "error" and "Failed to load" not in said.text and faults.append(said.text)
            ),
        )
        page.on("request", lambda asked: asked.url.startswith(own_address) or faults.append(asked.url))
        yield page
    assert not faults, faults
