"""Times the chosen cases, and prints a row of a table for each."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def apart(work: Callable[..., T], *arguments: Any) -> T:
    """In another process. A command's peak memory starts from that of this one, which must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


class Stopwatch:
    def __init__(self, scratch: Path, models: Path, only: Sequence[str]) -> None:
        self.missed: list[str] = []
        self.unknown = set(only)  # those that have named no case so far
        self._only = only
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("VISAGED_")}
        self._env |= {"VISAGED_MODELS": str(models), "XDG_RUNTIME_DIR": str(scratch)}
        self._env |= {"VISAGED_CONFIG": os.devnull}
        self._baseline = min(self._run([sys.executable, "-c", "pass"])[0] for _ in range(5))

    def print_heading(self) -> None:
        print(f"The baseline, python -c pass, takes {self._baseline:.3f} s. Cores: {os.cpu_count()}.\n")
        print("| Case | Input | Seconds | Target | Baselines | CPU seconds | Peak MB |")
        print("|---|---|--:|--:|--:|--:|--:|", flush=True)

    def wants(self, *cases: str) -> bool:
        naming = {start for start in self._only if any(case.startswith(start) for case in cases)}
        self.unknown -= naming
        return bool(naming or not self._only)

    def time(
        self, command: str, size: str, data_dir: Path, *arguments: object, target: float | None = None
    ) -> None:
        if self.wants(command):
            seconds, cpu, megabytes = self.run(command, data_dir, *arguments)
            self.print_row(command, size, seconds, target, f"{cpu:.2f} | {megabytes:.0f}")

    def print_row(
        self, case: str, size: str, seconds: float, target: float | None = None, usage: str = " | "
    ) -> None:
        if target and seconds > target:
            self.missed.append(case)
        figures = f"{seconds:.3f} | {target or ''} | {seconds / self._baseline:.1f} | {usage}"
        print(f"| `{case}` | {size} | {figures} |", flush=True)

    def run(self, command: str, data_dir: Path, *arguments: object) -> tuple[float, float, float]:
        """Seconds, CPU seconds and megabytes."""
        line = [sys.executable, "-m", "visaged", *command.split(), *map(str, arguments)]
        return self._run(line if command == "--help" else [*line, "--data-dir", str(data_dir)])

    def _run(self, line: list[str]) -> tuple[float, float, float]:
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
