"""An MJPEG camera."""

import base64
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle

import av
import cv2

from visaged.evaluation.sample import FPS


@contextmanager
def mjpeg_camera(clip, login):
    """Gives its port. It wants Basic authentication."""
    with av.open(clip) as video:
        frames = [
            cv2.imencode(".jpg", frame.to_ndarray(format="bgr24"))[1].tobytes() for frame in video.decode()
        ]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            admitted = self.headers["Authorization"] == f"Basic {base64.b64encode(login.encode()).decode()}"
            self.send_response(200 if admitted else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                for jpeg in cycle(frames) if admitted else ():
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    self.wfile.write(head.encode() + jpeg + b"\r\n")
                    time.sleep(1 / FPS)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()
