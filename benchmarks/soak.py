"""Runs the daemon through random faults, and checks that nothing is lost, repeated, left down or leaked.

usage: python -m benchmarks.soak [--minutes 30] [--faults 120] [--seed 0] [--models DIR]

Eight cameras come from mediamtx, each through a relay that can fail. The first fifth of the run is warm-up.
Only one of the two workers is ever killed, since a fresh process would hide a leak.
"""

import argparse
import os
import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.targets import Result, report, with_bar
from tests.commands import Visaged
from tests.daemon import Daemon
from tests.servers import Mediamtx, Relay, jump_timestamp, publishing, scramble, wait_for
from visaged.client.subscriber import Subscriber
from visaged.demo.sample import empty_room, film, sample_faces, walk
from visaged.events import Event, Gap
from visaged.journal.store import Journal

CAMERAS = [f"cam{number}" for number in range(1, 9)]
LONG_LIVED = ("supervisor", "worker-1")
TOLERANCE = 0.05
PASSWORD = "s0ak@pw!"
SIZE, OTHER_SIZE = (384, 216), (480, 270)


class FlakySubscriber:
    """Keeps stalling, losing its connections, and starting again from the last event that it had."""

    def __init__(self, relays: list[Relay], chance: random.Random) -> None:
        self.events: list[Event] = []
        self.gaps: list[Gap] = []
        self.dropouts = 0
        self.steady = self.finished = False
        self._relays, self._chance = relays, chance

    def run(self) -> None:
        endpoints = [f"tcp://127.0.0.1:{relay.port}" for relay in self._relays]
        while not self.finished:
            since = self.events[-1]["seq"] if self.events else 0
            with Subscriber(*endpoints, since=since, on_gap=self.gaps.append) as subscriber:
                while not self.finished:
                    self._listen(subscriber, self._chance.uniform(2, 10))
                    if not self.steady and self._drop_out(subscriber) == "quit":
                        break

    def _listen(self, subscriber: Subscriber, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while event := subscriber.receive(max(0, deadline - time.monotonic())):
            self.events.append(event)

    def _drop_out(self, subscriber: Subscriber) -> str:
        self.dropouts += 1
        how, seconds = self._chance.choice(["stall", "cut", "quit"]), self._chance.uniform(1, 5)
        if how == "stall":
            time.sleep(seconds)
            return how
        for relay in self._relays:
            relay.die()
        self._listen(subscriber, seconds)
        for relay in self._relays:
            relay.restore()
        return how


class Faults:
    """Each lasts for as long as its block."""

    def __init__(self, daemon: Daemon, server: Mediamtx, relays: dict[str, Relay], folder: Path) -> None:
        self._daemon, self._server, self._relays, self._folder = daemon, server, relays, folder
        self._reloading = threading.Lock()
        self._spared = daemon.children("worker")[0]

    @contextmanager
    def freeze(self, camera: str) -> Iterator[None]:
        self._relays[camera].freeze()
        yield
        self._relays[camera].restore()

    @contextmanager
    def die(self, camera: str) -> Iterator[None]:
        self._relays[camera].die()
        yield
        self._relays[camera].restore()

    @contextmanager
    def jump(self, camera: str) -> Iterator[None]:
        self._relays[camera].rewrite = jump_timestamp(2**30)
        yield
        self._relays[camera].rewrite = None

    @contextmanager
    def damage(self, camera: str) -> Iterator[None]:
        self._relays[camera].rewrite = scramble(random.Random(camera), share=0.2)
        yield
        self._relays[camera].rewrite = None

    @contextmanager
    def resize(self, camera: str) -> Iterator[None]:
        with publishing(self._folder / "resized.mp4", self._server.url(camera, "publisher:plain")):
            yield

    @contextmanager
    def refuse(self, camera: str) -> Iterator[None]:
        (self._folder / camera).write_text("wrong")
        self._relays[camera].die()
        self._relays[camera].restore()
        yield
        (self._folder / camera).write_text(PASSWORD)
        with self._reloading:
            self._daemon.reload()

    @contextmanager
    def reconfigure(self, camera: str) -> Iterator[None]:
        with self._reloading:
            cameras = self._daemon.settings["cameras"]
            for change in ({"misspelt": 1}, {"transport": "tcp"}, {}):
                self._daemon.reload(
                    cameras=[each | change if each["id"] == camera else each for each in cameras]
                )
        yield

    @contextmanager
    def kill_worker(self, _: str) -> Iterator[None]:
        self._strike("worker", signal.SIGKILL)
        yield

    @contextmanager
    def hang_worker(self, _: str) -> Iterator[None]:
        self._strike("worker", signal.SIGSTOP)
        yield

    @contextmanager
    def kill_side(self, _: str) -> Iterator[None]:
        self._strike("side", signal.SIGKILL)
        yield

    def _strike(self, role: str, blow: signal.Signals) -> None:
        wait_for(lambda: self._daemon.metric("healthy"))
        for pid in set(self._daemon.children(role)) - {self._spared}:
            with suppress(ProcessLookupError):
                os.kill(pid, blow)


# How often each is drawn. Those that start a process are rarer, since they cost seconds of CPU.
WEIGHTS: dict[Callable[..., object], int] = {
    **dict.fromkeys((Faults.freeze, Faults.die), 5),
    **dict.fromkeys((Faults.jump, Faults.damage, Faults.resize, Faults.refuse, Faults.reconfigure), 3),
    **dict.fromkeys((Faults.kill_worker, Faults.hang_worker, Faults.kill_side), 1),
}


def torment(faults: Faults, count: int, seconds: float, chance: random.Random) -> Counter[str]:
    """Faults overlap, but each camera has one at a time, and so have the processes."""
    turns = {name: threading.Lock() for name in (*CAMERAS, "processes")}

    def inflict(fault: Callable, camera: str, lasting: float) -> str:
        with turns[camera if WEIGHTS[fault] > 1 else "processes"], fault(faults, camera):
            time.sleep(lasting)
        return fault.__name__

    with ThreadPoolExecutor(len(turns)) as pool:
        inflicted = []
        for fault in with_bar(chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count), "Faults"):
            inflicted.append(pool.submit(inflict, fault, chance.choice(CAMERAS), chance.uniform(2, 14)))
            time.sleep(seconds / count)
        return Counter(each.result() for each in inflicted)


