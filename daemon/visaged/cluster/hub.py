"""The supervisor's connection to NATS, on a thread of its own."""

import asyncio
import logging
import re
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol, Self, TypeVar

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.errors import NotFoundError

from visaged.cluster import streams
from visaged.cluster.connection import REQUEST_SECONDS, Connector, cancel, together
from visaged.cluster.lease import Lease, ensure_bucket, holders
from visaged.cluster.member import Session
from visaged.cluster.protocol import (
    BEAT_SECONDS,
    WIRE,
    Hello,
    NoSession,
    Receipt,
    Refusal,
    Status,
    Welcome,
    from_worker,
    sender_of,
    to_worker,
)
from visaged.cluster.scans import ensure_queue
from visaged.errors import SettingsError
from visaged.processes.wire import MessageError, VersionError
from visaged.settings.camera import LOCAL, NAME_PATTERN
from visaged.settings.service import ClusterSettings

log = logging.getLogger(__name__)

Request = TypeVar("Request", Hello, Status)

_LARGEST_MESSAGE = 48_000_000  # bytes; a clip is the largest
_REPORTS_IN_FLIGHT = 500
_ORDERS_IN_FLIGHT = 2  # so that a large gallery does not fill a slow link


class Listener(Protocol):
    """It is called on the hub's thread."""

    def greet(self, session: Session) -> Future[int | Refusal | None]:
        """Gives `Welcome.taken`, or None if it is too early to say."""

    def hear(self, session: Session, status: Status) -> None: ...

    def receive(self, session: Session, packed: bytes) -> None: ...

    @property
    def backlog(self) -> int:
        """The bytes that it has received and not dealt with."""

    def reject(self, name: str, error: MessageError) -> None: ...


class Census(NamedTuple):
    connected: float  # monotonic, as is the next
    asked: float
    holders: set[str]  # of leases


@dataclass
class _Line:
    session: Session
    sender: asyncio.Task[None] | None = None


