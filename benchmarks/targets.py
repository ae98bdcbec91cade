"""How the benchmarks report."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn, TypeVar

from rich.progress import track

from visaged.cli.output import remarks

WORK = Path(".cache/benchmarks")  # the scenes, and the yardstick's environment

T = TypeVar("T")
Result = tuple[str, bool, dict[str, object]]  # what was measured, whether it met its target, and the figures


def with_bar(steps: Sequence[T], task: str) -> Iterator[T]:
    yield from track(steps, task, console=remarks, auto_refresh=False, disable=not remarks.is_terminal)


def report(results: Iterable[Result]) -> NoReturn:
    """Prints a JSON line for each, and exits with 1 if any missed its target."""
    all_met = True
    for name, met, figures in results:
        print(json.dumps({"measure": name, "met": met, **figures}), flush=True)
        all_met &= met
    sys.exit(0 if all_met else 1)
