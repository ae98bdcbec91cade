"""What the daemon says of spoofs, of visits with no face, and of the models that it lacks."""

import pytest
from playwright.sync_api import expect

from tests.commands import Visaged
from tests.daemon import Daemon
from tests.events.support import event, extend, spoof
from tests.web.browsing import watched_page
from tests.web.support import AWKWARD_NAME, Console
from visaged.events import Person
from visaged.evidence.store import EvidenceStore
from visaged.faults import WITHOUT
from visaged.journal.store import Journal
from visaged.settings.root import Settings
from visaged.supervisor.health import Health

ENDED = {"kind": "left", "person": None, "outcome": "unclear"}
EVENTS = [
    spoof(Person("c3", AWKWARD_NAME), visit="photo"),
    event(**ENDED, visit="photo", live=False, face_seen=True),
    event(**ENDED, visit="back", live=None, face_seen=False),
    event(**ENDED, visit="glimpse", live=True, face_seen=True),
]


@pytest.fixture(scope="module")
def console(tmp_path_factory, models):
    visaged = Visaged(tmp_path_factory.mktemp("unseen") / "data", models)
    with (
        Journal(visaged.data_dir) as journal,
        EvidenceStore(Settings(data_dir=visaged.data_dir), True) as evidence,
    ):
        for each in extend(
            journal, (each | {"snapshot": f"/api/visits/{each['visit']}/snapshot"} for each in EVENTS)
        ):
            evidence.add(each, (b"jpeg",))
    with Daemon(visaged) as daemon, Console(daemon) as console:
        yield console


def test_a_daemon_with_only_the_face_models_is_healthy_and_says_what_it_cannot_see(console):
    daemon, status = console.daemon, console.json("GET", "/api/status")
    assert (status["faults"], daemon.get("/healthz").status_code) == ([], 200)
    (found,) = [
        each
        for each in daemon.visaged.json("doctor", "--config", daemon.config)
        if each["subject"] == "models"
    ]
    assert (found["ok"], found["advice"]) == (True, list(status["missing_models"].values()))
    for model, file in (("bodies", "yolox_nano.onnx"), ("liveness", "MiniFASNetV2.onnx")):
        warning = status["missing_models"][model]
        assert warning.startswith(WITHOUT[model]) and f"holds no {file}" in warning
        assert daemon.log.count(warning) == daemon.metric("model_missing", model=model) == 1


def test_the_console_marks_them_and_offers_to_enrol_neither(console, browser):
    with watched_page(browser, console.daemon.url) as page:
        page.goto(console.link)
        expect(page.get_by_text("a photo passes for the person whom it shows")).to_be_visible()
        expect(page.get_by_text("people who show no face pass unseen")).to_be_visible()
        for visit, title, buttons in (
            ("photo", "Spoof", 0),
            ("back", "No face seen", 0),
            ("glimpse", "Unclear", 2),
        ):
            card = page.locator(f'[data-visit="{visit}"]')
            expect(card.get_by_role("heading")).to_contain_text(title)
            expect(card.get_by_role("button", name="person")).to_have_count(buttons)
        expect(page.locator('[data-visit="photo"]')).to_contain_text(f"Resembles {AWKWARD_NAME}")


def test_the_api_shows_a_body_and_does_not_enrol_it(console):
    assert console.get("/api/visits/back/snapshot").content == b"jpeg"
    refusal = console.post("/api/visits/back/enrol", json={"name": "A", "force": True})
    assert (refusal.status_code, refusal.json()["error"]) == (422, "no face was seen in that visit")


def test_each_is_counted_once():
    health = Health()
    health.keep(["door", "yard"])
    for each in EVENTS:
        health.published(each)
    assert [(each.spoofs, each.not_seen, each.visits["unclear"]) for each in health.cameras()] == [
        (1, 1, 3),
        (0, 0, 0),
    ]
