"""The `visaged` command."""

import io
import sys
from typing import Annotated, NoReturn

from typer import Exit, Option, Typer

from visaged.cli.audit import audit
from visaged.cli.calibrate import calibrate
from visaged.cli.check import check
from visaged.cli.console import console
from visaged.cli.correct import correct
from visaged.cli.demo import demo
from visaged.cli.discover import discover
from visaged.cli.doctor import doctor
from visaged.cli.enroll import enroll
from visaged.cli.evaluate import sets, stills, visits
from visaged.cli.events import events
from visaged.cli.history import history
from visaged.cli.keygen import keygen
from visaged.cli.options import command_first, refuse_long_numbers, with_settings
from visaged.cli.output import remarks
from visaged.cli.people import (
    export,
    forget,
    import_,
    people,
    pictures,
    remove_learned,
    remove_picture,
    rename,
)
from visaged.cli.records import access_request, edit, merge
from visaged.cli.run import run
from visaged.cli.scan import scan
from visaged.cli.tokens import token_add, token_list, token_revoke
from visaged.errors import VisagedError
from visaged.parallel import disable_thread_pools
from visaged.processes.quiet import silence_pillow

# In the order of `--help`. Each takes the settings as its first argument.
_DAEMON = (demo, run, discover, doctor, console)
_GALLERY = (enroll, people, pictures, remove_picture, remove_learned, rename, forget, export, import_)
_RECORDS = (edit, merge, access_request)
_OTHERS = (scan, check, events, history, audit, correct, keygen, calibrate)

app = Typer(
    help="Watches cameras and tells subscribers which enrolled person has arrived.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (*_DAEMON, *_GALLERY, *_RECORDS, *_OTHERS):
    app.command(command.__name__.strip("_").replace("_", "-"))(with_settings(command))
_evaluate = Typer(help="Measure accuracy on labelled folders.", no_args_is_help=True)
for experiment in (stills, sets, visits):
    _evaluate.command()(with_settings(experiment))
app.add_typer(_evaluate, name="evaluate")
_token = Typer(help="Give people and programs tokens of their own.", no_args_is_help=True)
for verb in (token_add, token_list, token_revoke):
    _token.command(verb.__name__.removeprefix("token_"))(with_settings(verb))
app.add_typer(_token, name="token")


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
    silence_pillow()
    if isinstance(sys.stdout, io.TextIOWrapper):  # or a name that the locale lacks would end the command
        sys.stdout.reconfigure(errors="backslashreplace")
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