class Hub:
    """A context manager."""

    def __init__(self, settings: ClusterSettings, identity: str, listener: Listener) -> None:
        self.census: Census | None = None  # None while there is no connection
        self._connector = Connector(settings, LOCAL, "supervisor")
        self._lease, self._listener = Lease(LOCAL, identity), listener
        self._lines: dict[str, _Line] = {}
        self._changing_lines, self._closing = asyncio.Lock(), asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="cluster", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(1)

    def _run(self) -> None:
        async def closing() -> None:
            await self._closing.wait()

        self._loop.run_until_complete(together(self._keep_serving(), closing()))

    async def _keep_serving(self) -> None:
        while True:
            try:
                await self._connector.keep_serving(self._serve, patient=True)
            except Exception:
                log.exception("the connection to NATS failed, and will be made again")
                await asyncio.sleep(REQUEST_SECONDS)

    async def _serve(self, nats: Client) -> None:
        jetstream = nats.jetstream(timeout=REQUEST_SECONDS)
        bucket = await ensure_bucket(jetstream)
        if not await self._lease.renew(bucket):
            raise SettingsError("another supervisor is using it")
        try:
            await self._listen(nats, jetstream)
            log.info("workers can join at %s", self._connector.address)
            self._connector.complaints.clear()
            connected = time.monotonic()
            while await self._lease.renew(bucket):
                asked = time.monotonic()
                self.census = Census(connected, asked, await holders(jetstream))
                async with self._changing_lines:
                    for name in [name for name, line in self._lines.items() if line.session.has_ended]:
                        await self._hang_up(jetstream, name)
                await asyncio.sleep(BEAT_SECONDS)
            raise SettingsError("another supervisor is using it")
        finally:
            self.census, lines, self._lines = None, self._lines.values(), {}
            for line in lines:
                line.session.end()
            await cancel(*(line.sender for line in lines if line.sender))

    async def _listen(self, nats: Client, jetstream: JetStreamContext) -> None:
        """What an earlier connection left in the streams is dropped. The workers send it again."""
        for stream in (streams.REPORTS, streams.ORDERS):
            await streams.ensure(jetstream, stream, emptied=True)
        await ensure_queue(jetstream)
        reports = streams.Assembler(_LARGEST_MESSAGE, self._receive, lambda each: bool(self._session_of(each)))
        await nats.subscribe(inbox := nats.new_inbox(), cb=reports.take)
        await jetstream.add_consumer(streams.REPORTS, streams.pushing(inbox, _REPORTS_IN_FLIGHT, durable_name=LOCAL))

        async def on_hello(request: Msg) -> None:
            if hello := await self._opened(request, Hello):
                await self._greet(jetstream, request, hello)

        await nats.subscribe(from_worker("*", "hello"), cb=on_hello)
        await nats.subscribe(from_worker("*", "status"), cb=self._on_status)

    async def _opened(self, request: Msg, kind: type[Request]) -> Request | None:
        name = sender_of(request.subject)
        try:
            # A reply goes to no one but its sender.
            if name == LOCAL or not re.match(NAME_PATTERN, name) or not request.reply.startswith(to_worker(name, "")):
                raise MessageError("it comes from no worker")
            if not isinstance(message := WIRE.loads(request.data), kind):
                raise MessageError("it is under the wrong subject")
        except MessageError as error:
            self._listener.reject(name, error)
            if isinstance(error, VersionError):
                await request.respond(WIRE.dumps(Refusal(f"it is of another version of visaged: {error}")))
            return None
        return message

    async def _greet(self, jetstream: JetStreamContext, request: Msg, hello: Hello) -> None:
        name, orders = sender_of(request.subject), asyncio.Queue[bytes]()
        session = Session(name, hello, partial(self._loop.call_soon_threadsafe, orders.put_nowait))
        try:
            taken = await asyncio.wrap_future(self._listener.greet(session))
            if not isinstance(taken, int):
                await request.respond(WIRE.dumps(taken or NoSession()))
                return
            async with self._changing_lines:
                await self._hang_up(jetstream, name)
                line = self._lines[name] = _Line(session)
                subject = f"visaged.orders.{name}.{session.id}"
                consumer = streams.pushing(
                    to_worker(name, "orders", session.id), _ORDERS_IN_FLIGHT, durable_name=name, filter_subject=subject
                )
                await jetstream.add_consumer(streams.ORDERS, consumer)
                line.sender = asyncio.create_task(_send_all(jetstream, subject, orders))
                line.sender.add_done_callback(lambda _: session.end())
            await request.respond(WIRE.dumps(Welcome(session.id, taken, time.time())))
        except BaseException:
            session.end()
            raise

    async def _hang_up(self, jetstream: JetStreamContext, name: str) -> None:
        if line := self._lines.pop(name, None):
            line.session.end()
            await cancel(*filter(None, [line.sender]))
        with suppress(NotFoundError):
            await jetstream.delete_consumer(streams.ORDERS, name)
        await jetstream.purge_stream(streams.ORDERS, subject=f"visaged.orders.{name}.*")

    async def _on_status(self, request: Msg) -> None:
        if status := await self._opened(request, Status):
            reply: Receipt | NoSession = NoSession()
            if session := self._session_of(f"{request.subject}.{status.session}"):
                session.heard, session.status = time.monotonic(), status
                self._listener.hear(session, status)
                reply = Receipt(session.confirmed, time.time())
            await request.respond(WIRE.dumps(reply))

    async def _receive(self, packed: bytes, last_part: Msg) -> None:
        if session := self._session_of(last_part.subject):
            self._listener.receive(session, packed)
        while self._listener.backlog > _LARGEST_MESSAGE:  # the rest waits in the stream, and then in the workers
            await asyncio.sleep(0.05)
        await last_part.ack()

    def _session_of(self, subject: str) -> Session | None:
        line = self._lines.get(sender_of(subject))
        is_live = line and not line.session.has_ended and subject.endswith(f".{line.session.id}")
        return line.session if line and is_live else None


async def _send_all(jetstream: JetStreamContext, subject: str, orders: asyncio.Queue[bytes]) -> None:
    while True:
        await streams.publish(jetstream, subject, await orders.get())
