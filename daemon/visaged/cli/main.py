"""The `visaged` command."""

import sys
from collections.abc import Callable
from typing import Annotated, NoReturn

from typer import Exit, Option, Typer

from visaged.cli import (
    calibrate,
    check,
    console,
    demo,
    doctor,
    enroll,
    evaluate,
    events,
    history,
    keygen,
    people,
    run,
    scan,
)
from visaged.cli.evaluate_visits import visits
from visaged.cli.options import command_first, refuse_long_numbers, with_settings
from visaged.cli.output import remarks
from visaged.errors import VisagedError
from visaged.parallel import disable_thread_pools

# In the order of `--help`. Each takes the settings as its first argument.
COMMANDS: tuple[Callable[..., None], ...] = (
    *(demo.demo, run.run, doctor.doctor, console.console, enroll.enroll),
    *(people.people, people.pictures, people.remove_picture, people.rename, people.forget),
    *(people.export, people.import_, scan.scan, check.check),
    *(events.events, history.history, keygen.keygen, calibrate.calibrate),
)

app = Typer(
    help="Watches cameras and tells subscribers which enrolled person has arrived.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command(command.__name__.strip("_").replace("_", "-"))(with_settings(command))
_evaluate = Typer(help="Measure accuracy on labelled folders.", no_args_is_help=True)
for command in (evaluate.stills, evaluate.sets, visits):
    _evaluate.command()(with_settings(command))
app.add_typer(_evaluate, name="evaluate")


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
