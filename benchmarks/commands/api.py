"""Requests to a running daemon, each the median of a few."""

import itertools
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.commands.data_dir import REGULAR, Size
from tests.commands import Visaged
from tests.daemon import Daemon
from tests.servers import wait_for
from tests.web.support import Console
from visaged.setup.store import SetupStore

_REPEATS = 5

Timing = tuple[str, str, float]  # the case, its input, and seconds


def timings(data_dir: Path, shared: Path, size: Size) -> list[Timing]:
    """The stored cameras are all down, so that the cores are free."""
    clip = min(shared.glob("data/chokepoint/P1E/*/*.mp4"))
    settings = {
        "cameras": [{"id": "door", "url": clip}],
        "events": {"keep_days": 3650, "link_hours": 1},
        "snapshots": {"keep": True},
    }
    with Daemon(Visaged(data_dir, shared / "models"), **settings) as daemon, Console(daemon) as console:
        return [
            *_evidence(console, size),
            *_records(console, size),
            *_replay(daemon, size),
            *_setup(console, size),
        ]


def _seconds(console: Console, method: str, path: str, **options: Any) -> float:
    began = time.perf_counter()
    console.request(method, path, **options).raise_for_status()
    return time.perf_counter() - began


def _median(console: Console, path: str) -> float:
    return statistics.median(_seconds(console, "GET", path) for _ in range(_REPEATS))


def _evidence(console: Console, size: Size) -> Iterator[Timing]:
    left = console.daemon.wait("left", camera="door")
    visit, events = f"/api/visits/{left['visit']}", f"{size.events:,} events"
    wait_for(lambda: console.get(f"{visit}/clip").is_success, "the clip")
    console.post("/api/check", files={"image": console.get(f"{visit}/scene").content})  # start-up is over
    for kind in ("scene", "clip"):
        yield f"GET /api/visits/ID/{kind}", events, _median(console, f"{visit}/{kind}")
    yield "GET /evidence/ID/snapshot", f"a signed link, {events}", _median(console, left["links"]["snapshot"])


def _records(console: Console, size: Size) -> Iterator[Timing]:
    for query in ("search=subject+3", "group=Team+3", "ended=true"):
        yield f"GET /api/people?{query}", f"{size.people:,} people", _median(console, f"/api/people?{query}")
    entries = f"{size.audit_entries:,} entries"
    (regular,) = console.json("GET", "/api/people", params={"search": REGULAR, "limit": 1})["people"]
    for query in ("", "?action=export", "?outcome=failed", "?person=ID"):
        path = f"/api/audit{query}".replace("ID", regular["id"])
        yield f"GET /api/audit{query}", entries, _median(console, path)


def _replay(daemon: Daemon, size: Size) -> Iterator[Timing]:
    began = time.perf_counter()
    daemon.visaged("events", "--json", "--config", daemon.config, "--since", 0, "--count", size.events // 10)
    yield "events --json", f"replaying {size.events // 10:,}", time.perf_counter() - began


def _setup(console: Console, size: Size) -> Iterator[Timing]:
    stored, names = f"{size.cameras} stored cameras", (f"stored-{each}" for each in itertools.count())
    with _refusing_url() as url:
        cameras = {name: {"url": url} for name in itertools.islice(names, size.cameras)}
        SetupStore(console.daemon.visaged.data_dir).write({"cameras": cameras, "sinks": {}})
        console.daemon.reload()
        wait_for(
            lambda: cameras.keys() <= {each["camera"] for each in console.daemon.find("camera_down")},
            "the cameras to be tried",
        )
        yield "GET /api/setup", stored, _median(console, "/api/setup")
        added = [
            _seconds(console, "POST", "/api/setup/cameras", json={"id": name, "settings": {"url": url}})
            for name in itertools.islice(names, _REPEATS)
        ]
        yield "POST /api/setup/cameras", stored, statistics.median(added)
        console.daemon.stop()  # while the port is still ours


@contextmanager
def _refusing_url() -> Iterator[str]:
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"rtsp://127.0.0.1:{held.getsockname()[1]}/main"
