"""What cameras send over HTTP, RTMP and RTSP, and what is said when something else answers."""

import hashlib
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from urllib.request import parse_http_list, parse_keqv_list

import av
import cv2
import numpy as np
import pytest

from tests.capture.cameras import basic, first_pictures, web_camera
from tests.servers import Mediamtx, Relay, free_port
from visaged.capture.pixels import whole
from visaged.demo.sample import film
from visaged.errors import SourceError
from visaged.plugins import LoginRefused
from visaged_plugins.sources.jpegs import JpegSplitter

SHADES = [40, 90, 140, 190, 240]
FRAMES = [np.full((48, 64, 3), shade, np.uint8) for shade in SHADES]
JPEGS = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in FRAMES]
MULTIPART = {"Content-Type": "multipart/x-mixed-replace; boundary=frame"}


def shades(pictures):
    return pytest.approx([whole(picture).mean() for picture in pictures], abs=4)


def address(server, login=""):
    return f"http://{login}127.0.0.1:{server.server_port}/video"


def parts(kind=b"image/jpeg", boundary=b"--frame", jpegs=JPEGS):
    return b"".join(b"%b\r\nContent-Type: %b\r\n\r\n%b\r\n" % (boundary, kind, jpeg) for jpeg in jpegs)


@contextmanager
def answering(answer):
    """Gives the port of a server that says the same to every request."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            for line in self.rfile:
                if line.lower().startswith(b"cseq"):
                    sequence = line
                elif not line.strip():
                    rtsp = b"CSeq\r\n" in answer
                    self.wfile.write(answer.replace(b"CSeq\r\n", sequence) if rtsp else answer)
                    if not rtsp:
                        return

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    "body",
    [
        parts(),
        parts().removeprefix(b"--frame\r\n"),
        parts().partition(b"\r\n\r\n")[2],
        parts(b"image/jpg"),
        parts(b"image/jpeg; charset=UTF-8"),
        parts(boundary=b"frame"),
        parts(b"image/jpeg\r\nContent-Length: 7"),
        parts(jpegs=[jpeg[:-2] for jpeg in JPEGS]),
        b"".join(JPEGS),
    ],
    ids=[
        "sound",
        "no first boundary",
        "no first head",
        "jpg",
        "charset",
        "no dashes",
        "wrong length",
        "no end marker",
        "bare",
    ],
)
def test_motion_jpeg_is_read_however_it_is_framed(tmp_path, body):
    with web_camera(lambda request: request.reply(200, MULTIPART, [body])) as server:
        assert shades(first_pictures(tmp_path, address(server), 4)) == SHADES[:4]


@pytest.mark.parametrize("size", [1, 2, 7, 10_000])
def test_jpegs_with_thumbnails_are_found_wherever_the_reads_end(size):
    thumbnail = b"\xff\xe1" + (2 + len(JPEGS[0])).to_bytes(2) + JPEGS[0]
    jpegs = [jpeg[:2] + thumbnail + jpeg[2:] for jpeg in JPEGS]
    body, splitter = parts(jpegs=jpegs), JpegSplitter()
    assert [*chain(*(splitter.feed(body[at : at + size]) for at in range(0, len(body), size)))] == jpegs


@pytest.mark.parametrize("protocol", ["HTTP/1.0", "HTTP/1.1"])
@pytest.mark.parametrize("kind", ["image/jpeg", "text/html"])
def test_a_single_jpeg_is_asked_for_again(tmp_path, protocol, kind):
    def answer(request):
        request.protocol_version, request.close_connection = (
            protocol,
            len(server.requests) == 3 or protocol == "HTTP/1.0",
        )
        jpeg = JPEGS[(len(server.requests) - 1) % len(JPEGS)]
        request.reply(200, {"Content-Type": kind, "Content-Length": len(jpeg)}, [jpeg])

    with web_camera(answer) as server:
        assert shades(first_pictures(tmp_path, address(server), 5, snapshot_rate=30)) == SHADES


@pytest.mark.parametrize("algorithm", ["MD5", "SHA-256"])
def test_a_digest_login_is_answered(tmp_path, algorithm):
    def hashed(*fields):
        return hashlib.new(algorithm.replace("-", ""), ":".join(fields).encode()).hexdigest()

    def answer(request):
        given = parse_keqv_list(parse_http_list(request.headers.get("Authorization", "")[7:]))
        secret, target = hashed("viewer", "camera", "p@ss: #w"), hashed("GET", request.path)
        if given and given["response"] == hashed(secret, "n", given["nc"], given["cnonce"], "auth", target):
            request.reply(200, {}, JPEGS[:1])
        else:
            challenge = f'Digest realm="camera", nonce="n", qop="auth", algorithm={algorithm}'
            request.reply(401, {"WWW-Authenticate": challenge})

    with web_camera(answer) as server:
        assert shades(first_pictures(tmp_path, address(server, "viewer:p@ss: #w@") + "?a=1", 2)) == [40, 40]
        server.requests.clear()
        with pytest.raises(LoginRefused, match="password was refused"):
            first_pictures(tmp_path, address(server, "viewer:wrong@"))
        assert len(server.requests) == 2


@pytest.mark.parametrize(("host", "sent"), [("127.0.0.1", basic("viewer:s3cret")), ("localhost", None)])
def test_a_redirect_takes_the_login_only_to_the_same_host(tmp_path, host, sent):
    with web_camera(lambda request: request.reply(401, {"WWW-Authenticate": "Basic"})) as target:
        location = {"Location": f"http://{host}:{target.server_port}/moved"}
        with web_camera(lambda request: request.reply(302, location)) as server, pytest.raises(LoginRefused):
            first_pictures(tmp_path, address(server, "viewer:s3cret@"))
    assert target.requests[-1] == ("/moved", sent)


def test_flv_is_read_over_http_with_the_login_in_the_query(tmp_path):
    flv = film(tmp_path / "clip.flv", FRAMES * 20).read_bytes()
    query = "?port=1935&app=bcs&stream=channel0_main.bcs&user=admin&password=s3@cret!"
    with web_camera(lambda request: request.reply(200, {"Content-Type": "video/x-flv"}, [flv])) as server:
        assert shades(first_pictures(tmp_path, address(server) + query, 5)) == SHADES
        with pytest.raises(SourceError, match=r"\d: the camera closed the connection$"):
            first_pictures(tmp_path, address(server), 200)
    assert server.requests[0] == (f"/video{query}", None)


def test_rtmp_is_read(tmp_path, clips):
    port = free_port()
    with Mediamtx(
        tmp_path, {"door": clips("passing")}, {"viewer": "s3cret"}, rtmp=True, rtmpAddress=f"127.0.0.1:{port}"
    ):
        pictures = first_pictures(tmp_path, f"rtmp://127.0.0.1:{port}/door?user=viewer&pass=s3cret")
        assert [picture.luma.shape for picture in pictures] == [(216, 384)] * 3
        with pytest.raises(SourceError, match=r"^rtmp://127.0.0.1:\d+: .*path and the login"):
            first_pictures(tmp_path, f"rtmp://127.0.0.1:{port}/door?user=viewer&pass=wrong")


def test_a_doorbell_is_given_time_to_wake(tmp_path, server):
    """Both wait longer than a camera that has begun to send is allowed to."""

    def late():
        time.sleep(10)
        yield parts()

    with (
        Relay(server.port) as relay,
        web_camera(lambda request: request.reply(200, MULTIPART, late())) as web,
    ):
        awake = threading.Timer(10, relay.restore)
        relay.rewrite = lambda packet: awake.join()
        awake.start()
        urls = [server.url("passing", port=relay.port), address(web)]
        with ThreadPoolExecutor() as pool:
            assert [len(each) for each in pool.map(lambda url: first_pictures(tmp_path, url), urls)] == [3, 3]


@pytest.mark.parametrize(
    ("scheme", "answer", "reason"),
    [
        ("http", b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<p>Sign in", "a web page"),
        ("http", b"HTTP/1.0 200 OK\r\n\r\n\n<!DOCTYPE html>", "a web page"),
        ("http", b'HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n[{"code": 1}]', "a message in JSON"),
        ("http", b"HTTP/1.0 200 OK\r\n\r\n#EXTM3U\n", "an HLS playlist"),
        ("http", b"HTTP/1.0 200 OK\r\nContent-Type: image/png\r\n\r\n\x89PNG....", "image/png, which is not"),
        ("http", b"HTTP/1.0 200 OK\r\n\r\n", "answers with nothing"),
        ("http", b"HTTP/1.0 404 No\r\n\r\n", "not found"),
        ("http", b"HTTP/1.0 503 No\r\n\r\n", "HTTP 503 Service Unavailable"),
        ("http", b"HTTP/1.0 302 Moved\r\nLocation: /\r\n\r\n", "redirects without end"),
        ("http", b"HTTP/1.0 302 Moved\r\nLocation: http://a:b/\r\n\r\n", "redirects to a malformed"),
        ("http", b"RTSP/1.0 400 Bad Request\r\n\r\n", "an RTSP server answers"),
        ("http", b"SSH-2.0-dropbear\r\n", "no web server"),
        ("rtsp", b"HTTP/1.0 400 Bad Request\r\n\r\n", "a web server answers"),
        ("rtsp", b"HTTP/1.0 200 OK\r\n\r\n<html>", "a web server answers"),
        ("rtsp", b"HTTP/1.0 404 Not Found\r\n\r\n", "a web server answers"),
        ("rtsp", b"HTTP/1.0 401 Unauthorized\r\n\r\n", "a web server answers"),
    ],
)
def test_an_error_says_what_answered(tmp_path, scheme, answer, reason):
    with answering(answer) as port, pytest.raises(SourceError, match=reason) as caught:
        first_pictures(tmp_path, f"{scheme}://viewer:s3cret@127.0.0.1:{port}/live?password=s3cret")
    assert str(caught.value).startswith(f"{scheme}://127.0.0.1:{port}: ")
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize("host", ["127.0.0.300", "a..invalid"])
def test_a_malformed_host_is_named(tmp_path, host):
    with pytest.raises(SourceError, match=f"^http://{host}: the address is malformed$"):
        first_pictures(tmp_path, f"http://{host}/video")


def test_a_sha_256_digest_over_rtsp_is_not_taken_for_a_wrong_password(tmp_path):
    challenge = b'WWW-Authenticate: Digest realm="camera", nonce="n", algorithm="SHA-256"'
    reason = "SHA-256 digest, which PyAV 18 cannot do" if av.__version__.startswith("18.") else "was refused"
    with (
        answering(b"RTSP/1.0 401 Unauthorized\r\nCSeq\r\n%b\r\n\r\n" % challenge) as port,
        pytest.raises(SourceError, match=reason),
    ):
        first_pictures(tmp_path, f"rtsp://viewer:s3cret@127.0.0.1:{port}/live")
