"""The `visaged` command."""

import sys
from typing import Annotated, NoReturn

from typer import Exit, Option, Typer

from visaged.cli import calibrate as calibrating
from visaged.cli import check as checking
from visaged.cli import daemon
from visaged.cli import enroll as enrolling
from visaged.cli import evaluate as evaluating
from visaged.cli import events as listening
from visaged.cli import scan as scanning
from visaged.cli.options import command_first, refuse_long_numbers
from visaged.cli.output import remarks
from visaged.errors import VisagedError
from visaged.parallel import disable_thread_pools

app = Typer(
    help="Watches cameras and tells subscribers which enrolled person has arrived.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (daemon, enrolling, scanning, checking, listening, calibrating):
    app.add_typer(group.commands)
app.add_typer(evaluating.commands, name="evaluate")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"visaged {version('visaged')}")
        raise Exit


@app.callback()
def _own_options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    disable_thread_pools()
    try:
        refuse_long_numbers(sys.argv[1:])
        app(command_first(sys.argv[1:]))
    except VisagedError as error:
        _fail(error)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error)


def _fail(reason: object) -> NoReturn:
    remarks.print(f"visaged: {reason}", style="red")
    sys.exit(2)
