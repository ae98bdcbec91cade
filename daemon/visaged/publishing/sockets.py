"""Binds the daemon's ZeroMQ sockets so that only those who are meant to can connect."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import zmq
from zmq.auth.thread import ThreadAuthenticator

from visaged.client.curve import Allowlist, key_pair
from visaged.errors import SettingsError
from visaged.settings.events import EventSettings
from visaged.settings.http import is_loopback

Socket = zmq.Socket[bytes]

_LINGER_MS = 500


@contextmanager
def guarded_context(settings: EventSettings) -> Iterator[zmq.Context[Socket]]:
    """A context whose CURVE sockets admit the listed clients alone."""
    if bool(settings.server_key) != bool(settings.client_keys):
        raise SettingsError("events.server_key and events.client_keys go together: set both")
    with ExitStack() as stack:
        context: zmq.Context[Socket] = zmq.Context()
        stack.callback(context.term)
        if settings.client_keys:
            authenticator = ThreadAuthenticator(context)
            authenticator.configure_curve_callback(credentials_provider=Allowlist(settings.client_keys))
            authenticator.start()
            stack.callback(authenticator.stop)
        yield context


@contextmanager
def listening(
    context: zmq.Context[Socket], kind: int, endpoint: str, settings: EventSettings, **options: Any
) -> Iterator[Socket]:
    transport, _, address = endpoint.partition("://")
    with context.socket(kind) as listener, ExitStack() as stack:
        # Keepalive frees the queue of a peer that vanished without closing its connection.
        for name, value in {"linger": _LINGER_MS, "tcp_keepalive": 1, **options}.items():
            setattr(listener, name, value)
        try:
            if transport == "tcp":
                _bind_port(listener, address, settings)
            elif transport == "ipc" and address and not address.startswith(("@", "*")):
                path = Path(address).absolute()
                _bind_path(listener, path)
                stack.callback(path.unlink, missing_ok=True)
            else:
                raise SettingsError(f"{endpoint!r} is no endpoint: write ipc:///PATH or tcp://ADDRESS:PORT")
        except zmq.ZMQError as error:
            raise SettingsError(f"cannot listen on {endpoint}: {zmq.strerror(error.errno or 0)}") from None
        except OSError as error:
            raise SettingsError(f"cannot listen on {endpoint}: {error.strerror}") from None
        yield listener


def _bind_port(listener: Socket, address: str, settings: EventSettings) -> None:
    host, _, port = address.rpartition(":")
    if not (host and (port == "*" or (port.isdecimal() and int(port) < 2**16))):
        raise SettingsError(f"tcp://{address} needs a port up to 65535, as in tcp://127.0.0.1:9571")
    host = "127.0.0.1" if host == "localhost" else host
    if settings.server_key:
        listener.curve_publickey, listener.curve_secretkey = key_pair(settings.server_key)
        listener.curve_server = True
    elif not is_loopback(host):
        raise SettingsError(
            f"tcp://{address} reaches beyond this machine, so it needs CURVE: "
            "make keys with `visaged keygen`, and set events.server_key and events.client_keys"
        )
    listener.ipv6 = host.startswith("[")
    listener.bind(f"tcp://{host}:{port}")


def _bind_path(listener: Socket, path: Path) -> None:
    if len(bytes(path)) > zmq.IPC_PATH_MAX_LEN:
        raise SettingsError(f"{path} is too long for a socket: the limit is {zmq.IPC_PATH_MAX_LEN} bytes")
    path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
    # ZeroMQ deletes whatever is at the path, be it a file or another daemon's socket.
    if path.exists():
        if not path.is_socket():
            raise SettingsError(f"cannot listen on ipc://{path}: something that is no socket is there")
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == 0:
                raise SettingsError(f"cannot listen on ipc://{path}: Address already in use")
    listener.bind(f"ipc://{path}")
    path.chmod(0o660)
