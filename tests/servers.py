"""Real servers on loopback, and a relay that breaks a camera's connection in the ways that cameras do."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from itertools import count, cycle

import av
import pytest

from visaged.demo.sample import FPS

PATIENCE = 60  # seconds; generous, for a loaded machine


def free_port():
    """Below the range that outgoing connections draw on, so it stays free while its server is down."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 10_000 + secrets.randbelow(22_000)))
            return probe.getsockname()[1]


def wait_for(condition, what="a condition", patience=PATIENCE):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(name):
    """The path of a program that the test needs. Without it, the test is skipped."""
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(
        f"{name} is not installed"
    )


@contextmanager
def serving(command, port, log):
    """Runs a server from when it listens until the block ends."""
    with (
        log.open("a") as output,
        subprocess.Popen(command, stdout=output, stderr=output, cwd=log.parent) as server,
    ):
        try:
            wait_for(lambda: server.poll() is not None or is_listening(port), f"{command[0]} to listen")
            assert server.poll() is None, log.read_text()
            yield server
        finally:
            server.kill()


def certificate(folder, name, host="elsewhere.invalid", issuer=None):
    """Makes a certificate and its key, self-signed unless `issuer` is another such pair."""
    files = folder / f"{name}.crt", folder / f"{name}.key"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", files[1]]
    names = [
        "-subj",
        f"/CN={name}",
        "-addext",
        f"subjectAltName={'IP' if host[0].isdigit() else 'DNS'}:{host}",
    ]
    signer = ["-CA", issuer[0], "-CAkey", issuer[1]] if issuer else []
    command = [program("openssl"), "req", "-x509", *key, *names, *signer, "-days", "30", "-out", files[0]]
    subprocess.run(command, check=True, capture_output=True)
    return files


class Mediamtx:
    """An RTSP server that loops each clip at its name. A clip of None is a path to publish to."""

    def __init__(self, folder, clips, logins=None, udp=False, port=None, **settings):
        self.port = port or free_port()
        self._folder = folder
        users = [{"user": user, "pass": password} for user, password in (logins or {"any": ""}).items()]
        looped = lambda clip: {"alwaysAvailable": True, "alwaysAvailableFile": str(clip)} if clip else {}  # noqa: E731
        rtp, srtp = free_port() // 2 * 2, free_port() // 2 * 2
        self._settings = {
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp", "udp"] if udp else ["tcp"],
            "rtpAddress": f"127.0.0.1:{rtp}",
            "rtcpAddress": f"127.0.0.1:{rtp + 1}",
            "srtpAddress": f"127.0.0.1:{srtp}",
            "srtcpAddress": f"127.0.0.1:{srtp + 1}",
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "authInternalUsers": [
                user | {"permissions": [{"action": "read"}, {"action": "publish"}]} for user in users
            ],
            "paths": {name: looped(clip) for name, clip in clips.items()},
            **settings,
        }

    def url(self, path, login="", port=None):
        return f"rtsp://{login and login + '@'}127.0.0.1:{port or self.port}/{path}"

    def __enter__(self):
        settings = self._folder / f"mediamtx-{self.port}.yml"
        settings.write_text(json.dumps(self._settings))
        self._serving = serving([program("mediamtx"), settings], self.port, settings.with_suffix(".log"))
        self.process = self._serving.__enter__()
        return self

    def __exit__(self, *failure):
        self._serving.__exit__(*failure)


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


class Relay:
    """Stands between a client and a TCP server, so that one camera can fail while the others go on."""

    def __init__(self, target, framed=True):
        """`framed` says that the protocol is RTSP."""
        self._framed = framed
        self.target = target
        self.port = free_port()
        self.connections = 0
        self.passed = 0  # bytes, both ways
        self.rewrite = None  # changes each RTP packet of an RTSP session: bytearray -> None
        self._flowing = threading.Event()
        self._sockets = []

    def __enter__(self):
        return self.restore()

    def __exit__(self, *failure):
        self.die()

    def restore(self):
        self._flowing.set()
        if not self._sockets:
            listener = socket.create_server(("127.0.0.1", self.port))
            self._sockets.append(listener)
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        return self

    def freeze(self):
        """Connections stay open, and nothing passes."""
        self._flowing.clear()

    def die(self):
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            _hang_up(each)
        self._flowing.set()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                self.connections += 1
                try:
                    server = socket.create_connection(("127.0.0.1", self.target))
                except ConnectionRefusedError:
                    client.close()
                    continue
                self._sockets += client, server
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        pending = bytearray()
        with suppress(OSError):
            while received := source.recv(1 << 16):
                self._flowing.wait()
                self.passed += len(received)
                pending += received if self._framed else b""
                sink.sendall(self._whole_messages(pending) if self._framed else received)
        _hang_up(source)
        _hang_up(sink)

    def _whole_messages(self, pending):
        """Takes them out of `pending`. RTSP frames its packets as $, a channel and a length."""
        passed = bytearray()
        while pending:
            if pending[0] != ord("$"):
                size = pending.find(b"$") if b"$" in pending else len(pending)
            elif len(pending) < (size := 4 + int.from_bytes(pending[2:4])):
                break
            elif pending[1] == 0 and (rewrite := self.rewrite):
                rewrite(packet := pending[4:size])
                pending[4:size] = packet
            passed += pending[:size]
            del pending[:size]
        return passed


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()


def jump_timestamp(ticks):
    """For `Relay.rewrite`."""

    def rewrite(packet):
        packet[4:8] = ((int.from_bytes(packet[4:8]) + ticks) % 2**32).to_bytes(4)

    return rewrite


def scramble(generator, share):
    """For `Relay.rewrite`: ruins the latter half of a share of the packets."""

    def rewrite(packet):
        if len(packet) > 64 and generator.random() < share:
            half = len(packet) // 2
            packet[-half:] = generator.randbytes(half)

    return rewrite
