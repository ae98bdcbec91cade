"""One cluster, set up as docs/cluster.md says. Each test goes on from where the last one ended."""

import asyncio
import json
import re
import shutil
import signal
import ssl
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import msgpack
import nats
import pytest
from playwright.sync_api import expect

from tests.cluster.machines import PAGE, Campus, produced, tapped
from tests.daemon import Daemon
from tests.servers import PATIENCE, Mediamtx, Relay, wait_for
from tests.web.browsing import launched_browser, watched_page
from visaged.cluster.protocol import RELEASE, WIRE, Hello, Refusal
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.web.access import sign_in_link

PASSWORD = "gate-s3cret"


@pytest.fixture(scope="module")
def site(tmp_path_factory, models, with_resident, clips):
    folder = tmp_path_factory.mktemp("campus")
    campus = Campus(folder, models, ("gatehouse", "annex", "visitor"))
    with ExitStack() as stack:
        rtsp = stack.enter_context(Mediamtx(folder, {"gate": clips("passing")}, {"viewer": PASSWORD}))
        link = stack.enter_context(Relay(campus.port, framed=False))
        stack.enter_context(campus.nats).wait()
        env = tapped(folder / "tap", skew=3600)
        gatehouse = stack.enter_context(campus.worker("gatehouse", link.port, env=env))
        # It could not start if it read its data directory.
        (folder / "annex" / "data").mkdir(parents=True)
        (folder / "annex" / "data" / "calibration-sface-1-int8.json").write_text("damaged")
        annex = campus.worker("annex")
        stack.callback(annex.stop)
        (gate,) = campus.settings["cameras"]
        daemon = Daemon(
            with_resident(),
            cluster=campus.settings["cluster"],
            cameras=[gate | {"url": rtsp.url("gate", f"viewer:{PASSWORD}")}],
            service={"workers": 0},
            recognition={"visit_gap": 1, "rate": 4},
            snapshots={"keep": True},
        )
        stack.enter_context(daemon)
        gatehouse.wait()
        yield SimpleNamespace(campus=campus, daemon=daemon, gatehouse=gatehouse, annex=annex, link=link)


def journalled(site):
    with Journal(site.daemon.visaged.data_dir) as journal:
        return journal.between(0, 2**62, 100_000)


def await_whole_visit(site):
    """Until the gatehouse has seen one more at the gate, whether or not it can say so. Returns its id."""
    tap = site.campus.folder / "tap"
    before = {event["visit"] for event in produced(tap)}

    def named():
        kinds = {}
        for event in produced(tap):
            if event["camera"] == "gate" and event["visit"] not in before:
                kinds.setdefault(event["visit"], []).append(event["type"])
        return [visit for visit, own in kinds.items() if own == ["appeared", "identified", "left"]]

    return wait_for(named, "a visit")[0]


def told_of(site, visit):
    wait_for(
        lambda: [each for each in journalled(site) if (each.get("visit"), each["type"]) == (visit, "left")]
    )
    return [
        (each["type"], each["person"], each.get("replayed"))
        for each in journalled(site)
        if each.get("visit") == visit
    ]


def workers(site):
    return {each["name"]: each for each in site.daemon.api("/api/status").json()["cluster"]["workers"]}


def as_visitor(site, work):
    """Runs `work` with the login of a worker that has not joined. It is given the server's errors too."""
    campus, errors = site.campus, []

    async def connected():
        async def on_error(error):
            errors.append(str(error))

        async with await nats.connect(
            f"tls://127.0.0.1:{campus.port}",
            user="visitor",
            password=(campus.etc / "nats" / "visitor.password").read_text().strip(),
            tls=ssl.create_default_context(cafile=campus.etc / "nats" / "server.crt"),
            inbox_prefix="visaged.to.visitor.inbox",
            error_cb=on_error,
        ) as client:
            return await work(client, errors)

    return asyncio.run(connected())


def test_the_second_machine_names_a_resident_by_the_supervisors_clock(site):
    named = site.daemon.wait("identified", name="Subject A", camera="gate")
    assert abs(named["time"] - time.time()) < 600
    assert site.daemon.metric("worker_clock_skew_seconds", worker="gatehouse") == pytest.approx(3600, abs=30)
    assert site.daemon.children("worker") == []
    assert "numpy" not in Path(f"/proc/{site.daemon.process.pid}/maps").read_text()


