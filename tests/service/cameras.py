"""Cameras that mediamtx cannot play by itself."""

import base64
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, cycle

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


@contextmanager
def publishing(clip, url):
    """Loops a clip to an RTSP server, whose readers go on with it in place of what they had."""
    stop = threading.Event()

    def publish():
        with av.open(clip) as video, av.open(url, "w", "rtsp", {"rtsp_transport": "tcp"}) as output:
            stream = output.add_stream_from_template(video.streams.video[0])
            packets = [(bytes(each), each.time_base, each.duration) for each in video.demux() if each.size]
            for index, (data, time_base, duration) in zip(count(), cycle(packets)):
                packet = av.Packet(data)
                packet.stream, packet.time_base = stream, time_base
                packet.pts = packet.dts = index * duration
                output.mux(packet)
                if stop.wait(1 / FPS):
                    return

    publisher = threading.Thread(target=publish, daemon=True)
    publisher.start()
    try:
        yield
    finally:
        stop.set()
        publisher.join()
