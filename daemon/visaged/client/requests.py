"""Finds a running daemon and sends it requests."""

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import msgpack
import zmq

from visaged.client.curve import key_pair, public_key
from visaged.client.wire import ENDPOINTS_FILE, Message, refuse_oversized
from visaged.errors import InputError, SettingsError, VisagedError

if TYPE_CHECKING:
    from visaged.gallery.photos import Photo
    from visaged.settings.root import Settings

_BUSY_PAUSE_SECONDS = 0.1


class NoAnswerError(VisagedError):
    """The daemon is not running, is too busy, or does not admit this client."""


class Keys(NamedTuple):
    """The files, from `visaged keygen`, that a client needs for a tcp:// endpoint with CURVE."""

    server: str | Path  # the daemon's .key
    client: str | Path  # this client's .key_secret


class Endpoints(NamedTuple):
    events: str
    requests: str


def local_settings() -> "Settings":
    """The settings that a command would use."""
    from visaged.settings.loading import load_settings

    config, data_dir = (os.environ.get(name) for name in ("VISAGED_CONFIG", "VISAGED_DATA_DIR"))
    return load_settings(Path(config) if config else None, data_dir=Path(data_dir) if data_dir else None)


def local_endpoints(settings: "Settings") -> Endpoints:
    """Where this machine's daemon listens, or will once it has started."""
    events, folder = settings.events, settings.runtime_dir
    return _read_endpoints(folder) or Endpoints(
        _connectable(events.events_endpoint(folder)), _connectable(events.requests_endpoint(folder))
    )


def requests_beside(events: str, settings: "Settings | None") -> str | None:
    """The request endpoint of the daemon that publishes on `events`, if it is one of this machine's."""
    if events.startswith("ipc://"):
        path = Path(events.removeprefix("ipc://")).absolute()
        events = f"ipc://{path}"
        if (bound := _read_endpoints(path.parent)) and bound.events == events:
            return bound.requests
    local = settings and local_endpoints(settings)
    return local.requests if local and local.events == _connectable(events) else None


def _read_endpoints(folder: Path) -> Endpoints | None:
    try:
        bound = json.loads((folder / ENDPOINTS_FILE).read_bytes())
        return Endpoints(_connectable(bound["events"]), _connectable(bound["requests"]))
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None


def _connectable(endpoint: str) -> str:
    """A daemon that listens on every address is reached on loopback."""
    return re.sub(r"^tcp://(\*|0\.0\.0\.0|\[::\]|localhost):", "tcp://127.0.0.1:", endpoint)


def connected(kind: int, endpoint: str, keys: Keys | None) -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
    socket.linger = 0
    socket.ipv6 = "[" in endpoint
    # A daemon whose machine lost power closes no connection, and a subscriber never writes to find out.
    socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 10, 5
    try:
        if keys and endpoint.startswith("tcp://"):
            socket.curve_serverkey = public_key(Path(keys.server).expanduser())
            socket.curve_publickey, socket.curve_secretkey = key_pair(Path(keys.client).expanduser())
        socket.connect(endpoint)
    except zmq.ZMQError:
        socket.close()
        raise SettingsError(f"{endpoint!r} is no endpoint: write ipc:///PATH or tcp://HOST:PORT") from None
    return socket


class Client:
    """A connection to the request socket, for one thread."""

    def __init__(self, endpoint: str, keys: Keys | None = None) -> None:
        self.endpoint, self._keys = endpoint, keys
        self._socket = connected(zmq.REQ, endpoint, keys)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()

    def ask(self, op: str, timeout: float, **fields: object) -> Message:
        given = {key: value for key, value in fields.items() if value is not None}
        request = msgpack.packb({"op": op} | given)
        refuse_oversized(len(request))
        deadline = time.monotonic() + timeout
        reply = self._exchange(request, deadline)
        while reply.get("code") == "busy":
            if time.monotonic() + _BUSY_PAUSE_SECONDS >= deadline:
                raise NoAnswerError(reply["error"])
            time.sleep(_BUSY_PAUSE_SECONDS)
            with suppress(NoAnswerError):  # time is up, and the last reply says why
                reply = self._exchange(request, deadline)
        if "error" in reply:
            raise (InputError if reply["code"] == "invalid" else VisagedError)(reply["error"])
        return reply

    def _exchange(self, request: bytes, deadline: float) -> Message:
        self._socket.sndtimeo = self._socket.rcvtimeo = max(0, round(1000 * (deadline - time.monotonic())))
        try:
            self._socket.send(request)
            reply: Message = msgpack.unpackb(self._socket.recv())
        except zmq.Again:
            # A fresh socket drops the request if it is still queued, and its reply if that comes late.
            self._socket.close()
            self._socket = connected(zmq.REQ, self.endpoint, self._keys)
            raise NoAnswerError(
                f"no answer from {self.endpoint}: is `visaged run` running, and may this client connect?"
            ) from None
        return reply


def check(
    image: "Photo | None" = None,
    *,
    camera: str | None = None,
    person: str | None = None,
    method: str | None = None,
    requests: str | None = None,
    keys: Keys | None = None,
    timeout: float = 30,
) -> list[Message]:
    """Asks the daemon who is in a picture (a BGR array, a file or its bytes) or in a camera's current frame.

    Returns a map for each face, as `visaged check --json` prints them. `person` verifies that one claim.
    """
    content = None if image is None else _content_of(image)
    with Client(requests or local_endpoints(local_settings()).requests, keys) as client:
        reply = client.ask("check", timeout, image=content, camera=camera, person=person, method=method)
    faces: list[Message] = reply["faces"]
    return faces


def _content_of(image: "Photo") -> bytes:
    if not isinstance(image, bytes | str | Path):
        from visaged.gallery.photos import as_file  # sending a file should not wait for OpenCV

        image = as_file(image)
    if isinstance(image, bytes):
        return image
    try:
        refuse_oversized(Path(image).stat().st_size)
        return Path(image).read_bytes()
    except OSError as error:
        raise InputError(f"{image}: {error.strerror}") from None