def test_evidence_checks_learning_and_metrics_work_as_on_one_machine(site):
    daemon = site.daemon
    visit = daemon.wait("left", name="Subject A")["visit"]
    for kind, start in {"snapshot": b"\xff\xd8", "scene": b"\xff\xd8", "clip": b"ftyp"}.items():
        wait_for(
            lambda kind=kind, start=start: (
                start in site.daemon.api(f"/api/visits/{visit}/{kind}").content[:8]
            ),
            kind,
        )
    wait_for(lambda: daemon.request(op="check", camera="gate").get("faces"), "a face in a frame")
    wait_for(lambda: daemon.metric("frames_analysed_total", camera="gate"))
    with Gallery(daemon.visaged.data_dir) as gallery:
        assert wait_for(gallery.learned, "a lesson")[0].camera == "gate"
    assert daemon.metric("worker_camera", worker="gatehouse", camera="gate") == 1
    assert workers(site)["gatehouse"]["cameras"] == ["gate"] and workers(site)["gatehouse"]["load"] > 0
    exported = set(re.findall(r"# TYPE (visaged_(?:cluster|worker)_\w+)", daemon.get("/metrics").text))
    assert exported == set(re.findall(r"^\| `(visaged_\w+)`", PAGE, re.MULTILINE))


def test_the_console_shows_the_worker_and_its_cameras_live_view(site):
    daemon = site.daemon
    token = (daemon.visaged.data_dir / "console.token").read_text().strip()
    with launched_browser() as browser, watched_page(browser, daemon.url) as page:
        with page.expect_response(lambda reply: "/gate/view" in reply.url and reply.ok):
            page.goto(sign_in_link(daemon.url, token))
        card = page.locator("[data-worker=gatehouse]")
        expect(card).to_contain_text("of 1 core")
        expect(card.get_by_role("link")).to_have_text("gate")


def test_a_worker_that_differs_is_refused_and_malformed_messages_harm_nothing(site):
    models = {"detector": "yunet-1", "features": "other-1"}

    async def work(client, errors):
        async def hello(packed):
            return WIRE.loads((await client.request("visaged.from.visitor.hello", packed, PATIENCE)).data)

        for subject in ("hello", "status", f"reports.{uuid4().hex}"):
            for junk in (b"", b"\x03\xc1", msgpack.packb([1, "Hello", {"cores": "many"}])):
                await client.publish(f"visaged.from.visitor.{subject}", junk, "visaged.to.visitor.nowhere")
        return [
            await hello(msgpack.packb([2, "Hello", {}])),
            await hello(WIRE.dumps(Hello(uuid4().hex, 0, "0.0.1", models, 1, None, [], []))),
            await hello(WIRE.dumps(Hello(uuid4().hex, 0, RELEASE, models, 1, None, [], []))),
        ]

    wire, release, other_models = as_visitor(site, work)
    assert isinstance(wire, Refusal) and "another version" in wire.reason
    assert "0.0.1" in release.reason and RELEASE in release.reason
    assert "'other-1'" in other_models.reason and "'sface-1" in other_models.reason
    wait_for(lambda: site.daemon.metric("cluster_rejected_total") == 7)
    assert "visitor" not in workers(site)


def test_the_server_keeps_a_worker_from_what_is_anothers(site):
    async def work(client, errors):
        await client.subscribe("visaged.to.gatehouse.>")
        await client.publish("$KV.visaged_leases.gatehouse", b"")
        async with asyncio.timeout(PATIENCE):
            while len(errors) < 2:
                await asyncio.sleep(0.05)
        return errors

    assert all("permissions violation" in error for error in as_visitor(site, work))


def test_events_are_held_while_the_supervisor_and_nats_restart(site):
    daemon, nats_server = site.daemon, site.campus.nats
    daemon.wait("appeared", after=daemon.latest)
    daemon.stop(signal.SIGKILL)
    daemon.__exit__()
    nats_server.stop()
    daemon.__enter__()
    wait_for(lambda: "NATS at" in daemon.log)
    held = await_whole_visit(site)
    nats_server.start().wait()
    told = [(kind, replayed) for kind, _, replayed in told_of(site, held)]
    assert told == [("appeared", True), ("identified", True), ("left", True)]
    assert not [each for each in journalled(site) if each.get("reason") == "interrupted"]


