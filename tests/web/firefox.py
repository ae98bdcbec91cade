"""Debian's Firefox, driven by Selenium. Playwright sends it BiDi commands that the ESR does not have."""

from contextlib import contextmanager, suppress

from selenium import webdriver
from selenium.common import JavascriptException

from tests.servers import program, wait_for
from tests.web.browsing import DESKTOP

PREFERENCES = {
    # With no DNS it can reach only the addresses that a test gives it. The rest stops it from trying.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "browser.region.network.url": "",
    "browser.newtabpage.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    # Fewer processes and no animation, for less CPU time.
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "layout.frame_rate": 10,
}
FIND = """return [...document.querySelectorAll(arguments[0])]
    .find((each) => each.textContent.includes(arguments[1]))"""


class Tab:
    def __init__(self, driver):
        self.driver = driver

    def find(self, selector, text=""):
        def found():
            with suppress(JavascriptException):  # signing in reloads the page
                return self.driver.execute_script(FIND, selector, text)

        return wait_for(found, f"{selector} with {text!r}")

    def click(self, selector, text=""):
        self.find(selector, text).click()

    def drag(self, element, right, down):
        webdriver.ActionChains(self.driver, duration=0).drag_and_drop_by_offset(
            element, right, down
        ).perform()


@contextmanager
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr")
    for argument in ("--headless", *(f"--{side}={pixels}" for side, pixels in DESKTOP.items())):
        options.add_argument(argument)
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    # Given the driver's path, Selenium neither downloads one nor reports its use.
    with webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver"))) as driver:
        yield Tab(driver)
