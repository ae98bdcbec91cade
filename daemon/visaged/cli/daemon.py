"""The commands about the daemon itself."""

from typer import Typer

from visaged.cli import console, demo, doctor
from visaged.cli import run as running

commands = Typer()
for module in (demo, running, doctor, console):
    commands.add_typer(module.commands)
