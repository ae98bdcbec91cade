"""Cameras that speak HTTP."""

import base64
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle, islice

import av
import cv2

from visaged.capture.decoder import all_pictures
from visaged.capture.stream import open_stream
from visaged.configuration import configure
from visaged.demo.sample import FPS


@contextmanager
def web_camera(answer, certificate=None, port=0):
    """Calls `answer` with each request. Gives the server, which lists the `requests` that it has had."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers["Authorization"]))
            with suppress(OSError):
                answer(self)

        def reply(self, status, headers, chunks=()):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.requests = []
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(*certificate)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


@contextmanager
def mjpeg_camera(clip, login):
    """Gives its port. It wants Basic authentication."""
    with av.open(clip) as video:
        frames = [
            cv2.imencode(".jpg", frame.to_ndarray(format="bgr24"))[1].tobytes() for frame in video.decode()
        ]

    def parts():
        for jpeg in cycle(frames):
            head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            yield head.encode() + jpeg + b"\r\n"
            time.sleep(1 / FPS)

    def answer(request):
        if request.headers["Authorization"] == basic(login):
            request.reply(200, {"Content-Type": "multipart/x-mixed-replace; boundary=frame"}, parts())
        else:
            request.reply(401, {"WWW-Authenticate": 'Basic realm="camera"'})

    with web_camera(answer) as server:
        yield server.server_port


def first_pictures(data_dir, url, count=3, **settings):
    """What a camera with these settings shows first."""
    (camera,) = configure(None, data_dir=data_dir, cameras=[{"url": url, **settings}]).cameras
    with open_stream(camera) as stream:
        return list(islice(all_pictures(stream.packets()), count))
