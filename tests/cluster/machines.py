"""A cluster that is set up by the commands of docs/cluster.md, with a folder for each machine's /etc."""

import json
import os
import re
import shlex
import signal
import subprocess
import tomllib
from pathlib import Path

from tests.commands import Visaged
from tests.daemon import toml
from tests.servers import PATIENCE, free_port, program, wait_for

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "cluster.md").read_text()
# What only a real host can do: packages, users and services.
_SKIPPED = re.compile(r"^(apt-get|/opt/|python3|systemd-sysusers|systemctl|chgrp) ?.*$", re.MULTILINE)


def _blocks(section, language):
    text = PAGE.partition(f"### {section}\n")[2].partition("\n##")[0]
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def tapped(file, skew=0):
    """The environment in which capture workers note each event, and all clocks are `skew` seconds ahead."""
    path = [str(Path(__file__).with_name("tap")), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": ":".join(path), "TAP_FILE": str(file), "TAP_SKEW": str(skew)}


def produced(file):
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]]


class Program:
    """One that can be stopped and started again. It is ready once its log has said `ready` once more."""

    def __init__(self, command, log, ready, env=None):
        self._command, self._log, self._ready, self._env = list(map(str, command)), log, ready, env
        self.process = None

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def start(self):
        self._before = self.log.count(self._ready)
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, env=self._env, stdout=log, stderr=log, cwd=self._log.parent
            )
        return self

    def wait(self):
        wait_for(
            lambda: self.process.poll() is not None or self.log.count(self._ready) > self._before, self._ready
        )
        assert self.process.poll() is None, self.log
        return self

    def stop(self, how=signal.SIGKILL):
        if self.process:
            self.process.send_signal(how)
            return self.process.wait(PATIENCE)

    def __enter__(self):
        return self.start()

    def __exit__(self, *failure):
        self.stop()


class Campus:
    """`prefix` runs a command on the server's host."""

    def __init__(self, folder, models, workers=("gatehouse",), host="127.0.0.1", prefix=()):
        self.folder, self.host, self.port, self._models = folder, host, free_port(), models
        self.etc = folder / "hub" / "etc"
        (self.etc / "visaged").mkdir(parents=True)
        names = " ".join(workers)
        self._follow("On the hub", self.etc, {"supervisor gatehouse": f"supervisor {names}"})
        file = self.etc / "nats-server.conf"
        text = (
            file.read_text().replace("/etc/", f"{self.etc}/").replace("0.0.0.0:4222", f"{host}:{self.port}")
        )
        (block,) = re.findall(r"^      \{\n.*?^      \}\n", text, re.DOTALL | re.MULTILINE)
        file.write_text(text.replace(block, "".join(block.replace("gatehouse", name) for name in workers)))
        self.nats_disk = folder / "nats"
        self.nats_disk.mkdir()
        command = [*prefix, program("nats-server"), "-c", file]
        self.nats = Program(command, folder / "nats.log", "Server is ready", {"TMPDIR": str(self.nats_disk)})
        self.settings = self._settings("On the hub", self.etc, self.port)  # the supervisor's

    def worker(self, name, port=None, prefix=(), env=None, **settings):
        """Sets up its machine. `port` is that of a relay to the server."""
        home = self.folder / name
        (etc := home / "etc").mkdir(parents=True, exist_ok=True)
        self._follow("In the gatehouse", etc, {"gatehouse": name})
        settings = self._settings("In the gatehouse", etc, port or self.port, name) | settings
        (etc / "visaged" / "worker.toml").write_text(toml({"service": {"workers": 1}} | settings))
        unit = (etc / "systemd" / "system" / "visaged-worker.service").read_text()
        _, *arguments = shlex.split(
            re.findall("^ExecStart=(.*)", unit, re.MULTILINE)[0].replace("/etc/", f"{etc}/")
        )
        visaged = Visaged(home / "data", self._models)
        command = [*prefix, *visaged.command(*arguments)]
        return Program(
            command, home / "worker.log", "joined as", visaged.env | {"TMPDIR": str(home)} | (env or {})
        )

    def _follow(self, section, etc, replacements):
        script = _SKIPPED.sub("", "".join(_blocks(section, "sh")))
        script = (
            re.sub(r" -g \w+", "", script)
            .replace("scp ", "cp ")
            .replace("DNS:hub.example.org", f"IP:{self.host}")
        )
        script = script.replace(">/etc/", "> /etc/").replace(" /etc/", f" {etc}/")
        script = script.replace("hub.example.org:/etc/", f"{self.etc}/")
        for old, new in replacements.items():
            script = script.replace(old, new)
        assert not re.search(r"(?<![\w/])/(etc|opt|usr|var)/", script.replace(str(self.folder), "x")), (
            "it would leave the folder"
        )
        program("openssl")
        subprocess.run(
            ["bash", "-e", "-c", script], cwd=ROOT, env=os.environ, check=True, capture_output=True
        )

    def _settings(self, section, etc, port, name="gatehouse"):
        (text,) = _blocks(section, "toml")
        text = text.replace("hub.example.org:4222", f"{self.host}:{port}").replace("gatehouse", name)
        return tomllib.loads(re.sub(r'_file = "', f'_file = "{etc}/visaged/', text))
