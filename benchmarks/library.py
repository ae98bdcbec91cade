"""`visaged.Recognizer` in a plain program: `identify` on a 640x480 array, and the crowd fed frame by frame.

python -m benchmarks.library SHARED [--pictures 1000]
"""

import argparse
import csv
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import av

import visaged
from benchmarks.check import COMMAND, enrol
from benchmarks.targets import Result, report
from visaged.capture.pixels import Still
from visaged.detection.alignment import portrait_of
from visaged.engine import load_engine
from visaged.evaluation.folders import images_in
from visaged.gallery.fitting import features_of
from visaged.records import Pixels
from visaged.settings.root import Settings

TARGET_MS = 30


def medians_ms(works: dict[str, Callable[[], object]], runs: int = 100) -> dict[str, dict[str, float]]:
    """The works take turns, so that a change in the machine's load falls on them alike."""
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in works}
    for _ in range(runs):
        for name, work in works.items():
            wall, cpu = time.perf_counter(), time.process_time()
            work()
            times[name].append((time.perf_counter() - wall, time.process_time() - cpu))
    return {
        name: {
            key: round(1000 * statistics.median(each), 2)
            for key, each in zip(("ms", "cpu_ms"), zip(*pairs, strict=True), strict=True)
        }
        for name, pairs in times.items()
    }


def plain_use(models: Path, image: Pixels) -> Callable[[], object]:
    """The same networks on the whole picture, and nothing else: no gallery, quality, 2D-PCA or liveness."""
    engine = load_engine(Settings(models=models), optional=())
    return lambda: [
        features_of(portrait_of(Still(image), face.landmarks), engine)
        for face in engine.detector.detect(image)
    ]


def time_identify(shared: Path, data_dir: Path) -> Result:
    frames = list(images_in(min((shared / "data/webcam").glob("*/*.mkv"))))
    image = frames[-1]
    with visaged.Recognizer(data_dir=data_dir, models=shared / "models") as recognizer:
        recognizer.enroll("signer", frames[0], force=True)
        [face] = recognizer.identify(image)
        baseline = plain_use(shared / "models", image)
        figures = medians_ms({"ours": lambda: recognizer.identify(image), "baseline": baseline})
    name, ours = face["person"] and face["person"]["name"], figures["ours"]["ms"]
    ratio = round(ours / figures["baseline"]["ms"], 2)
    measure = "identify, {1}x{0}".format(*image.shape)
    return measure, ours < TARGET_MS and name == "signer", figures | {"times_baseline": ratio, "named": name}


def feed_crowd(shared: Path, data_dir: Path) -> Result:
    with (shared / "data/scenes/crowd.csv").open() as labels:
        present = {row["person"] for row in csv.DictReader(labels)}
    enrolled = {folder.name for folder in (shared / "data/chokepoint/P1E").iterdir()}
    events, spent, frames = [], 0.0, 0
    with (
        visaged.Recognizer(data_dir=data_dir, models=shared / "models") as recognizer,
        av.open(shared / "data/scenes/crowd.mp4") as video,
    ):
        camera = recognizer.camera("crowd")
        for frame in video.decode(video=0):
            pixels, start = frame.to_ndarray(format="bgr24"), time.process_time()
            events += camera.feed(pixels, frame.time)
            spent, frames = spent + time.process_time() - start, frames + 1
        events += camera.close()
    names = sorted(event["person"]["name"] for event in events if event["type"] == "identified")
    figures = {"names": len(names), "frames": frames, "cpu_ms_a_frame": round(1000 * spent / frames, 2)}
    return "feed, crowd", names == sorted(present & enrolled), figures


def measure(shared: Path, pictures: int, folder: Path) -> Iterator[Result]:
    os.environ |= {"VISAGED_DATA_DIR": str(folder / "lfw"), "VISAGED_MODELS": str(shared / "models")}
    enrol(shared / "data/lfw", folder / "tree", pictures)
    yield time_identify(shared, folder / "lfw")
    tree = shared / "data/chokepoint/P1E"
    subprocess.run([*COMMAND, "enroll", "--tree", tree, "--data-dir", folder / "p1e"], capture_output=True)
    yield feed_crowd(shared, folder / "p1e")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="holds data/ and models/")
    parser.add_argument("--pictures", type=int, default=1000, help="of LFW, in the gallery of `identify`")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        report(measure(arguments.shared.resolve(), arguments.pictures, Path(scratch)))