def levels(daemon: Daemon, subscriber: FlakySubscriber, photo: bytes) -> dict[str, dict[str, float]]:
    """Memory and open files of each process, taken in the same calm state each time."""
    subscriber.steady = True
    time.sleep(16)  # so that a hung worker and a frozen camera have been noticed
    wait_for(lambda: daemon.metric("healthy") and daemon.metric("camera_up") == len(CAMERAS), "calm", 90)
    mark = daemon.latest
    for camera in CAMERAS:
        daemon.wait("identified", camera=camera, after=mark)
    assert daemon.request(op="check", image=photo)["faces"]
    time.sleep(1)
    samples = daemon.samples()
    subscriber.steady = False
    return {
        name: {
            each.labels["process"]: each.value for each in samples if each.name == f"visaged_process_{name}"
        }
        for name in ("resident_memory_bytes", "open_fds")
    }


def verdicts(daemon: Daemon, subscriber: FlakySubscriber, before: dict, after: dict) -> Iterator[Result]:
    with Journal(daemon.visaged.data_dir) as journal:
        written = journal.between(0, subscriber.events[-1]["seq"], len(subscriber.events) * 2)
    received = Counter(event["seq"] for event in subscriber.events)
    lost, repeated = written[-1]["seq"] - len(received), received.total() - len(received)
    same = [event | {"replayed": 0} for event in subscriber.events] == [
        event | {"replayed": 0} for event in written
    ]
    figures = {
        "received": received.total(),
        "lost": lost,
        "repeated": repeated,
        "dropouts": subscriber.dropouts,
    }
    yield "events", same and not (lost or repeated or subscriber.gaps), figures

    opened, closed = (Counter(each["visit"] for each in daemon.find(kind)) for kind in ("appeared", "left"))
    yield "each visit ends once", opened == closed, {"visits": len(opened)}
    yield (
        "log",
        "Traceback" not in daemon.log and PASSWORD not in daemon.log,
        {"lines": daemon.log.count("\n")},
    )
    for name in before:
        for scope, processes in (("all processes", before[name]), ("long-lived processes", LONG_LIVED)):
            warm, end = (sum(level[name][process] for process in processes) for level in (before, after))
            figures = {"after_warm_up": warm, "at_end": end, "change": round(end / warm - 1, 4)}
            figures["growth"] = {each: after[name][each] - before[name][each] for each in processes}
            yield f"{name} of {scope}", end / warm - 1 <= TOLERANCE, figures


