"""How long a check takes against a gallery of LFW pictures: the 2D-PCA match, the daemon, and a cold command.

python -m benchmarks.check SHARED [--pictures 1000]
"""

import argparse
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

import visaged
from visaged.engine import load_detector
from visaged.evaluation.folders import images_in
from visaged.gallery.store import Gallery
from visaged.recognition.distances import weighted_p
from visaged.recognition.twodpca import fit_basis
from visaged.settings.root import Settings
from visaged.stills.twodpca_index import TwoDPcaIndex, prepare

COMMAND = [sys.executable, "-m", "visaged"]


def median_ms(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def run(*arguments: str | Path) -> str:
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, check=True).stdout


def enrol(lfw: Path, tree: Path, pictures: int) -> None:
    for path in sorted(lfw.glob("*/*.jpg"))[:pictures]:
        (tree / path.parent.name).mkdir(parents=True, exist_ok=True)
        (tree / path.parent.name / path.name).write_bytes(path.read_bytes())
    # A few of LFW's pictures are refused, so the exit status says nothing here.
    subprocess.run([*COMMAND, "enroll", "--tree", tree, "--force"], capture_output=True)


def time_match(settings: Settings) -> None:
    with Gallery(settings.data_dir) as gallery:
        rows = prepare(gallery, load_detector(settings))
        portraits = [gallery.portrait(row.picture) for row in rows]
    twodpca_index = TwoDPcaIndex(rows, settings.recognition.false_name_rate)
    ours = median_ms(lambda: twodpca_index.match(portraits[0]), 200)
    pictures = np.array([each[24:136, 34:126, 1] for each in portraits], np.float32)  # ORL's size
    basis = fit_basis(pictures)
    known = basis(pictures)
    paper = median_ms(lambda: weighted_p(basis(pictures[0]), known, basis.eigenvalues).argmin(), 50)
    print(f"2D-PCA match, {len(rows)} pictures: {ours:.2f} ms; eq. 13 {paper:.2f} ms ({paper / ours:.1f}x)")


@contextmanager
def daemon(folder: Path, clip: Path) -> Iterator[str]:
    """Runs with one camera, whose stream it must go on serving."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        http = f"127.0.0.1:{placeholder.getsockname()[1]}"
    config, requests = folder / "visaged.toml", f"ipc://{folder}/requests"
    config.write_text(f'[[cameras]]\nid = "street"\nurl = "{clip}"\nloop = true\n')
    sockets = ["--events", f"ipc://{folder}/events", "--requests", requests, "--http", http]
    with subprocess.Popen([*COMMAND, "run", "--config", config, *sockets], stderr=subprocess.PIPE) as process:
        try:
            if not any(b"ready:" in line for line in process.stderr or ()):
                sys.exit("the daemon did not start")
            yield requests
        finally:
            process.terminate()


def main(shared: Path, pictures: int, folder: Path) -> None:
    settings = Settings(data_dir=folder / "data", models=shared / "models")
    os.environ |= {"VISAGED_DATA_DIR": str(settings.data_dir), "VISAGED_MODELS": str(settings.models)}
    photo = folder / "frame.jpg"
    frames = list(images_in(min((shared / "data/webcam").glob("*/*.mkv"))))
    cv2.imwrite(photo, frames[0])
    enrol(shared / "data/lfw", folder / "tree", pictures)
    run("enroll", "signer", photo, "--force")
    cv2.imwrite(photo, frames[-1])

    first = median_ms(lambda: run("check", photo, "--person", "signer"), 1)
    cold = median_ms(lambda: run("check", photo, "--person", "signer"), 5)
    print(f"visaged check, from cold: {cold:.0f} ms; the first after enrolment {first:.0f} ms")
    first, later = (median_ms(lambda: run("check", photo, "--method", "2dpca"), runs) for runs in (1, 5))
    print(f"with --method 2dpca: {later:.0f} ms; the first, which aligns the gallery afresh, {first:.0f} ms")
    time_match(settings)
    with daemon(folder, shared / "data/scenes/street.mp4") as requests:
        jpeg = photo.read_bytes()
        [face] = visaged.check(jpeg, requests=requests)
        served = median_ms(lambda: visaged.check(jpeg, requests=requests), 50)
    height, width, _ = frames[-1].shape
    name = face["person"]["name"]
    print(
        f"the daemon, naming {name} in a {width}x{height} JPEG: {served:.1f} ms ({cold / served:.0f}x cold)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="holds data/ and models/")
    parser.add_argument("--pictures", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.shared.resolve(), arguments.pictures, Path(scratch))
