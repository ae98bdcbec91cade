"""Runs the files whose tests search the network, each in a network namespace that has only loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import CACHE
from tests.servers import program
from tests.setup.simulator import own_network

SIMULATOR = "ipycam==1.3.0"


@pytest.fixture(scope="module")
def simulator_path():
    """It is kept out of the environment, where its opencv-python would overwrite ours."""
    folder = CACHE / SIMULATOR.replace("==", "-")
    if not folder.exists():
        install = ["pip", "install", "--quiet", "--no-deps", "--only-binary=:all:", "--target", folder]
        subprocess.run([sys.executable, "-m", *install, SIMULATOR], check=True)
    return folder


@pytest.mark.parametrize(
    ("file", "programs"),
    [("isolated_onvif.py", ()), ("isolated_first_name.py", ("chromium", "mediamtx"))],
    ids=["onvif", "first name"],
)
def test_in_a_network_of_its_own(file, programs, simulator_path, tmp_path):
    for name in programs:
        program(name)
    ip = program("ip")
    prepare = f'{ip} link set lo up multicast on && {ip} route add 224.0.0.0/4 dev lo && exec "$@"'
    as_root = ["--map-root-user"] if os.geteuid() else []
    isolated = [program("unshare"), *as_root, "--net", "sh", "-c", prepare, "sh"]
    if subprocess.run([*isolated, "true"]).returncode:
        pytest.skip("this user may not make a network namespace")
    options = ["-q", "-x", "--forbid-skips", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(simulator_path)]))
    done = subprocess.run(
        [*isolated, sys.executable, "-m", "pytest", *options, Path(__file__).with_name(file)],
        env=os.environ | {"PYTHONPATH": paths, "OUTER_NETWORK": own_network()},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
