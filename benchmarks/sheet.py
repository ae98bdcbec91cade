"""Times `enroll --csv` on a sheet of LFW's people, one photo each, and then the same command again.

    python -m benchmarks.sheet SHARED [--people 1000]

SHARED holds models/ and data/.
"""

import argparse
import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from benchmarks.targets import Result, report
from visaged.gallery.store import Gallery

TARGET_SECONDS = 30


def write_sheet(lfw: Path, people: int, scratch: Path) -> None:
    (scratch / "photos").mkdir()
    with (scratch / "staff.csv").open("w", newline="", encoding="utf-8-sig") as file:
        sheet = csv.writer(file, delimiter=";")
        sheet.writerow(["Employee ID", "First name", "Last name", "Department", "End date"])
        for number, folder in enumerate(sorted(lfw.iterdir())[:people]):
            photo = min(folder.iterdir())
            (scratch / "photos" / f"{number:06}{photo.suffix}").symlink_to(photo)
            sheet.writerow([f"{number:06}", "Subject", folder.name, f"Team {number % 20}", "31.12.2099"])


def load(scratch: Path, models: Path) -> tuple[float, dict[str, object]]:
    command = [sys.executable, "-m", "visaged", "enroll", "--json", f"--config={os.devnull}"]
    command += [f"--models={models}", f"--data-dir={scratch / 'data'}"]
    command += [f"--csv={scratch / 'staff.csv'}", f"--photos={scratch / 'photos'}"]
    began, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(command, capture_output=True, text=True)
    seconds, cpu = time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    if done.returncode > 1 or "Traceback" in done.stderr:  # 1 says that some photos were held back
        sys.exit(done.stderr)
    statuses = Counter(json.loads(line)["status"] for line in done.stdout.splitlines())
    return seconds, {"seconds": round(seconds, 1), "cpu_seconds": round(cpu, 1), **statuses}


def measured(shared: Path, people: int) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        write_sheet(shared / "data" / "lfw", people, scratch)
        seconds, figures = load(scratch, shared / "models")
        yield f"a sheet of {people} people", seconds < TARGET_SECONDS, figures
        with Gallery(scratch / "data") as gallery:
            before = gallery.version()
            _, figures = load(scratch, shared / "models")
            yield "the same sheet again changes nothing", gallery.version() == before, figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--people", type=int, default=1000)
    arguments = parser.parse_args()
    report(measured(arguments.shared.resolve(), arguments.people))
