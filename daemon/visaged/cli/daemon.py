"""The commands about the daemon itself."""

from typer import Typer

from visaged.cli import demo, doctor, running

commands = Typer()
for module in (demo, running, doctor):
    commands.add_typer(module.commands)
