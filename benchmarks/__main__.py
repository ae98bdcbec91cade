"""Runs every timing in turn, which takes about 40 minutes: python -m benchmarks SHARED"""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.targets import WORK

shared = Path(sys.argv[1]).resolve()
environment = os.environ | {"VISAGED_MODELS": str(shared / "models")}
BENCHMARKS = {
    "cameras": [shared],
    "live": [shared, WORK / "gop1", WORK / "gop4"],
    "evidence": [shared],
    "recording": [shared],
    "search": [],
    "check": [shared],
    "library": [shared],
    "journal": [],
    "cluster": ["--video", shared / "data" / "scenes" / "crowd.mp4"],
    "console": [],
    "sheet": [shared],
    "commands": [shared],
}
missed = []
for name, arguments in BENCHMARKS.items():
    print(f"# {name}", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], env=environment).returncode:
        missed.append(name)
sys.exit(f"missed a target: {', '.join(missed)}" if missed else 0)
