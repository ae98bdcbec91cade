"""Replays Dockerfile, .dockerignore and compose.yaml with no engine. docs/docker.md gives the limits."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.conftest import CACHE
from tests.events.test_docs import blocks
from tests.servers import PATIENCE, program, wait_for
from visaged.configuration import configure

ROOT = Path(__file__).parent.parent
GET = """
import http.client, sys, urllib.parse
link = urllib.parse.urlsplit(sys.argv[1])
console = http.client.HTTPConnection(link.netloc)
console.request("GET", "/api/people", headers={"Authorization": "Bearer " + sys.argv[2]})
print(console.getresponse().status)
"""


def instructions():
    text = re.sub(r"^#.*\n|\\\n", "", (ROOT / "Dockerfile").read_text(), flags=re.MULTILINE)
    return [line.split(maxsplit=1) for line in text.splitlines() if line]


def is_ignored(path):
    """The last rule that matches the path, or a folder above it, decides."""
    rules = re.findall(r"^(!?)(\*\*/)?([^#\n/]+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    verdicts = [
        not exception
        for exception, anywhere, pattern in rules
        if any(fnmatchcase(part, pattern) for part in path.parts[: None if anywhere else 1])
    ]
    return bool(verdicts) and verdicts[-1]


def base_image(folder):
    """A Python that has pip and every dependency, as links to ours, but not visaged."""
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
    installed = [Path(each) for each in sys.path if each.endswith("site-packages")]
    packages = {each.name: each for place in reversed(installed) for each in place.iterdir()}
    for name, package in packages.items():
        if "visaged" not in name and not name.endswith(".pth") and name != "__pycache__":
            (site / name).symlink_to(package)


class Image:
    """Each absolute path in the Dockerfile is moved under `root`."""

    def __init__(self, root):
        self.root, self.workdir, self.config = root, root, {}
        base_image(root / "usr/local")
        self.env = {"PATH": f"{root}/usr/local/bin:/usr/bin:/bin"}
        self.user = dict(instructions())["USER"].split(":")

    def moved(self, text):
        return re.sub(r"(?<![^\s=])/", f"{self.root}/", text)

    def as_user(self, *command):
        """With no capabilities, and with no other user to give a file to."""
        return [
            program("unshare"),
            "--map-user={}".format(*self.user),
            f"--map-group={self.user[1]}",
            *command,
        ]

    def build(self):
        for instruction, argument in instructions():
            match instruction:
                case "WORKDIR":
                    self.workdir = Path(self.moved(argument))
                    self.workdir.mkdir(parents=True, exist_ok=True)
                case "COPY":
                    *sources, target = self.moved(argument).split()
                    for source in sources:
                        self._copy(ROOT / source, self.workdir / target)
                case "RUN":  # our variables say where pip finds its index
                    command = self.as_user("sh", "-c", self.moved(argument))
                    subprocess.run(command, cwd=self.workdir, env=os.environ | self.env, check=True)
                case "ENV":
                    self.env |= dict(pair.split("=", 1) for pair in shlex.split(self.moved(argument)))
                case "ENTRYPOINT" | "CMD" | "HEALTHCHECK":
                    self.config[instruction] = json.loads(argument[argument.index("[") :])
                case "FROM" | "USER" | "VOLUME":
                    self.config[instruction] = argument
                case _:
                    pytest.fail(f"the replay does not know {instruction}")

    def _copy(self, source, target):
        files = [each for each in (source, *source.rglob("*")) if each.is_file()]
        sent = [each for each in files if not is_ignored(each.relative_to(ROOT))]
        assert sent, f"{source.name} is not in the build's context"
        for file in sent:
            copy = target / (file.relative_to(source) if source.is_dir() else file.name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)

    def files(self):
        """But for bytecode, which Python does without where it cannot write."""
        found = (Path(folder, name) for folder, _, names in os.walk(self.root) for name in names)
        return {each for each in found if each.suffix != ".pyc"}


@contextmanager
def own_network():
    """Stands for the host's, where port 9570 is free. Gives the prefix that runs a command in it."""
    hold = f"{program('ip')} link set lo up && echo up && exec cat"
    command = [program("unshare"), "--map-root-user", "--net", "sh", "-c", hold]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not make a network namespace")
        yield [program("nsenter"), f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]


