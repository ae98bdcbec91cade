import subprocess

import pytest

from tests.events.receivers import Receiver
from tests.servers import program
from visaged.publishing import feed


@pytest.fixture(autouse=True)
def brisk_sinks(monkeypatch):
    for pause in ("FIRST_RETRY_SECONDS", "LAST_RETRY_SECONDS", "REFRESH_SECONDS", "HELD_SECONDS"):
        monkeypatch.setattr(feed, pause, 0.05)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The files of a self-signed certificate for 127.0.0.1, and of its key."""
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -out cert.pem -keyout key.pem"
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [program("openssl"), *request.split(), *subject], cwd=folder, check=True, capture_output=True
    )
    return folder / "cert.pem", folder / "key.pem"
