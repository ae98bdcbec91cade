"""Cameras per core, beside the yardstick's `gated` in the same run.

usage: python -m benchmarks.cameras SHARED [--work DIR] [--rounds N]

A camera per core is a second of video for each CPU second, over all threads, with start-up left out.
It needs ffmpeg to make the scenes, and gives the yardstick a virtual environment of its own in DIR.
"""

import argparse
import csv
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.targets import WORK, Result, report
from visaged.capture.stream import open_url
from visaged.configuration import configure
from visaged.engine import load_engine
from visaged.gallery.fitting import load_gallery_index
from visaged.gallery.store import Gallery
from visaged.pipeline.camera import Pipeline
from visaged.pipeline.recording import packets_of, played
from visaged.recognition.emd import solver

TARGETS = {"crowd": 5, "rush": 5, "door": 7, "empty": 12, "street": 4}
WALKER = "0024"  # who is nearest the camera from 22.8 to 24 s of the crowd
SPARSE_TARGETS = {"rush": 1, "empty": 1.7}  # with keyframes 4 s apart


def run(*command: object) -> str:
    return subprocess.run(
        [str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def scenes(shared: Path, work: Path) -> list[tuple[str, Path, float]]:
    """Each scene's label, file and target."""
    for seconds in (1, 4):
        if not (work / f"gop{seconds}" / "door.mp4").exists():
            run("bash", shared / "tools" / "make_scenes.sh", work / f"gop{seconds}", seconds)
    folders = {"crowd": shared / "data" / "scenes", "street": shared / "data" / "scenes"}
    return [
        *(
            (name, folders.get(name, work / "gop1") / f"{name}.mp4", target)
            for name, target in TARGETS.items()
        ),
        *((f"{name}, 4 s", work / "gop4" / f"{name}.mp4", target) for name, target in SPARSE_TARGETS.items()),
    ]


def yardstick(shared: Path, work: Path, video: Path) -> dict[str, float]:
    """Runs the yardstick's own measurement of `decode` and `gated`, leaving out its slow `loop`."""
    python = work / "yardstick" / "bin" / "python"
    if not python.exists():
        run(sys.executable, "-m", "venv", work / "yardstick")
        run(python, "-m", "pip", "install", "--quiet", "opencv-python-headless==4.14.*", "numpy")
    program = (
        "import json, numpy, runpy, sys; from pathlib import Path; tool = runpy.run_path(sys.argv[1]);"
        "saved = Path(sys.prefix, 'people.npz');"
        "saved.exists() or numpy.savez(saved, **tool['enrol'](Path(sys.argv[2])));"
        "known = dict(numpy.load(saved));"
        "rows = [tool['measure'](tool[name], Path(sys.argv[3]), known) for name in ('decode', 'gated')];"
        "print(json.dumps(rows))"
    )
    rows = run(
        python, "-c", program, shared / "tools" / "baselines.py", shared / "data/chokepoint/P1E", video
    )
    return {row["baseline"]: row["cameras_per_core"] for row in json.loads(rows)}


def brief_visit(shared: Path, work: Path) -> Path:
    """An empty scene with keyframes at 0, 4 and 8 s, and one walker from 5.2 to 6.4 s."""
    path, empty, rush = work / "brief.mp4", work / "gop4" / "empty.mp4", work / "gop4" / "rush.mp4"
    splice = (
        "[0]trim=0:10[still];[1]trim=22.8:24,setpts=PTS-STARTPTS+5.2/TB[walk];"
        "[still][walk]overlay=eof_action=pass:repeatlast=0"
    )
    camera = "-c:v libx264 -preset veryfast -b:v 4M -g 60 -sc_threshold 0 -bf 0"
    inputs = ("-i", empty, "-i", rush, "-filter_complex", splice)
    run("ffmpeg", "-nostdin", "-v", "error", "-y", *inputs, *camera.split(), path)
    return path


class Product:
    def __init__(self, shared: Path, data_dir: Path) -> None:
        options = {"data_dir": data_dir, "models": shared / "models"}
        arguments = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        run(sys.executable, "-m", "visaged", "enroll", "--tree", shared / "data/chokepoint/P1E", *arguments)
        self._settings = configure(None, **options)
        self._engine = load_engine(self._settings)
        with Gallery(data_dir) as gallery:
            self.gallery_index = load_gallery_index(gallery, self._engine, self._settings)
        solver()

    def scan(self, video: Path) -> dict[str, Any]:
        with open_url(str(video)) as stream:
            seconds = stream.duration or 0
        start = time.process_time()
        pipeline = Pipeline(video.name, self._engine, self.gallery_index, self._settings.recognition)
        events = [report.event for report in played(packets_of(str(video)), pipeline)]
        cost, stats = time.process_time() - start, pipeline.stats
        return {
            "visaged": round(seconds / cost, 2),
            "names": [
                person["name"] for event in events if event["type"] != "left" and (person := event["person"])
            ],
            "strangers": sum(event["type"] == "stranger" for event in events),
            "embedded": stats.counts["embedded"],
            "median_deciding_frames": median(stats.deciding_frames) if stats.deciding_frames else None,
            "stage_shares": {stage: round(spent / cost, 2) for stage, spent in stats.stage_seconds.items()},
        }


def results(shared: Path, work: Path, rounds: int) -> Iterator[Result]:
    with TemporaryDirectory() as data_dir:
        product = Product(shared, Path(data_dir))
    enrolled = {person.name for person in product.gallery_index.people}
    with (shared / "data" / "scenes" / "crowd.csv").open() as labels:
        crowd = sorted({row["person"] for row in csv.DictReader(labels)} & enrolled)
    for label, video, target in scenes(shared, work):
        pairs = [yardstick(shared, work, video) | product.scan(video) for _ in range(rounds)]
        row = sorted(pairs, key=lambda pair: pair["visaged"] / pair["gated"])[(rounds - 1) // 2]
        ratio, names = row["visaged"] / row["gated"], sorted(row.pop("names"))
        met = ratio >= target and names == ([] if label.startswith(("empty", "street")) else crowd)
        yield label, met, {"ratio": round(ratio, 2), "target": target, "named": len(names), **row}
    names = product.scan(brief_visit(shared, work))["names"]
    yield "a visit of 1.2 s between keyframes", WALKER in names, {"names": names}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--work", type=Path, default=WORK, help="kept between runs")
    parser.add_argument("--rounds", type=int, default=1, help="the round with the median ratio is reported")
    report(results(**vars(parser.parse_args())))
