"""`scan` of one long recording on one core and on two, its options on two trees, and the demo's first name.

usage: python -m benchmarks.recording SHARED [--work DIR]

Each is the wall time of the command, from its start. It needs ffmpeg, taskset and two idle cores.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.cameras import WALKER, run, scenes
from benchmarks.targets import WORK, Result, report

VISAGED = Path(sys.executable).with_name("visaged")
REPEATS = 8  # of door.mp4, which makes 20 minutes
SPEED_UP = 1.7
FIRST_NAME = 5.0  # seconds
TREES = (3, 30)  # clips, each of one visit


def ffmpeg(*arguments: object) -> None:
    run("ffmpeg", "-nostdin", "-v", "error", "-y", *arguments)


def scan(cores: int, *arguments: object) -> tuple[float, list[dict[str, Any]]]:
    """The seconds that it takes, and what it prints."""
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    began = time.perf_counter()
    lines = run("taskset", "--cpu-list", allowed, VISAGED, "scan", "--json", *arguments).splitlines()
    return time.perf_counter() - began, list(map(json.loads, lines))


def on_one_recording(door: Path, scratch: Path) -> Result:
    recording = scratch / "long.mp4"
    ffmpeg("-stream_loop", REPEATS - 1, "-i", door, "-c", "copy", recording)
    (one, first), (two, second) = (scan(cores, recording) for cores in (1, 2))
    same = [each | {"visit": None} for each in first] == [each | {"visit": None} for each in second]
    visits = sum(each["type"] == "left" for each in first)
    figures = {"ratio": round(one / two, 2), "target": SPEED_UP, "one": round(one, 1), "two": round(two, 1)}
    met = one / two >= SPEED_UP and same and visits > 0
    return "20 minutes, on two cores and one", met, figures | {"visits": visits, "same_events": same}


def on_a_tree(people: Path, count: int, scratch: Path) -> Result:
    """Beside the plain scan. A clip of the photo's person comes first, and the others are of anyone."""
    tree, photo = scratch / f"tree-{count}", scratch / "photo.jpg"
    own = sorted((people / WALKER).iterdir())
    others = [clip for clip in sorted(people.glob("*/*"), key=lambda clip: clip.name) if clip not in own]
    for number, clip in enumerate([own[1], *others][:count]):
        (tree / f"camera-{number}").mkdir(parents=True)
        (tree / f"camera-{number}" / clip.name).symlink_to(clip)
    ffmpeg("-sseof", -1, "-i", own[0], "-frames:v", 1, photo)
    plain, _ = scan(2, tree)
    search, hits = scan(2, tree, "--photo", photo)
    keeping, events = scan(2, tree, "--evidence", scratch / f"evidence-{count}")
    matches = [Path(hit["camera"]).parent.name for hit in hits if hit["match"]]
    kept = [len(each.get("evidence", ())) for each in events if each["type"] == "left"]
    figures = {"plain": round(plain, 1), "photo": round(search, 1), "evidence": round(keeping, 1)}
    met = matches == ["camera-0"] and set(kept) == {2}
    return f"a tree of {count} clips", met, figures | {"matches": len(matches), "visits": len(kept)}


def first_name(label: str, cache: Path) -> Result:
    environment, began = os.environ | {"XDG_CACHE_HOME": str(cache)}, time.perf_counter()
    with subprocess.Popen([VISAGED, "demo", "--json"], env=environment, stdout=subprocess.PIPE) as demo:
        assert demo.stdout
        named = any(json.loads(line).get("person") for line in demo.stdout)
        seconds = time.perf_counter() - began
        demo.terminate()
    return label, named and seconds <= FIRST_NAME, {"seconds": round(seconds, 2), "target": FIRST_NAME}


def results(shared: Path, work: Path) -> Iterator[Result]:
    shared = shared.resolve()
    door = next(video for label, video, _ in scenes(shared, work) if label == "door")
    people = shared / "data" / "chokepoint" / "P1E"
    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(
            VISAGED_CONFIG=os.devnull,
            VISAGED_MODELS=str(shared / "models"),
            VISAGED_DATA_DIR=f"{folder}/data",
        )
        for cache in ("cold", "warm"):
            yield first_name(f"the demo's first name, with a {cache} cache", scratch / "cache")
        run(VISAGED, "enroll", "--tree", people)
        for count in TREES:
            yield on_a_tree(people, count, scratch)
        yield on_one_recording(door, scratch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--work", type=Path, default=WORK, help="kept between runs")
    report(results(**vars(parser.parse_args())))
