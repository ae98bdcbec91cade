"""Runs a cluster through kills, partitions and restarts, and checks that no event is lost or repeated.

usage: python -m benchmarks.cluster_soak [--minutes 15] [--seed 0] [--models DIR] [--keep DIR]

It moves itself into a network namespace of its own, which holds the supervisor and the cameras. NATS and each
of three workers get another, joined by a bridge. A partition is an nftables rule that drops packets. Each
worker has one pinned camera, and three more are free. Every event is noted as its capture worker produces it,
and compared with the journal at the end.
"""

import argparse
import math
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, combinations
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.targets import Result, report
from tests.cluster.machines import Campus, Program, produced, tapped
from tests.commands import Visaged
from tests.daemon import Daemon
from tests.servers import Mediamtx, free_port, program, wait_for
from visaged.demo.sample import empty_room, film, sample_faces, walk
from visaged.events import Event
from visaged.journal.store import Journal

WORKERS = ("north", "south", "west")
FREE = ("free1", "free2", "free3")
HUB, NATS = "192.0.2.1", "192.0.2.2"
SIZE = (384, 216)
IN_FLIGHT = 0.5  # seconds before a kill or a cut, from which an event may still have been on its way
_INSIDE = "VISAGED_SOAK_NAMESPACE"


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True)


@contextmanager
def host(name: str, address: str) -> Iterator[list[str]]:
    """Gives the prefix that runs a command on it."""
    ip = program("ip")
    with subprocess.Popen(
        ["unshare", "--net", "sh", "-c", "echo; exec sleep infinity"], stdout=subprocess.PIPE
    ) as holder:
        try:
            holder.stdout.readline()
            inside = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
            run(ip, "link", "add", "name", name, "type", "veth", "peer", "name", "eth0", "netns", holder.pid)
            run(ip, "link", "set", "dev", name, "master", "campus", "up")
            run(*inside, ip, "address", "add", f"{address}/24", "dev", "eth0")
            run(*inside, ip, "link", "set", "eth0", "up")
            yield inside
        finally:
            holder.kill()


class Faults:
    """Each is a context manager, within which the fault lasts."""

    def __init__(
        self, daemon: Daemon, nats: Program, workers: dict[str, Program], hosts: dict[str, list[str]]
    ) -> None:
        # By pid: its state then, and since when it may lose events.
        self.killed: dict[int, tuple[str, float]] = {}
        self.move_seconds: list[float] = []
        self._daemon, self._nats, self._workers, self._hosts = daemon, nats, workers, hosts
        self._under_way: list[float] = []  # when each began

    @contextmanager
    def inflict(self, kind: str, worker: str) -> Iterator[None]:
        self._under_way.append(time.time())
        with getattr(self, kind)(worker):
            yield
        self._under_way.pop()

    @contextmanager
    def killed_worker(self, name: str) -> Iterator[None]:
        worker, is_alone = self._workers[name], len(self._under_way) == 1
        free = set(self._cameras_of(name)).intersection(FREE) if is_alone else set()
        began, latest = time.monotonic(), self._daemon.latest
        self.killed[worker.process.pid] = "joined" if is_alone else "cut off", self._under_way[0] - IN_FLIGHT
        worker.stop()
        if free:
            wait_for(lambda: all(self._daemon.find("camera_up", camera=each, after=latest) for each in free))
            self.move_seconds.append(time.monotonic() - began)
        yield
        worker.start()

    @contextmanager
    def stopped_worker(self, name: str) -> Iterator[None]:
        self._workers[name].stop(signal.SIGTERM)
        yield
        self._workers[name].start()

    @contextmanager
    def partitioned_worker(self, name: str) -> Iterator[None]:
        """From NATS. It can still reach the cameras, as one could that went on watching them."""
        nft = [*self._hosts[name], program("nft")]
        chains = "".join(
            f"chain {hook} {{ type filter hook {hook} priority 0; ip {end} {NATS} drop; }}; "
            for hook, end in (("input", "saddr"), ("output", "daddr"))
        )
        run(*nft, f"table ip cut {{ {chains} }}")
        yield
        run(*nft, "delete table ip cut")

    @contextmanager
    def partitioned_supervisor(self, _: str) -> Iterator[None]:
        with self.partitioned_worker("hub"):
            yield

    @contextmanager
    def killed_nats(self, _: str) -> Iterator[None]:
        self._nats.stop()
        yield
        self._nats.start().wait()

    @contextmanager
    def killed_supervisor(self, _: str, how: int = signal.SIGKILL) -> Iterator[None]:
        self._daemon.stop(how)
        self._daemon.__exit__()
        yield
        self._daemon.__enter__()

    @contextmanager
    def stopped_supervisor(self, name: str) -> Iterator[None]:
        with self.killed_supervisor(name, signal.SIGTERM):
            yield

    def _cameras_of(self, name: str) -> list[str]:
        workers = self._daemon.api("/api/status").json()["cluster"]["workers"]
        return next(each["cameras"] for each in workers if each["name"] == name)


