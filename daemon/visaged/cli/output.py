"""What commands print: results on standard output; progress and remarks on standard error."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from visaged.plugins import Progress

# Names and paths are the user's text, so nothing is read as markup.
results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
remarks = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def print_json(record: Mapping[str, object]) -> None:
    print(json.dumps(record), flush=True)


def print_json_lines(records: Iterable[Mapping[str, object]], flush: bool = False) -> None:
    print_lines(((json.dumps(record), None) for record in records), flush)


def print_lines(lines: Iterable[tuple[str, str | None]], flush: bool = False) -> None:
    """Each with its style, if it has one. Rich would take minutes over a million, so it only colours."""
    in_colour = results.is_terminal
    for line, style in lines:
        if style and in_colour:
            results.print(line, style=style)
        else:
            sys.stdout.write(f"{line}\n")
            if flush:
                sys.stdout.flush()
    sys.stdout.flush()  # or a remark that follows could overtake them


def print_result(as_json: bool, record: dict[str, object], sentence: str) -> None:
    if as_json:
        print_json(record)
    else:
        print(printable(sentence), flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """A file's name may hold terminal escapes, or bytes that are not UTF-8."""
    return re.sub("[\0-\t\v-\x1f\x7f-\x9f\ud800-\udfff]", "\N{REPLACEMENT CHARACTER}", text)


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    """A bar for each task that is under way, shown on a terminal only."""
    from rich import progress

    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=remarks,
        transient=True,
        disable=not remarks.is_terminal,
        redirect_stdout=results.is_terminal,
    )
    shown: dict[str, progress.TaskID] = {}

    def advance(task: str, done: int, total: int) -> None:
        if task not in shown:
            shown[task] = bars.add_task(task)
        bars.update(shown[task], completed=done, total=total or None)
        if 0 < total <= done:
            bars.remove_task(shown.pop(task))

    with bars:
        yield advance
