"""What a cluster costs, on one machine with real NATS over TLS, set up as docs/cluster.md says.

usage: python -m benchmarks.cluster [overhead] [scale] [gallery] [--seconds 60] [--video FILE] [--models DIR]

`overhead` runs a lone daemon and a cluster of one worker side by side, on the same RTSP cameras.
`scale` gives the supervisor simulated workers: see benchmarks/simulated_workers.py.
`gallery` times how long one more person takes to reach a worker, in a large gallery of synthetic features.
"""

import argparse
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

import msgpack
import zmq

from benchmarks.live import rotated
from benchmarks.search import PICTURES, Population, timed
from benchmarks.targets import Result, report, with_bar
from tests.cluster.machines import Campus, produced, tapped
from tests.commands import Visaged
from tests.daemon import Daemon
from tests.servers import Mediamtx, Relay, wait_for
from visaged.demo.sample import empty_room, film, sample_faces, walk
from visaged.engine import load_engine
from visaged.events import Event
from visaged.gallery.fitting import feature_space
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.settings.root import Settings


def cpu_seconds(pid: int) -> float:
    """Of a process and its children."""
    tasks = list(Path(f"/proc/{pid}/task").iterdir())
    ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
    children = (
        int(child) for task in tasks if task.exists() for child in (task / "children").read_text().split()
    )
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


@contextmanager
def hearing(endpoint: str) -> Iterator[list[tuple[float, Event]]]:
    """Each event, with the time at which a subscriber had it."""
    heard, done = [], threading.Event()

    def listen() -> None:
        with zmq.Context.instance().socket(zmq.SUB) as subscriber:
            subscriber.linger = subscriber.rcvhwm = 0
            subscriber.subscribe(b"")
            subscriber.connect(endpoint)
            while not done.is_set():
                if subscriber.poll(100):
                    body = subscriber.recv_multipart()[1]
                    heard.append((time.time(), msgpack.unpackb(body)))

    (thread := threading.Thread(target=listen)).start()
    try:
        yield heard
    finally:
        done.set()
        thread.join()


def watch(pids: dict[str, int], seconds: int) -> dict[str, float]:
    """The cores that each takes meanwhile."""
    began, before = time.monotonic(), {name: cpu_seconds(pid) for name, pid in pids.items()}
    for _ in with_bar(range(seconds), "Watching"):
        time.sleep(1)
    elapsed = time.monotonic() - began
    return {name: round((cpu_seconds(pid) - before[name]) / elapsed, 4) for name, pid in pids.items()}