def is_whole(daemon: Daemon) -> bool:
    return (daemon.metric("worker_up"), daemon.metric("camera_up")) == (
        len(WORKERS),
        len(WORKERS) + len(FREE),
    )


def torment(faults: Faults, daemon: Daemon, seconds: float, chance: random.Random) -> Counter[str]:
    plans = [
        *(["killed_worker"], ["partitioned_worker"]) * 2,
        *(["stopped_worker"], ["killed_nats"], ["killed_supervisor"], ["stopped_supervisor"]),
        ["partitioned_supervisor"],
        ["killed_nats", "killed_supervisor"],
        ["partitioned_worker", "killed_supervisor"],
        ["partitioned_worker", "killed_nats"],
        ["partitioned_worker", "killed_worker"],
    ]
    deadline, inflicted = time.monotonic() + seconds, Counter[str]()
    while True:
        for plan in chance.sample(plans, len(plans)):
            if time.monotonic() > deadline:
                return inflicted
            worker = chance.choice(WORKERS)
            print(time.strftime("%T"), *plan, worker, file=sys.stderr)
            with ExitStack() as stack:
                for kind in plan:
                    stack.enter_context(faults.inflict(kind, worker))
                    time.sleep(chance.choice([0.5, 3, 6, 9, 15]))
            inflicted[" and ".join(plan)] += 1
            wait_for(lambda: is_whole(daemon), "every worker and camera")
            time.sleep(chance.uniform(1, 6))


def verdicts(made: list[dict], journalled: list[Event], faults: Faults) -> Iterator[Result]:
    visits = defaultdict(list)
    for event in journalled:
        if "visit" in event:
            visits[event["visit"]].append(event)
    fates, lost = Counter[str](), []
    for event in made:
        fate = _fate(event, visits.get(event["visit"], []))
        state, since = faults.killed.get(event["parent"], ("", math.inf))
        if fate == "lost" and event["sent"] > since:
            fate = f"lost with a worker that was killed while {state}"
        elif fate == "lost":
            lost.append(event)
        fates[fate] += 1
    replayed = sum(event.get("replayed", False) for event in journalled)
    figures = {"produced": len(made), **fates, "replayed": replayed, "examples": lost[:5]}
    yield "events of surviving processes that were lost", bool(made) and not lost, figures

    expected = Counter((event["visit"], event["type"]) for event in made)
    got = Counter((each["visit"], each["type"]) for each in chain(*visits.values()) if not each.get("past"))
    repeated = [key for key, count in got.items() if count > (1 if key[1] == "left" else expected[key])]
    yield "events that were repeated", not repeated, {"journalled": len(journalled), "repeated": repeated[:5]}
    unended = [visit for visit in visits if got[visit, "left"] != 1]
    yield "visits with no `left`", not unended, {"visits": len(visits), "unended": unended[:5]}

    parents, spans = {event["visit"]: event["parent"] for event in made}, defaultdict(list)
    for visit, events in visits.items():
        spans[events[0]["camera"]].append((events[0]["time"], max(each["time"] for each in events), visit))
    twice = [
        (a[2], b[2])
        for a, b in chain.from_iterable(combinations(each, 2) for each in spans.values())
        if max(a[0], b[0]) < min(a[1], b[1]) and parents[a[2]] != parents[b[2]]
    ]
    yield "visits that two workers reported", not twice, {"pairs": twice[:5]}
    moves = [round(each, 1) for each in faults.move_seconds]
    yield (
        "seconds until a killed worker's free cameras were up",
        all(each <= 15 for each in moves),
        {"each": moves},
    )


