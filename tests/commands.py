"""The real command line."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from typer.testing import CliRunner

from visaged.cli.main import app
from visaged.cli.options import command_first


@dataclass
class Visaged:
    data_dir: Path
    models: Path

    @property
    def env(self):
        return os.environ | {"VISAGED_DATA_DIR": str(self.data_dir), "VISAGED_MODELS": str(self.models)}

    def command(self, *arguments):
        return [sys.executable, "-m", "visaged", *map(str, arguments)]

    def __call__(self, *arguments, succeeds=True):
        """Runs a command in a process of its own; `succeeds=None` accepts any exit status."""
        done = subprocess.run(
            self.command(*arguments), env=self.env, capture_output=True, text=True, timeout=180
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert succeeds in (None, done.returncode == 0), done.stdout + done.stderr
        return done

    def in_process(self, *arguments, **env):
        """Spares the start of a process. Returns Typer's result."""
        typed = command_first([*map(str, arguments)])
        return CliRunner().invoke(app, typed, env=self.env | {"SUDO_USER": None} | env)

    def json(self, *arguments, succeeds=True):
        return [
            json.loads(line) for line in self(*arguments, "--json", succeeds=succeeds).stdout.splitlines()
        ]