def test_a_worker_that_is_cut_off_gives_up_its_free_camera_and_learns_of_a_forget(site, clips):
    daemon = site.daemon
    lobby = {"id": "lobby", "url": clips("lingering"), "loop": True}
    daemon.reload(cameras=[*daemon.settings["cameras"], lobby])
    daemon.wait("identified", camera="lobby")
    site.link.freeze()
    site.annex.start()
    unheard = await_whole_visit(site)
    wait_for(lambda: "given up: lobby" in site.gatehouse.log)
    wait_for(lambda: workers(site).get("annex", {}).get("cameras") == ["lobby"], "the move")
    daemon.wait("camera_down", camera="gate", reason="its worker, gatehouse, is out of reach")

    with Gallery(daemon.visaged.data_dir) as gallery:
        (person,) = gallery.people()
        gallery.forget(person)
    forgotten = daemon.wait("forgotten")["seq"]
    site.link.die()
    site.link.restore()
    assert told_of(site, unheard) == [("appeared", None, True), ("left", None, True)]
    wait_for(lambda: all(each["gallery_current"] for each in workers(site).values()))
    held = [each for each in daemon.find(camera="gate", after=forgotten) if "visit" in each]
    assert not [each for each in held if each["person"] or each["type"] == "identified"]
    assert "Subject A" not in json.dumps(daemon.find(after=forgotten))


def test_a_killed_workers_camera_moves_and_its_recordings_are_redone(site, clips, tmp_path):
    daemon, tree = site.daemon, tmp_path / "recordings"
    tree.mkdir()
    for name in ("a", "b", "c"):
        shutil.copy(clips("passing"), tree / f"{name}.mp4")
    command = daemon.visaged.command(
        *("scan", tree, "--evidence", tmp_path / "evidence", "--json"),
        *("--config", daemon.config, "--cluster", site.campus.settings["cluster"]["url"]),
    )
    with subprocess.Popen(command, env=daemon.visaged.env, stdout=subprocess.PIPE, text=True) as scan:
        try:
            children = Path(f"/proc/{site.annex.process.pid}/task/{site.annex.process.pid}/children")
            wait_for(lambda: len(children.read_text().split()) > 1, "the annex to begin a job")
            site.annex.stop()
            found = list(map(json.loads, scan.communicate(timeout=2 * PATIENCE)[0].splitlines()))
        finally:
            scan.kill()
    assert scan.returncode == 0
    assert [Path(each["camera"]).stem for each in found if each["type"] == "left"] == ["a", "b", "c"]
    assert Counter(file.suffix for file in (tmp_path / "evidence").iterdir()) == {
        ".jpg": 3,
        ".mp4": 3,
        ".html": 1,
    }
    wait_for(lambda: workers(site)["gatehouse"]["cameras"] == ["gate", "lobby"], "the move")
    assert daemon.metric("worker_up", worker="annex") == 0


def test_once_the_last_worker_has_left_every_visit_is_whole_and_nothing_is_on_a_disk(site):
    assert site.gatehouse.stop(signal.SIGTERM) == 0
    site.daemon.wait("camera_down", camera="gate", reason="its worker, gatehouse, has left")
    visits = {}
    for event in journalled(site):
        if "visit" in event and not event.get("past"):
            visits.setdefault(event["visit"], []).append(event)
    for events in visits.values():
        kinds = [event["type"] for event in events]
        assert (kinds[0], kinds[-1]) == ("appeared", "left")
        assert all(count == 1 for kind, count in Counter(kinds).items() if kind != "corrected")
        assert sorted(events, key=lambda event: event["time"]) == events
    folder = site.campus.folder
    assert not [file for file in site.campus.nats_disk.rglob("*") if file.is_file()]
    assert {file.name for file in (folder / "gatehouse").iterdir()} == {"etc", "worker.log"}
    for log in (site.campus.nats.log, site.gatehouse.log, site.annex.log):
        assert not re.search(f"Subject A|{PASSWORD}|Traceback", log)
    assert site.daemon.stop() == 0 and "Traceback" not in site.daemon.log
