"""A connection to NATS, made again whenever it breaks."""

import asyncio
import logging
import ssl
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from nats import errors
from nats.aio.client import Client

from visaged.cluster.protocol import to_worker
from visaged.errors import SettingsError
from visaged.settings.cluster import ClusterSettings

log = logging.getLogger(__name__)

# The client starts TLS in a way that makes asyncio say this whenever the server hangs up.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received()" not in str(record.msg))

REQUEST_SECONDS = 3.0
FAILURES = (errors.Error, OSError)  # a timeout is one of the second
_RETRY_SECONDS = 0.5


class WarningLog:
    """Logs a fault once, however often it repeats."""

    def __init__(self) -> None:
        self._logged: set[str] = set()

    def add(self, text: str) -> None:
        if text not in self._logged and len(self._logged) < 100:
            self._logged.add(text)
            log.warning("%s", text)

    def clear(self) -> None:
        self._logged.clear()


class Connector:
    def __init__(self, settings: ClusterSettings, name: str, user: str) -> None:
        """Raises `SettingsError` for files that cannot be read. `user` is for settings that name none."""
        self.address = settings.server
        self.warnings = WarningLog()
        self._settings, self._name, self._user = settings, name, user
        self._options()  # so that a fault shows at the start

    async def keep_serving(self, serve: Callable[[Client], Coroutine[Any, Any, None]], patient: bool) -> None:
        """Runs `serve` on one connection after another, until it is cancelled.

        Unless `patient`, a refused login or certificate raises, if there has been no connection yet.
        """
        while True:
            nats, closed = Client(), asyncio.Event()
            try:
                await self._connect(nats, closed)
                patient = True
                await together(serve(nats), closed.wait())
                raise errors.ConnectionClosedError
            except (*FAILURES, SettingsError) as error:
                warning = f"NATS at {self.address}: {_explained(error)}"
                if not patient and _is_refusal(error):
                    raise SettingsError(warning) from None
                self.warnings.add(warning)
            finally:
                with suppress(*FAILURES):
                    async with asyncio.timeout(0.5):  # across a partition, it would wait for the peer
                        await nats.close()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _connect(self, nats: Client, closed: asyncio.Event) -> None:
        is_made = False

        async def on_close() -> None:
            closed.set()

        async def on_error(error: Exception) -> None:
            if not is_made:
                raise error  # or the client would try again in silence, for two minutes
            if nats.is_connected and not isinstance(error, errors.StaleConnectionError | OSError):
                self.warnings.add(f"NATS at {self.address}: {_explained(error)}")

        await nats.connect(
            self.address,
            name=f"visaged {self._name}",
            inbox_prefix=to_worker(self._name, "inbox"),
            # The client's own reconnection would send what it had buffered into a session that has ended.
            allow_reconnect=False,
            ping_interval=2,
            max_outstanding_pings=2,
            closed_cb=on_close,
            error_cb=on_error,
            **self._options(),
        )
        is_made = True

    def _options(self) -> dict[str, Any]:
        settings, options = self._settings, dict[str, Any]()
        user, password = settings.login()
        if password is not None:
            options |= {"user": user or self._user, "password": password}
        if self.address.startswith("tls:") or settings.ca_file:
            try:
                options["tls"] = ssl.create_default_context(cafile=settings.ca_file)
            except OSError as error:
                raise SettingsError(
                    f"cluster.ca_file: cannot use {settings.ca_file}: {error.strerror}"
                ) from None
        return options


async def together(*works: Coroutine[Any, Any, object]) -> None:
    """Runs them until the first ends, and raises what that one did."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel(*tasks)
    for task in tasks:
        if task in done and not task.cancelled():
            task.result()


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Again and again, since `asyncio.wait_for`, which the client uses, can swallow a cancellation."""
    while pending := [task for task in tasks if task.cancel()]:
        await asyncio.wait(pending, timeout=0.1)
    for task in tasks:
        if not task.cancelled():
            task.exception()  # or asyncio would log it


def _is_refusal(error: Exception) -> bool:
    refusals = ssl.SSLCertVerificationError | errors.SecureConnWantedError | SettingsError
    return isinstance(error, refusals) or "authorization violation" in str(error).lower()


def _explained(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate fails the check by cluster.ca_file: {error.verify_message}"
    if isinstance(error, errors.SecureConnWantedError):
        return "it does not offer TLS, so nothing was sent to it"
    if "authorization violation" in str(error).lower():
        return "it refuses the user or the password"
    if isinstance(error, errors.ConnectionClosedError):
        return "the connection broke"
    if isinstance(error, ConnectionRefusedError):
        return "connection refused"
    return "no answer" if isinstance(error, TimeoutError) else str(error).removeprefix("nats: ")
