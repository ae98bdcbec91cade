"""Times every command but `run` and `scan` from a cold start, and the API, on small and large inputs.

    python -m benchmarks.commands SHARED [--large DIR] [--only CASE...] [--people 10000] [--events 1000000]

SHARED holds models/ and data/. The large gallery is LFW's people and copies of them, with shuffled features.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.commands.cases import LARGE, SMALL, Site, on_folders
from benchmarks.commands.data_dir import Size
from benchmarks.commands.stopwatch import Stopwatch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--large", type=Path, metavar="DIR", help="keeps the large directory, for next time")
    parser.add_argument("--only", nargs="+", default=(), metavar="CASE", help="the cases that start so")
    parser.add_argument("--people", type=int, default=LARGE.people)
    parser.add_argument("--events", type=int, default=LARGE.events)
    arguments = parser.parse_args()
    shared = arguments.shared.resolve()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        watch = Stopwatch(scratch, shared / "models", arguments.only)
        watch.print_heading()
        Site(watch, shared, scratch, SMALL, None).time_all()
        Site(watch, shared, scratch, Size(arguments.people, arguments.events), arguments.large).time_all()
        on_folders(watch, shared / "data", scratch)
    if watch.unknown:
        sys.exit(f"no case starts with {', '.join(map(repr, sorted(watch.unknown)))}")
    sys.exit(f"missed a target: {', '.join(watch.missed)}" if watch.missed else 0)


if __name__ == "__main__":
    main()
