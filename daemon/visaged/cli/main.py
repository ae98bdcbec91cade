"""The `visaged` command."""

import os
import sys

from typer import Typer

from visaged.cli import calibrating, checking, daemon, enrolling, evaluating, listening, scanning
from visaged.cli.output import remarks
from visaged.errors import VisagedError

app = Typer(
    help="Watches cameras and tells subscribers which enrolled person has arrived.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (daemon, enrolling, scanning, checking, listening, calibrating):
    app.add_typer(group.commands)
app.add_typer(evaluating.commands, name="evaluate")


def main() -> None:
    # Cores are shared out between processes, so a pool of threads in each would only spin.
    for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")
    try:
        app()
    except (VisagedError, OSError) as error:
        remarks.print(f"visaged: {error}", style="red")
        sys.exit(2)