@pytest.fixture(scope="module")
def service():
    """As Compose reads it, which also holds the file to its schema."""
    command = [program("docker-compose"), "--file", ROOT / "compose.yaml", "config", "--format=json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]["visaged"]


def test_the_image_installs_and_serves_its_console_on_the_hosts_loopback(tmp_path_factory, service, models):
    image = Image(tmp_path_factory.mktemp("image"))  # a short path, since it will hold sockets
    log = image.root.with_suffix(".log")
    assert Path(service["build"]["context"]) == ROOT and service["network_mode"] == "host"
    assert not any(map(service.get, ["user", "command", "entrypoint", "healthcheck", "ports", "image"]))
    with own_network() as in_network:
        image.build()
        assert "/" not in image.config["FROM"] and "0" not in image.user
        (volume,), (scratch,) = [each["target"] for each in service["volumes"]], service["tmpfs"]
        assert volume == image.config["VOLUME"]
        volume, scratch = Path(image.moved(volume)), Path(image.moved(scratch))
        scratch.mkdir()
        env = image.env | service["environment"]
        if (graphs := CACHE / "visaged/graphs").is_dir():  # they only save time
            shutil.copytree(graphs, Path(env["XDG_CACHE_HOME"], "visaged/graphs"))
        env |= {"VISAGED_MODELS": str(models), "VISAGED_SYSTEM_CONFIG": image.moved("/etc/visaged/absent")}
        env |= {"TMPDIR": str(scratch), "XDG_RUNTIME_DIR": str(scratch)}
        built = image.files()

        def start(*command, **streams):
            return subprocess.Popen(
                [*in_network, *image.as_user(*command)], cwd=image.workdir, env=env, **streams
            )

        def run(*command):
            with start(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
                return process.communicate(timeout=PATIENCE)[0], process.returncode

        assert run(*image.config["HEALTHCHECK"])[1] == 1
        command = image.config["ENTRYPOINT"] + image.config["CMD"]
        with log.open("w") as output, start(*command, stderr=output) as daemon:
            try:
                wait_for(lambda: daemon.poll() is not None or "ready:" in log.read_text(), "readiness")
                assert daemon.poll() is None, log.read_text()
                wait_for(lambda: run(*image.config["HEALTHCHECK"])[1] == 0, "health")
                console = json.loads(run("visaged", "console", "--json")[0])
                assert console["url"] == "http://127.0.0.1:9570"
                assert run("python", "-c", GET, console["url"], console["token"]) == ("200\n", 0)
                written = image.files() - built
                daemon.terminate()
                assert daemon.wait(PATIENCE) == 0
            finally:
                daemon.kill()
    assert Path(env["VISAGED_DATA_DIR"], "gallery.db") in written
    assert [each for each in written if not {volume, scratch} & set(each.parents)] == []


def test_nothing_private_in_the_checkout_reaches_the_builder():
    private = [
        ".git/config",
        ".venv/pyvenv.cfg",
        "settings/console.key",
        "me.jpg",
        "daemon/__pycache__/a.pyc",
    ]
    assert [path for path in private if not is_ignored(Path(path))] == []


def test_the_settings_shown_for_other_machines_are_accepted(tmp_path):
    (shown,) = blocks("docker.md", "toml")
    (tmp_path / "visaged.toml").write_text(shown)
    http = configure(tmp_path / "visaged.toml").http
    assert http.cert_file and f"HEALTH_ADDRESS: {http.metrics}" in (ROOT / "docs/docker.md").read_text()
