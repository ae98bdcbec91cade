"""What sinks deliver to: a web server, a mail server, and mosquitto with its own clients."""

import email.policy
import getpass
import json
import ssl
import threading
from contextlib import contextmanager
from email.header import decode_header, make_header
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.servers import free_port, program, serving, wait_for


class Receiver:
    """Can be entered again, on the same port, after an outage."""

    def __init__(self, certificate=None):
        self._certificate, self._port = certificate, free_port()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self._port}/hook?token=s3cret"
        self.status = lambda event: 204
        self.headers = {"location": "/elsewhere"}  # of each reply
        self.attempts = []  # the headers and the body of each
        self.events = []  # those that it accepted

    def __enter__(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                receiver.attempts.append((self.headers, body))
                content = receiver.parse(self.headers, body)
                if (status := receiver.status(content)) < 300:
                    receiver.events.append(content)
                self.send_response(status)
                for header in receiver.headers.items():
                    self.send_header(*header)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), Handler)
        if self._certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*self._certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def parse(self, _headers, body):
        return json.loads(body)

    def sink(self, **options):
        return {"type": "webhook", "url": self.url, **options}

    def through(self, seq):
        """The events so far, once the one numbered `seq` has come."""
        wait_for(lambda: seq in [each["seq"] for each in self.events], f"event {seq}")
        return self.events


class Ntfy(Receiver):
    """Reads both forms in which ntfy takes a message: JSON, and a file with headers."""

    def __init__(self):
        super().__init__()
        self.url, self.status = f"ntfy://127.0.0.1:{self._port}/s3cret-topic?mode=private", lambda _: 200

    def parse(self, headers, body):
        if headers["content-type"] == "application/json":
            return json.loads(body) | {"picture": None}
        text = {key: str(make_header(decode_header(headers[f"x-{key}"]))) for key in ("title", "message")}
        return text | {"picture": body}

    def sink(self, **options):
        return {"type": "notify", "url": self.url, **options}

    @property
    def titles(self):
        return [each["title"] for each in self.events]


class MailServer:
    def __init__(self):
        self._controller = Controller(
            self, "127.0.0.1", free_port(), server_hostname="test", ready_timeout=60
        )
        self.url = f"mailto://127.0.0.1:{self._controller.port}?from=door@example.org&to=owner@example.org"
        self.mails = []

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    async def handle_DATA(self, _server, _session, envelope):
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


class Mosquitto:
    """Keeps its sessions and retained messages from one run to the next."""

    def __init__(self, folder, *settings):
        self.port, self._folder = free_port(), folder
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {folder}/",
            f"listener {self.port} 127.0.0.1",
            *(settings or ["allow_anonymous true"]),
        ]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    @contextmanager
    def running(self):
        command = [program("mosquitto"), "-c", "mosquitto.conf"]
        with serving(command, self.port, self._folder / "mosquitto.log") as server:
            yield self
            server.terminate()
            server.wait()

    def sink(self, **options):
        return {"type": "mqtt", "host": "127.0.0.1", "port": self.port, **options}

    @contextmanager
    def client(self, topic, session=""):
        """Subscribes, and yields the client, whose `heard` lists its messages."""
        client = Client(CallbackAPIVersion.VERSION2, session, clean_session=not session)
        client.heard, subscribed = [], threading.Event()
        client.on_message = lambda _client, _data, message: client.heard.append(message)
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, qos=1)
        client.loop_start()
        try:
            assert subscribed.wait(30)
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def retained(self):
        with self.client("#") as client:
            client.publish("end", b"", qos=1)  # it is queued behind all that is retained
            wait_for(lambda: any(each.topic == "end" for each in client.heard))
        return {each.topic: each.payload for each in client.heard if each.retain}
