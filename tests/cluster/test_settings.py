"""What is refused, and that one machine needs no NATS."""

import subprocess
import sys

import pytest

from visaged.errors import SettingsError
from visaged.settings.cluster import ClusterSettings
from visaged.settings.root import Settings
from visaged.settings.section import validated
from visaged.supervisor.reloading import check_cameras


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"url": "nats://user:s3cret@hub.invalid"}, "needs TLS"),
        ({"url": "tls://hub.invalid"}, "needs a `password_file`"),
        ({"url": "hub.invalid:4222"}, "tls://HOST:PORT"),
        ({"url": "tls://user:s3cret@hub.invalid:99999"}, "tls://HOST:PORT"),
        ({"name": "local"}, "supervisor's own"),
        ({"name": "a.>"}, "name"),
    ],
)
def test_unsafe_or_malformed_settings_are_refused(values, cause):
    with pytest.raises(SettingsError, match=cause) as refusal:
        validated(ClusterSettings, values).login()
    assert "s3cret" not in str(refusal.value)


def test_loopback_needs_neither_and_no_login_is_shown():
    assert ClusterSettings(url="nats://localhost").login() == (None, None)
    settings = ClusterSettings(url="tls://user:s3cret@[2001:db8::1]")
    assert (settings.server, settings.login()) == ("tls://[2001:db8::1]:4222", ("user", "s3cret"))


@pytest.mark.parametrize(
    "values", [{"service": {"workers": 0}}, {"cameras": [{"url": "a.mp4", "worker": "north"}]}]
)
def test_what_needs_joined_workers_is_refused_on_one_machine(values):
    with pytest.raises(SettingsError, match="--cluster"):
        check_cameras(Settings(**values))
    check_cameras(Settings(**values, cluster={"url": "nats://127.0.0.1"}))


def test_without_the_client_one_machine_loads_and_a_worker_says_what_to_install(visaged):
    program = """import sys
sys.modules["nats"] = None
import visaged.supervisor.metrics, visaged.web.server
from visaged.cli.main import main
main()"""
    arguments = ["worker", "--cluster", "nats://127.0.0.1:1", "--name", "north"]
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], env=visaged.env, capture_output=True, text=True
    )
    assert done.returncode == 2 and ".[cluster]" in done.stderr