def overhead(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    resident, *_ = sample_faces().values()
    clips = {f"cam{n}": folder / f"cam{n}.mp4" for n in range(options.streams)}
    video = options.video or film(folder / "walk.mp4", chain(walk(resident[4:], 2), empty_room(3)))
    for number, clip in enumerate(clips.values()):
        rotated(video, number / len(clips), clip)  # so that the cameras do not all see someone at once
    campus, tap = Campus(folder, options.models), folder / "tap"
    with ExitStack() as stack:
        server = stack.enter_context(Mediamtx(folder, clips))
        stack.enter_context(campus.nats).wait()
        worker = stack.enter_context(campus.worker("gatehouse", env=tapped(tap)))
        common = {
            "cameras": [{"id": name, "url": server.url(name)} for name in clips],
            "recognition": {"visit_gap": 1, "learn": False},
        }
        kinds = {
            "alone": {"service": {"workers": 1}},
            "cluster": {"service": {"workers": 0}, "cluster": campus.settings["cluster"]},
        }
        daemons = {}
        for kind, settings in kinds.items():
            (visaged := Visaged(folder / kind, options.models))("enroll", "Subject A", *resident[:4])
            daemons[kind] = stack.enter_context(Daemon(visaged, env=tapped(tap), **common, **settings))
        for daemon in daemons.values():
            wait_for(lambda daemon=daemon: all(daemon.find("left", camera=name) for name in clips))
        heard = {kind: stack.enter_context(hearing(each.events_endpoint)) for kind, each in daemons.items()}
        programs = daemons | {"worker": worker, "nats": campus.nats}
        cores = watch({name: each.process.pid for name, each in programs.items()}, options.seconds)
        heard = {kind: [each for each in events if "visit" in each[1]] for kind, events in heard.items()}

    sent = {(event["visit"], event["type"]): event["sent"] for event in produced(tap)}
    transit = {
        kind: round(1000 * median(at - sent[event["visit"], event["type"]] for at, event in events), 2)
        for kind, events in heard.items()
    }
    from_frame = {
        kind: round(
            1000
            * median(
                at - event["time"] for at, event in events if event["type"] in ("identified", "stranger")
            )
        )
        for kind, events in heard.items()
    }
    added = round(transit["cluster"] - transit["alone"], 2)
    counts = {kind: len(events) for kind, events in heard.items()}
    figures = {"added": added, **transit, "events": counts, "from_the_deciding_frame": from_frame}
    yield "median milliseconds from a capture worker to a subscriber", added <= 10, figures
    more = (cores["cluster"] + cores["worker"] + cores["nats"]) / cores["alone"] - 1
    yield "cores", more <= 0.05, {"added_share": round(more, 4), **cores}


def scale(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    names = [f"w{number}" for number in range(options.workers)]
    campus, visaged = Campus(folder, options.models, names), Visaged(folder / "data", options.models)
    cameras = [
        {"id": f"cam{n}", "url": f"rtsp://camera.invalid/{n}", "worker": names[n % len(names)]}
        for n in range(options.cameras)
    ]
    job = {
        "cluster": campus.settings["cluster"],
        "names": names,
        "models": load_engine(Settings(models=options.models)).models,
    }
    with ExitStack() as stack:
        stack.enter_context(campus.nats).wait()
        daemon = Daemon(visaged, cameras=cameras, service={"workers": 0}, cluster=campus.settings["cluster"])
        stack.enter_context(daemon)
        command = [sys.executable, "-m", "benchmarks.simulated_workers", json.dumps(job)]
        simulation = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        stack.callback(simulation.kill)
        wait_for(lambda: daemon.log.count(" is up") == len(cameras), "every camera")
        heard = stack.enter_context(hearing(daemon.events_endpoint))
        time.sleep(1)  # for the subscription
        print(options.rate, options.seconds, file=simulation.stdin, flush=True)
        pids = {
            "supervisor": daemon.process.pid,
            "nats": campus.nats.process.pid,
            "simulation": simulation.pid,
        }
        cores = watch(pids, options.seconds)
        sent = int(simulation.stdout.readline())
        wait_for(lambda: len(heard) >= sent, "the last event")
        scrape = round(timed(daemon.get, "/metrics"), 1)
    with Journal(visaged.data_dir) as journal:
        journalled = sum("visit" in event for event in journal.between(0, 2**62, -1))
    delays = [at - event["time"] for at, event in heard]
    rate, worst = len(heard) / (heard[-1][0] - heard[0][1]["time"]), quantiles(delays, n=20)[-1]
    figures = {"cameras": len(cameras), "workers": len(names), "sent": sent, "journalled": journalled}
    figures |= {"heard": len(heard), "a_second": round(rate), "median": round(median(delays), 3)}
    figures |= {
        "p95": round(worst, 3),
        "max": round(max(delays), 3),
        "cores": cores,
        "a_scrape_afterwards": scrape,
    }
    yield (
        "events of simulated workers",
        sent == journalled == len(heard) and rate >= 2000 and worst < 1,
        figures,
    )


def gallery(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    campus, visaged = Campus(folder, options.models), Visaged(folder / "data", options.models)
    engine, population = load_engine(Settings(models=options.models)), Population()

    def add(number: int) -> None:
        vectors = population.views(population.identities(1)[0], PICTURES)
        space, detector = feature_space(engine), engine.detector.name
        pictures = [
            NewPicture(os.urandom(16), detector, "", space=space, vector=each.tobytes()) for each in vectors
        ]
        people.add(f"person {number}", pictures)

    def is_current() -> bool:
        status = daemon.api("/api/status").json()
        return status["gallery_current"] and [
            each["gallery_current"] for each in status["cluster"]["workers"]
        ] == [True]

    with ExitStack() as stack:
        people = stack.enter_context(Gallery(visaged.data_dir))
        for number in with_bar(range(options.people), "Enrolling"):
            add(number)
        stack.enter_context(campus.nats).wait()
        link = stack.enter_context(Relay(campus.port, framed=False))
        stack.enter_context(campus.worker("gatehouse", link.port))
        daemon = stack.enter_context(
            Daemon(visaged, service={"workers": 0}, cluster=campus.settings["cluster"])
        )
        wait_for(is_current)
        whole, totals, transits = link.passed, [], []
        for number in range(options.people, options.people + 5):
            add(number)
            began = time.monotonic()
            wait_for(lambda: daemon.api("/api/status").json()["gallery_current"])
            fitted = time.monotonic()
            wait_for(is_current)
            totals.append(time.monotonic() - began)
            transits.append(time.monotonic() - fitted)
        figures = {"people": options.people, "median": round(median(totals), 2), "max": round(max(totals), 2)}
        figures |= {
            "after_the_refit": round(max(transits), 2),
            "whole_bytes": whole,
            "bytes_a_change": (link.passed - whole) // 5,
        }
    yield "seconds for one more person to reach a worker", max(totals) <= 2, figures


def results(options: argparse.Namespace) -> Iterator[Result]:
    for measure in (overhead, scale, gallery):
        if measure.__name__ in options.measures or not options.measures:
            with TemporaryDirectory() as folder:
                yield from measure(Path(folder), options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measures", nargs="*", metavar="overhead|scale|gallery")
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument(
        "--video", type=Path, help="for overhead: what the cameras show; by default, a drawn walk"
    )
    parser.add_argument("--streams", type=int, default=2, help="for overhead: how many cameras")
    parser.add_argument("--cameras", type=int, default=5000, help="for scale")
    parser.add_argument("--workers", type=int, default=50, help="for scale")
    parser.add_argument("--rate", type=int, default=2050, help="for scale: events a second")
    parser.add_argument("--people", type=int, default=10_000, help="for gallery")
    models = os.environ.get("VISAGED_MODELS")
    parser.add_argument("--models", type=Path, default=models, required=not models)
    options = parser.parse_args()
    if unknown := set(options.measures) - {"overhead", "scale", "gallery"}:
        parser.error(f"there is no measure {unknown.pop()!r}")
    report(results(options))


if __name__ == "__main__":
    main()
