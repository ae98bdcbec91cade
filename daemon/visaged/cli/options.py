"""The options that every command takes."""

import functools
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from visaged.errors import SettingsError

Json = Annotated[bool, Option("--json", help="Print JSON lines, and nothing else, on standard output.")]

_PANEL = "Common options"


def _common(
    data_dir: Annotated[
        Path | None,
        Option(envvar="VISAGED_DATA_DIR", help="Folder of the gallery and journal.", rich_help_panel=_PANEL),
    ] = None,
    models: Annotated[
        Path | None,
        Option(envvar="VISAGED_MODELS", help="Folder of the model files.", rich_help_panel=_PANEL),
    ] = None,
    engine: Annotated[
        str | None, Option(help="neural (the default) or classic.", rich_help_panel=_PANEL)
    ] = None,
    config: Annotated[
        Path | None, Option(envvar="VISAGED_CONFIG", help="A TOML file of settings.", rich_help_panel=_PANEL)
    ] = None,
) -> None:
    """`with_settings` adds this signature to each command's."""


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the common options, passes it the settings as its first argument, and audits it."""
    common = inspect.signature(_common).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from visaged.cli.auditing import run_audited
        from visaged.configuration import configure

        for name, value in arguments.items():
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, int | float) and not abs(each) < 2**63:  # NaN fails this too
                    raise SettingsError(f"{name.strip('_').replace('_', ' ')}: the number is out of range")
        run_audited(command, configure(**{name: arguments.pop(name) for name in common}), arguments)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *common.values())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def refuse_long_numbers(arguments: list[str]) -> None:
    """Before Typer sees them, since it would print every digit back. No name or file name is so long."""
    for argument in arguments:
        if number := re.fullmatch(r"(?:--[\w-]+=)?[+-]?(\d{256,})", argument):
            raise SettingsError(f"an argument is a number of {len(number[1])} digits, which is out of range")


def command_first(arguments: list[str]) -> list[str]:
    """Moves common options that were typed before the command to just after it, where Typer expects them."""
    common = [f"--{name.replace('_', '-')}" for name in inspect.signature(_common).parameters]
    words: list[str] = []
    early: list[str] = []
    rest = list(arguments)
    while rest and words in ([], ["evaluate"], ["token"]):  # those that have commands of their own
        argument = rest.pop(0)
        if argument in common and rest:
            early += [argument, rest.pop(0)]
        elif argument == "--json" or argument.partition("=")[0] in common:
            early.append(argument)
        else:
            words.append(argument)
    return [*words, *early, *rest] if words and not words[-1].startswith("-") else [*words, *rest]
