"""Model downloads, from servers and proxies on loopback."""

import hashlib
import os
import shutil
import socket
import ssl
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from socketserver import StreamRequestHandler

import pytest

from tests.events.conftest import certificate  # noqa: F401
from tests.events.support import Clocks
from tests.servers import free_port
from visaged.engine import load_engine
from visaged.errors import ModelError
from visaged.plugins import ModelContext
from visaged.settings.root import Settings
from visaged_plugins.bodies import yolox
from visaged_plugins.liveness import minifasnet
from visaged_plugins.networks import download
from visaged_plugins.networks.files import MINIFASNET, YOLOX, YUNET, ModelFile

CONTENT = b"weights" * 1000


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def pauses(monkeypatch):
    monkeypatch.setattr(download, "sleep", (pauses := []).append)
    return pauses


@pytest.fixture
def context(tmp_path):
    return ModelContext(None, tmp_path, "CPUExecutionProvider")


@contextmanager
def listening(handler, tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def hub(*first_replies, content=CONTENT, tls=None):
    """Gives each of the replies, a status and headers, and from then on the content."""
    replies = list(first_replies)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.seen.append(self.path)
            status, headers = replies.pop(0) if replies else (200, {})
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content if status == 200 else b"")

    return listening(Handler, tls)


def model_at(port, scheme="http", optional=False):
    url = f"{scheme}://127.0.0.1:{port}/releases/download/v1/model.onnx"
    return ModelFile(url, hashlib.sha256(CONTENT).hexdigest(), len(CONTENT), optional)


def test_a_model_is_downloaded_once_with_progress(tmp_path):
    steps = []
    context = ModelContext(None, tmp_path, "CPUExecutionProvider", lambda *step: steps.append(step))
    with hub((302, {"Location": "/storage/1234"})) as server:
        model = model_at(server.server_port)
        assert model.read(context) == model.read(context) == CONTENT
    assert server.seen == ["/releases/download/v1/model.onnx", "/storage/1234"]
    assert steps[-1] == ("Downloading model.onnx", 7000, 7000)


def test_a_mirror_stands_in_for_hugging_face(context, models, monkeypatch):
    published = (models / YUNET.name).read_bytes()
    with hub(content=published) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        assert YUNET.read(context) == published
    assert server.seen == [YUNET.url.removeprefix("https://huggingface.co")]


def test_a_busy_server_is_asked_again(context, pauses):
    with hub((429, {"Retry-After": "7"}), (429, {}), (503, {})) as server:
        assert model_at(server.server_port).read(context) == CONTENT
    assert pauses == [7, 2, 4]


@pytest.mark.parametrize(
    ("replies", "cause", "waited"),
    [
        ([(404, {})], "HTTP 404", []),
        ([(429, {})] * 5, "HTTP 429", [1, 2, 4, 8]),
        ([(429, {"Retry-After": "86400"})], "HTTP 429", []),
        ([], "SHA-256", []),
    ],
)
def test_a_bad_download_is_explained_and_not_kept(context, pauses, replies, cause, waited):
    with (
        hub(*replies, content=b"x") as server,
        pytest.raises(ModelError, match=f"{cause}.*--models.*--engine classic"),
    ):
        model_at(server.server_port).read(context)
    assert pauses == waited
    assert not list(context.cache.rglob("*.onnx"))


def test_an_optional_model_is_asked_for_once_and_again_only_later(context, pauses, monkeypatch):
    with hub((503, {})) as server:
        model = model_at(server.server_port, optional=True)
        for _ in range(2):
            with pytest.raises(ModelError, match=f"HTTP 503.*v1/model.onnx in {context.cache}/models"):
                model.read(context)
        assert (len(server.seen), pauses) == (1, [])
        Clocks(monkeypatch).wait(601)
        assert model.read(context) == CONTENT
    assert [file.name for file in (context.cache / "models").iterdir()] == ["model.onnx"]


def test_an_optional_model_does_not_wait_for_a_silent_or_slow_server(context, monkeypatch):
    monkeypatch.setattr(download, "monotonic", count(step=60).__next__)
    with hub() as slow, pytest.raises(ModelError, match="too slow"):
        model_at(slow.server_port, optional=True).read(replace(context, cache=context.cache / "slow"))
    monkeypatch.setattr(download, "_BRIEF_TIMEOUT", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ModelError, match="timed out"):
        model_at(silent.getsockname()[1], optional=True).read(context)


def test_the_engine_goes_on_without_the_models_that_it_cannot_download(tmp_path, models, monkeypatch):
    shutil.copytree(models, tmp_path / "models")
    with hub((503, {})) as server:
        for module, name, file in ((yolox, "YOLOX", YOLOX), (minifasnet, "MINIFASNET", MINIFASNET)):
            url = f"http://127.0.0.1:{server.server_port}/{file.name}"
            monkeypatch.setattr(module, name, replace(file, url=url))
        engine = load_engine(Settings(cache_dir=tmp_path))
    assert server.seen == ["/yolox_nano.onnx", "/MiniFASNetV2.onnx"]
    assert (engine.bodies, engine.liveness) == (None, None)
    assert "HTTP 503" in engine.missing["bodies"] and "SHA-256" in engine.missing["liveness"]


def test_the_systems_authorities_are_trusted(context, certificate, monkeypatch):  # noqa: F811
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate)
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with hub(tls=tls) as server:
        model = model_at(server.server_port, "https")
        with pytest.raises(ModelError, match="certificate verify failed"):
            model.read(context)
        # Stands in for adding the certificate to the system's store.
        monkeypatch.setattr(
            ssl.SSLContext,
            "set_default_verify_paths",
            lambda self: self.load_verify_locations(certificate[0]),
        )
        assert model.read(context) == CONTENT


class Socks5(StreamRequestHandler):
    """Passes on one HTTP request to a port on loopback (RFC 1928)."""

    def handle(self):
        self.rfile.read(3)
        self.wfile.write(b"\x05\x00")
        self.server.seen.append(port := int.from_bytes(self.rfile.read(10)[-2:]))
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        with socket.create_connection(("127.0.0.1", port)) as target, target.makefile("rb") as reply:
            target.sendall(b"".join(iter(self.rfile.readline, b"\r\n")) + b"\r\n")
            self.wfile.write(reply.read())


class NotSocks(StreamRequestHandler):
    def handle(self):
        self.rfile.read(3)
        self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")


def test_a_socks_proxy_is_used(context, monkeypatch):
    with hub() as server, listening(Socks5) as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_port}")
        assert model_at(server.server_port).read(context) == CONTENT
    assert proxy.seen == [server.server_port]


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("socks5://me:s3cret@127.0.0.1:{wrong}", "the SOCKS proxy"),
        ("socks5h://me:s3cret@127.0.0.1:{closed}", "refused"),
        ("socks4://me:s3cret@127.0.0.1:{closed}", "ALL_PROXY.*socks5://"),
        ("socks://me:s3cret@127.0.0.1:{closed}", "ALL_PROXY.*socks5://"),
        ("socks5://127.0.0.1:s3cret", "ALL_PROXY.*socks5://"),
    ],
)
def test_an_unusable_proxy_is_explained_and_not_bypassed(context, monkeypatch, address, cause):
    with hub() as server, listening(NotSocks) as wrong:
        monkeypatch.setenv("ALL_PROXY", address.format(wrong=wrong.server_port, closed=free_port()))
        with pytest.raises(ModelError, match=cause) as error:
            model_at(server.server_port).read(context)
    assert server.seen == []
    assert "s3cret" not in str(error.value)
