"""Which certificates a camera is trusted with, and that no other is sent anything."""

import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import cv2
import numpy as np
import pytest

from tests.capture.cameras import basic, first_pictures, web_camera
from tests.servers import Mediamtx, certificate, free_port, is_listening, program, wait_for
from visaged.configuration import configure, reconfigure
from visaged.errors import SourceError

JPEG = cv2.imencode(".jpg", np.zeros((216, 384, 3), np.uint8))[1].tobytes()


def snapshot(request):
    if request.headers["Authorization"] == basic("viewer:s3cret"):
        request.reply(200, {}, [JPEG])
    else:
        request.reply(401, {"WWW-Authenticate": "Basic"})


@pytest.fixture
def port():
    return free_port()


@pytest.fixture(params=["https", "rtsps", "rtmps"])
def camera(request, tmp_path, clips, port):
    """Serves with a given certificate, always at the same address. Gives a function that reads from it."""
    scheme = request.param
    url = f"{scheme}://viewer:s3cret@127.0.0.1:{port}/door"
    if scheme == "rtmps":
        url = f"rtmps://127.0.0.1:{port}/door?user=viewer&pass=s3cret"

    def server(files):
        if scheme == "https":
            return web_camera(snapshot, files, port)
        name = scheme[:-1]
        settings = {
            name: True,
            "rtmpAddress": f"127.0.0.1:{free_port()}",
            f"{name}Encryption": "optional",
            f"{scheme}Address": f"127.0.0.1:{port}",
            f"{name}ServerCert": str(files[0]),
            f"{name}ServerKey": str(files[1]),
        }
        return Mediamtx(tmp_path, {"door": clips("passing")}, {"viewer": "s3cret"}, **settings)

    @contextmanager
    def serving(files):
        with server(files):
            wait_for(lambda: is_listening(port))
            yield lambda **settings: first_pictures(tmp_path / "data", url, 1, **settings)[0].luma.shape

    return serving


def test_the_first_certificate_is_trusted_and_another_only_once_accepted(tmp_path, camera, port):
    first, second = certificate(tmp_path, "first"), certificate(tmp_path, "second")
    pin = tmp_path / "data" / "certificates" / f"127.0.0.1_{port}.pem"
    with camera(first) as read:
        assert read() == read() == (216, 384)
    assert [file.read_text() for file in pin.parent.iterdir()] == [first[0].read_text()]
    command = [program("openssl"), "x509", "-noout", "-fingerprint", "-sha256", "-in", second[0]]
    fingerprint = subprocess.check_output(command, text=True).strip().partition("=")[2]
    with camera(second) as read:
        with pytest.raises(SourceError, match=f"certificate has changed.*{fingerprint}.*deleting {pin}$"):
            read()
        pin.unlink()
        assert read() == (216, 384)
    assert pin.read_text() == second[0].read_text()


def test_ca_file_takes_the_place_of_first_use(tmp_path, camera):
    authority, other = certificate(tmp_path, "authority"), certificate(tmp_path, "other")
    with camera(certificate(tmp_path, "issued", "127.0.0.1", authority)) as read:
        assert read(ca_file=authority[0]) == (216, 384)
        with pytest.raises(SourceError, match="fails the check by ca_file"):
            read(ca_file=other[0])
        with pytest.raises(SourceError, match=r"ca_file: cannot use .*absent\.crt"):
            read(ca_file=tmp_path / "absent.crt")
    with (
        camera(certificate(tmp_path, "misnamed", issuer=authority)) as read,
        pytest.raises(SourceError, match="mismatch"),
    ):
        read(ca_file=authority[0])
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("scheme", ["https", "rtsps", "rtmps"])
@pytest.mark.parametrize("by_ca_file", [False, True])
def test_a_server_that_is_not_trusted_is_sent_nothing(tmp_path, port, scheme, by_ca_file):
    trusted = certificate(tmp_path, "trusted", "127.0.0.1")[0]
    (tmp_path / "certificates").mkdir()
    (tmp_path / "certificates" / f"127.0.0.1_{port}.pem").write_text(trusted.read_text())
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate(tmp_path, "other", "127.0.0.1"))

    def received():
        with suppress(OSError), tls.wrap_socket(listener.accept()[0], server_side=True) as connection:
            return connection.recv(4096)

    with socket.create_server(("127.0.0.1", port)) as listener, ThreadPoolExecutor() as pool:
        heard = pool.submit(received)
        with pytest.raises(SourceError, match="its certificate"):
            url = f"{scheme}://viewer:s3cret@127.0.0.1:{port}/door?password=s3cret"
            first_pictures(tmp_path, url, **{"ca_file": trusted} if by_ca_file else {})
        assert not heard.result()


def test_a_redirect_cannot_lead_the_password_away_from_the_trusted_server(tmp_path):
    with web_camera(snapshot) as plain:
        location = {"Location": f"http://127.0.0.1:{plain.server_port}/"}
        with (
            web_camera(lambda request: request.reply(302, location), certificate(tmp_path, "own")) as server,
            pytest.raises(SourceError, match="it redirects to http://127"),
        ):
            first_pictures(tmp_path, f"https://viewer:s3cret@127.0.0.1:{server.server_port}/")
    assert plain.requests == []


def test_a_port_without_tls_is_named(tmp_path):
    with web_camera(snapshot) as server, pytest.raises(SourceError, match="check the scheme and the port"):
        first_pictures(tmp_path, f"https://127.0.0.1:{server.server_port}/")


def test_a_reload_does_not_move_the_trusted_certificates(tmp_path):
    running = configure(None, data_dir=tmp_path, cameras=[{"url": "rtsps://camera"}])
    assert reconfigure(running, data_dir=tmp_path / "other").cameras == running.cameras
