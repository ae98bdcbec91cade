"""The HTTP listeners, each a uvicorn server on a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.types import ASGIApp

from visaged.errors import SettingsError
from visaged.settings.http import listening_socket
from visaged.storage import storage_errors
from visaged.supervisor.supervisor import Supervisor
from visaged.web.access import ADDRESS_FILE, sign_in_link
from visaged.web.app import console_app, monitoring_routes
from visaged.web.backend import Backend

_STOP_SECONDS = 0.5


@contextmanager
def serving(supervisor: Supervisor) -> Iterator[str]:
    """Serves until the block ends, and gives the link that signs in to the console."""
    settings, http, backend = supervisor.settings, supervisor.settings.http, Backend(supervisor)
    secret = backend.token.read()  # creates it, or fails before any port is open
    with ExitStack() as stack:
        stack.enter_context(backend.recorder.running())
        port = stack.enter_context(
            listening(console_app(backend), http.listen, http.cert_file, http.key_file)
        )
        if http.metrics:
            stack.enter_context(listening(Starlette(routes=monitoring_routes(backend)), http.metrics))
        address, address_file = http.address(port), settings.runtime_dir / ADDRESS_FILE
        backend.links.address = address
        with storage_errors(address_file):
            address_file.write_text(address)
        stack.callback(address_file.unlink, missing_ok=True)
        yield sign_in_link(address, secret)


class _Server(uvicorn.Server):
    """Sleeps until it is told to stop, where uvicorn's own loop polls ten times a second."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stop = threading.Event()

    async def main_loop(self) -> None:
        await asyncio.to_thread(self.stop.wait)
        for connection in list(self.server_state.connections):
            connection.transport.abort()  # an event stream would never end by itself


@contextmanager
def listening(
    app: ASGIApp, address: str, cert_file: Path | None = None, key_file: Path | None = None
) -> Iterator[int]:
    """Serves `app` until the block ends, and gives the port."""
    config = uvicorn.Config(
        app,
        ssl_certfile=cert_file,
        ssl_keyfile=key_file,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        date_header=False,
        server_header=False,
    )
    try:
        config.load()
    except OSError as error:
        files = " and ".join(str(file) for file in (cert_file, key_file) if file)
        raise SettingsError(
            f"cannot read a PEM certificate and its key from {files}: {error.strerror}"
        ) from None
    server = _Server(config)
    with listening_socket(address) as listener:
        # asyncio sets this only on sockets of its own making. Without it, an answer waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listener.getsockname()[1]
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        thread.start()
        try:
            yield port
        finally:
            server.stop.set()
            thread.join(_STOP_SECONDS)
