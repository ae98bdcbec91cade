"""What keeping evidence costs, and whether each of the crowd's visits has its own after a restart.

usage: python -m benchmarks.evidence SHARED [--laps 3] [--data-dir DIR]

Two daemons, one with keeping on, watch crowd.mp4 over RTSP at the same time, so both meet the same load.
"""

import argparse
import io
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import cv2
import numpy as np

from benchmarks.targets import Result, report, with_bar
from tests.commands import Visaged
from tests.daemon import Daemon
from tests.servers import Mediamtx
from tests.web.support import Console

LAP = 27  # seconds
THUMBNAIL = {"width": 200, "height": 150}
SAME_FRAME = 0.98  # correlation. The outline costs up to 0.014, and a frame 0.1 s away reaches 0.96.


def shows_its_scene(console: Console, visit: str) -> bool:
    """Whether the frame from which the scene was made is in the clip."""
    scene, clip = (console.get(f"/api/visits/{visit}/{kind}") for kind in ("scene", "clip"))
    if not (scene.is_success and clip.is_success):
        return False
    grey = cv2.imdecode(np.frombuffer(scene.content, np.uint8), cv2.IMREAD_GRAYSCALE)
    wanted = cv2.resize(grey, tuple(THUMBNAIL.values()), interpolation=cv2.INTER_AREA).ravel()
    with av.open(io.BytesIO(clip.content)) as container:
        frames = (
            each.to_ndarray(format="gray", interpolation="AREA", **THUMBNAIL) for each in container.decode()
        )
        return any(np.corrcoef(frame.ravel(), wanted)[0, 1] > SAME_FRAME for frame in frames)


def results(folder: Path, options: argparse.Namespace) -> Iterator[Result]:
    plain, keeping = (Visaged(folder / name, options.shared / "models") for name in ("plain", "keeping"))
    if options.data_dir:
        shutil.copytree(options.data_dir, plain.data_dir)
    else:
        plain("enroll", "--tree", options.shared / "data/chokepoint/P1E")
    shutil.copytree(plain.data_dir, keeping.data_dir)
    with Mediamtx(folder, {"crowd": options.shared / "data/scenes/crowd.mp4"}) as server:
        # Learning is off, since its refits would fall in one daemon's time and not the other's.
        settings = {"cameras": [{"url": server.url("crowd")}], "recognition": {"learn": False}}
        with Daemon(plain, **settings) as off, Daemon(keeping, snapshots={"keep": True}, **settings) as on:
            on.wait("left")
            began, before = time.time(), [each.metric("process_cpu_seconds_total") for each in (off, on)]
            scenes_before = off.metric("stage_seconds_total", stage="evidence")
            for _ in with_bar(range(options.laps * LAP), "Watching"):
                time.sleep(1)
            without, with_keeping = (
                each.metric("process_cpu_seconds_total") - cpu
                for each, cpu in zip((off, on), before, strict=True)
            )
            scenes = off.metric("stage_seconds_total", stage="evidence") - scenes_before
    added = with_keeping / without - 1
    figures = {
        "cpu_seconds_off": without,
        "on": with_keeping,
        "added": added,
        "scenes_when_off": scenes / without,
    }
    yield (
        "keeping's share of the CPU",
        added <= 0.05,
        {key: round(value, 3) for key, value in figures.items()},
    )

    visits = [each["visit"] for each in on.find("appeared") if began <= each["time"] < began + LAP]
    with Daemon(keeping) as restarted, Console(restarted) as console:
        shown = sum(shows_its_scene(console, visit) for visit in with_bar(visits, "Playing clips"))
    yield (
        "visits with a scene and a clip of it",
        shown == len(visits) > 0,
        {"visits": len(visits), "shown": shown},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=lambda path: Path(path).absolute())
    parser.add_argument("--laps", type=int, default=3)
    parser.add_argument("--data-dir", type=Path, help="one in which P1E is enrolled already")
    with TemporaryDirectory() as folder:
        report(results(Path(folder), parser.parse_args()))


if __name__ == "__main__":
    main()