def soak(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    chance, seconds = random.Random(options.seed), options.minutes * 60
    resident, stranger, *_ = sample_faces().values()
    for name, size in (("usual", SIZE), ("resized", OTHER_SIZE)):
        visits = (chain(walk(each[4:], 1.6, size), empty_room(6.4, size)) for each in (resident, stranger))
        film(folder / f"{name}.mp4", chain(*visits))
    visaged = Visaged(folder / "data", options.models)
    visaged("enroll", "Subject A", *resident[:4])
    for camera in CAMERAS:
        (folder / camera).write_text(PASSWORD)

    with ExitStack() as stack:
        logins = {"viewer": PASSWORD, "publisher": "plain"}
        server = stack.enter_context(Mediamtx(folder, dict.fromkeys(CAMERAS, folder / "usual.mp4"), logins))
        relays = {camera: stack.enter_context(Relay(server.port)) for camera in CAMERAS}
        daemon = Daemon(
            visaged,
            cameras=[
                {"id": name, "url": server.url(name, "viewer", relay.port), "password_file": folder / name}
                for name, relay in relays.items()
            ],
            recognition={"visit_gap": 2},
            service={"workers": 2},
            snapshots={"keep": True, "visits": 50},  # so few that the store is full after the warm-up
        )
        stack.enter_context(daemon)
        ports = (int(each.rpartition(":")[2]) for each in (daemon.events_endpoint, daemon.requests_endpoint))
        cords = [stack.enter_context(Relay(port, framed=False)) for port in ports]
        subscriber = FlakySubscriber(cords, random.Random(chance.random()))
        listening = stack.enter_context(ThreadPoolExecutor(1)).submit(subscriber.run)
        stack.callback(setattr, subscriber, "finished", True)

        faults, photo = Faults(daemon, server, relays, folder), resident[5].read_bytes()
        count = max(5, round(options.faults * options.minutes / 30))
        inflicted = torment(faults, count // 5, seconds / 5, chance)
        before = levels(daemon, subscriber, photo)
        inflicted += torment(faults, count - count // 5, seconds * 4 / 5, chance)
        after = levels(daemon, subscriber, photo)
        yield (
            "faults",
            inflicted.total() >= 100 * options.minutes / 30,
            {"total": inflicted.total(), **inflicted},
        )
        up = daemon.metric("camera_up")
        yield (
            "cameras up",
            up == len(CAMERAS),
            {"up": up, "reconnects": daemon.metric("camera_reconnects_total")},
        )

        learned = sum(each["learned"] for each in visaged.json("pictures", "Subject A"))
        clips = len(list(visaged.data_dir.glob("snapshots/**/*.mp4")))
        yield "keeping and learning", clips > 0, {"clips": clips, "learned_views": learned}

        subscriber.steady, last = True, daemon.latest
        wait_for(
            lambda: listening.done() or subscriber.events[-1]["seq"] >= last, "the subscriber to catch up"
        )
        subscriber.finished = True
        listening.result()
    yield from verdicts(daemon, subscriber, before, after)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--faults", type=int, default=120, help="in every 30 minutes")
    parser.add_argument("--seed", type=int, default=0)
    models = os.environ.get("VISAGED_MODELS")
    parser.add_argument("--models", type=Path, default=models, required=not models)
    with TemporaryDirectory() as folder:
        report(soak(Path(folder), parser.parse_args()))


if __name__ == "__main__":
    main()
