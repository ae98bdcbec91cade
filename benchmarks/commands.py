"""Times every command but `run` and `scan`, from a cold start, on small and large inputs.

    python -m benchmarks.commands SHARED [--people 10000] [--events 1000000] [--only gallery|folders]

SHARED holds models/ and data/. The large gallery is LFW's people and copies of them, with shuffled features.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.settings.root import Settings

VISAGED = (sys.executable, "-m", "visaged")


class Stopwatch:
    def __init__(self, scratch: Path, models: Path) -> None:
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("VISAGED_")}
        self._env |= {"VISAGED_MODELS": str(models), "XDG_RUNTIME_DIR": str(scratch)}
        self._env |= {"VISAGED_CONFIG": os.devnull}
        self._baseline = min(self._run([sys.executable, "-c", "pass"])[0] for _ in range(5))
        print(f"The baseline, python -c pass, takes {self._baseline:.3f} s. Cores: {os.cpu_count()}.\n")
        print("| Command | Input | Seconds | Baselines | Cores used | Peak MB |\n|---|---|--:|--:|--:|--:|")

    def time(self, command: str, size: str, data_dir: Path, *arguments: object) -> None:
        line = [*VISAGED, *command.split(), *map(str, arguments), "--data-dir", str(data_dir)]
        seconds, cpu, megabytes = self._run(line[:-2] if command == "--help" else line)
        figures = f"{seconds:.2f} | {seconds / self._baseline:.0f} | {cpu / seconds:.1f} | {megabytes:.0f}"
        print(f"| `{command}` | {size} | {figures} |", flush=True)

    @contextmanager
    def daemon(self, data_dir: Path, source: Path) -> Iterator[None]:
        options = ["--source", str(source), "--http", "127.0.0.1:0", "--data-dir", str(data_dir)]
        with subprocess.Popen(
            [*VISAGED, "run", *options], env=self._env, stderr=subprocess.DEVNULL
        ) as daemon:
            try:
                self._run([*VISAGED, "events", "--since", "0", "--count", "1", "--data-dir", str(data_dir)])
                yield
            finally:
                daemon.terminate()

    def _run(self, line: list[str]) -> tuple[float, float, float]:
        """Seconds, CPU seconds and megabytes."""
        with tempfile.TemporaryFile("w+") as errors:
            began = time.perf_counter()
            process = subprocess.Popen(line, env=self._env, stdout=subprocess.DEVNULL, stderr=errors)
            _, status, usage = os.wait4(process.pid, 0)
            seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
            errors.seek(0)
            # 1 is an answer, such as "some files were held back"; but it is also how Python reports a crash.
            if process.returncode not in (0, 1) or "Traceback" in errors.read():
                errors.seek(0)
                sys.exit(f"{' '.join(line)} failed:\n{errors.read()}")
        return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def first_of(tree: Path, count: int, scratch: Path) -> Path:
    part = scratch / f"{tree.name}-{count}"
    part.mkdir()
    for folder in sorted(tree.iterdir())[:count]:
        (part / folder.name).symlink_to(folder)
    return part


def grow(settings: Settings, people: int, events: int) -> None:
    import numpy as np

    from benchmarks.journal import fill
    from visaged.engine import load_engine
    from visaged.gallery.fitting import feature_space
    from visaged.stills.twodpca_index import prepare

    engine, chance = load_engine(settings), np.random.default_rng(0)
    detector, space = engine.detector.name, feature_space(engine)
    with Gallery(settings.data_dir) as gallery, Journal(settings.data_dir) as journal:
        originals, vectors = gallery.people(), {row.picture: row.vector for row in gallery.features(space)}
        for number in range(len(originals), people):
            copies, order = [], None
            for picture in gallery.pictures(originals[number % len(originals)]):
                vector = np.frombuffer(vectors[picture.id] or b"", np.float32)
                order = chance.permutation(len(vector)) if order is None else order
                shuffled = vector[order].tobytes()
                copies.append(NewPicture(gallery.png(picture.id), detector, "", space=space, vector=shuffled))
            gallery.add(f"copy {number}", copies)
        prepare(gallery, engine.detector)
        with redirect_stdout(sys.stderr):  # its progress bar would break the table
            fill(journal, events, gallery.people())


def enlarge(photo: Path, path: Path) -> None:
    import cv2

    cv2.imwrite(path, cv2.resize(cv2.imread(photo), (6000, 8000)))


def on_a_gallery(watch: Stopwatch, shared: Path, scratch: Path, people: int, events: int) -> None:
    data, data_dir, size = shared / "data", scratch / f"{people}-people", f"{people:,} people"
    tree = first_of(data / "lfw", min(people, 1000), scratch)
    watch.time("enroll --tree", f"{len(list(tree.glob('*/*'))):,} photos", data_dir, tree)
    watch.time("enroll --tree", "the same again", data_dir, tree)
    photo, clip = data / "orl" / "s1" / "1.pgm", sorted(data.glob("webcam/*/*"))[0]
    large_photo = scratch / "48-megapixels.jpg"
    # A command's peak memory starts from that of this process, which must therefore stay small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        apart.submit(grow, Settings(data_dir=data_dir, models=shared / "models"), people, events).result()
        apart.submit(enlarge, photo.with_name("2.pgm"), large_photo).result()
    watch.time("enroll", f"a photo, {size}", data_dir, "s1", photo)
    watch.time("enroll", f"48 megapixels, {size}", data_dir, "s1", large_photo)
    watch.time("enroll", f"a 640x480 clip, {size}", data_dir, "signer", clip)
    watch.time("check", f"a photo, {size}", data_dir, photo.with_name("3.pgm"))
    for when in ("the first time", "after that"):
        watch.time("check --method 2dpca", f"a photo, {size}, {when}", data_dir, photo.with_name("3.pgm"))
    watch.time("people", size, data_dir)
    watch.time("people --json", size, data_dir)
    watch.time("pictures", size, data_dir, "s1")
    watch.time("rename", size, data_dir, "s1", "subject 1")
    with Gallery(data_dir) as gallery:
        picture = gallery.pictures(gallery.named("subject 1"))[-1]
    watch.time("remove-picture", size, data_dir, "subject 1", picture.id)
    watch.time("export", size, data_dir, scratch / "gallery.zip")
    watch.time("import", size, scratch / f"{people}-imported", scratch / "gallery.zip")
    watch.time("doctor --seconds 1", size, data_dir, "--source", clip)
    watch.time("history", f"the newest of {events:,} events", data_dir)
    watch.time("history --csv", f"all {events:,} events", data_dir)
    with watch.daemon(data_dir, data / "scenes" / "street.mp4"):
        watch.time(
            "events --json", f"replaying {events // 10:,}", data_dir, "--since", 0, "--count", events // 10
        )
    watch.time("forget", f"{size}, {events:,} events", data_dir, "subject 1")


def on_folders(watch: Stopwatch, data: Path, scratch: Path) -> None:
    data_dir = scratch / "empty"
    watch.time("--help", "", data_dir)
    watch.time("keygen", "", data_dir, "--folder", scratch)
    watch.time("demo", "", data_dir)
    for people in (4, 40):
        watch.time(
            "evaluate stills", f"{people * 10} photos", data_dir, first_of(data / "orl", people, scratch)
        )
    for people in (5, 25):
        tree = first_of(data / "chokepoint" / "P1E", people, scratch)
        for command in ("evaluate sets", "evaluate visits"):
            watch.time(command, f"{people * 6} clips", data_dir, tree)
    for people in (120, 1200):
        tree = first_of(data / "lfw", people, scratch)
        watch.time(
            "calibrate", f"{len(list(tree.glob('*/*'))):,} photos", scratch / f"calibrated-{people}", tree
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--people", type=int, default=10_000)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--only", choices=("gallery", "folders"))
    arguments = parser.parse_args()
    shared = arguments.shared.resolve()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        watch = Stopwatch(scratch, shared / "models")
        if arguments.only != "folders":
            on_a_gallery(watch, shared, scratch, 10, 1000)
            on_a_gallery(watch, shared, scratch, arguments.people, arguments.events)
        if arguments.only != "gallery":
            on_folders(watch, shared / "data", scratch)


if __name__ == "__main__":
    main()