def _fate(event: dict, journalled: list[Event]) -> str:
    def verdict(each: dict) -> tuple:
        return each["type"], each["stream_time"], each["person"] and each["person"]["id"]

    if any(verdict(each) == verdict(event) and "reason" not in each for each in journalled):
        return "journalled"
    # The supervisor ends the visits of a free camera whose worker is cut off, before what was held comes.
    if event["camera"] in FREE and any(each.get("reason") == "interrupted" for each in journalled):
        if event["type"] == "left" and journalled[-1].get("outcome") == event["outcome"]:
            return "a `left` that the supervisor had sent in its place"
        if event["type"] != "left" and any(
            each.get("past") and verdict(each)[1:] == verdict(event)[1:] for each in journalled
        ):
            return "a verdict that was sent as `corrected`"
    return "lost"


def soak(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    resident, stranger, *_ = sample_faces().values()
    visits = (chain(walk(each[4:], 2.4, SIZE), empty_room(3, SIZE)) for each in (resident, stranger))
    clip, tap = film(folder / "clip.mp4", chain(*visits)), folder / "tap"
    (visaged := Visaged(folder / "data", options.models))("enroll", "Subject A", *resident[:4])
    ip, port = program("ip"), free_port()
    run(ip, "link", "set", "lo", "up")
    run(ip, "link", "add", "name", "campus", "up", "type", "bridge")
    run(ip, "address", "add", f"{HUB}/24", "dev", "campus")
    with ExitStack() as stack:
        hosts = {
            name: stack.enter_context(host(name, f"192.0.2.{n}"))
            for n, name in enumerate(("nats", *WORKERS), 2)
        }
        stack.enter_context(Mediamtx(folder, {"clip": clip}, port=port, rtspAddress=f":{port}"))
        campus = Campus(folder, options.models, WORKERS, NATS, hosts["nats"])
        stack.enter_context(campus.nats).wait()
        workers = {
            name: stack.enter_context(campus.worker(name, prefix=hosts[name], env=tapped(tap)))
            for name in WORKERS
        }
        pins = {**{name: {"worker": name} for name in WORKERS}, **{name: {} for name in FREE}}
        daemon = Daemon(
            visaged,
            cameras=[{"id": name, "url": f"rtsp://{HUB}:{port}/clip", **pin} for name, pin in pins.items()],
            cluster=campus.settings["cluster"],
            service={"workers": 0},
            recognition={"visit_gap": 2, "rate": 3},
        )
        stack.enter_context(daemon)
        wait_for(lambda: is_whole(daemon))
        faults = Faults(daemon, campus.nats, workers, hosts | {"hub": []})
        inflicted = torment(faults, daemon, 60 * options.minutes, random.Random(options.seed))
        yield "faults", inflicted.total() >= options.minutes, {"total": inflicted.total(), **inflicted}
        latest = daemon.latest
        wait_for(
            lambda: all(daemon.find("identified", camera=name, after=latest) for name in pins),
            "a name from each",
        )
        yield "cameras up", is_whole(daemon), {"up": daemon.metric("camera_up"), "of": len(pins)}
        daemon.reload(cameras=[])  # so that none moves while the workers stop
        for worker in workers.values():
            worker.stop(signal.SIGTERM)
    logs = [daemon.log, campus.nats.log, *(worker.log for worker in workers.values())]
    files = [str(file) for file in campus.nats_disk.rglob("*") if file.is_file()]
    yield "tracebacks, and files of NATS", not files and "Traceback" not in "".join(logs), {"files": files}
    with Journal(visaged.data_dir) as journal:
        yield from verdicts(produced(tap), journal.between(0, 2**62, -1), faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="an empty folder, for the logs and the journal")
    models = os.environ.get("VISAGED_MODELS")
    parser.add_argument("--models", type=Path, default=models, required=not models)
    options = parser.parse_args()
    if os.environ.get(_INSIDE) != str(os.getpid()):
        command = ["unshare", "--map-root-user", "--net", *sys.orig_argv]
        os.execvpe("unshare", command, os.environ | {_INSIDE: str(os.getpid())})
    with TemporaryDirectory() as folder:
        report(soak(options.keep or Path(folder), options))


if __name__ == "__main__":
    main()
