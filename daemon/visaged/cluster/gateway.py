"""The supervisor's connection to NATS, on a thread of its own."""

import asyncio
import logging
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple, Protocol, TypeVar

from nats.aio.client import Client
from nats.aio.msg import Msg

from visaged.cluster import streams
from visaged.cluster.connection import FAILURES, REQUEST_SECONDS, Connector, cancel, together
from visaged.cluster.lease import Lease, ensure_bucket, holders
from visaged.cluster.parts import Assembler, deliver
from visaged.cluster.protocol import (
    STATUS_SECONDS,
    WIRE,
    Hello,
    NoSession,
    Refusal,
    StatusReply,
    Welcome,
    WorkerStatus,
    from_worker,
    sender_of,
    to_worker,
)
from visaged.cluster.session import WorkerSession
from visaged.errors import SettingsError
from visaged.processes.wire import MessageError, VersionError
from visaged.settings.camera import LOCAL, NAME_PATTERN
from visaged.settings.cluster import ClusterSettings

log = logging.getLogger(__name__)

RequestT = TypeVar("RequestT", Hello, WorkerStatus)

_LARGEST_MESSAGE = 48_000_000  # bytes; a clip is the largest


class GatewayListener(Protocol):
    """It is called on the gateway's thread."""

    def greet(self, session: WorkerSession) -> Future[Welcome | Refusal | NoSession]: ...

    def hear(self, session: WorkerSession, status: WorkerStatus) -> None: ...

    def receive(self, session: WorkerSession, packed: bytes) -> None: ...

    def reject(self, name: str, error: MessageError) -> None: ...

    @property
    def backlog(self) -> int:
        """The bytes that it has received and not dealt with."""


class LeaseSnapshot(NamedTuple):
    connected: float  # when this connection was made; monotonic, as is the next
    asked: float
    holders: set[str]


class Gateway:
    def __init__(self, settings: ClusterSettings, identity: str, listener: GatewayListener) -> None:
        """`identity` stays the same across restarts, so that a supervisor need not outwait its own lease."""
        self.is_connected = False
        self.wants_leases = True  # set by its owner
        self.leases: LeaseSnapshot | None = None  # the latest of this connection
        self._connector = Connector(settings, LOCAL, "supervisor")
        self._lease, self._listener = Lease(LOCAL, identity), listener
        self._sessions: dict[str, WorkerSession] = {}  # by the worker's name
        self._senders: set[asyncio.Task[None]] = set()
        self._assembler = Assembler(_LARGEST_MESSAGE, lambda subject: bool(self._session_of(subject)))
        self._delivered = 0  # the latest sequence number in the stream of reports
        self._closing, self._loop = asyncio.Event(), asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="cluster", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._call_soon(self._closing.set)
        self._thread.join(1)

    def _call_soon(self, task: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(task)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(together(self._keep_serving(), self._closing.wait()))

    async def _keep_serving(self) -> None:
        while True:
            try:
                await self._connector.keep_serving(self._serve, patient=True)
            except Exception:
                log.exception("the connection to NATS failed, and will be made again")
                await asyncio.sleep(REQUEST_SECONDS)

    async def _serve(self, nats: Client) -> None:
        jetstream = nats.jetstream(timeout=REQUEST_SECONDS)
        bucket, connected = await ensure_bucket(jetstream), None
        try:
            while await self._lease.renew(bucket):
                connected = connected or await self._listen(nats)
                self.is_connected = True
                if self.wants_leases:
                    self.leases = LeaseSnapshot(connected, time.monotonic(), await holders(jetstream))
                await asyncio.sleep(STATUS_SECONDS)
            raise SettingsError("another supervisor is using it")
        finally:
            self.is_connected, self.leases = False, None
            for session in self._sessions.values():
                session.end()
            await cancel(*self._senders)

    async def _listen(self, nats: Client) -> float:
        jetstream, self._delivered = nats.jetstream(timeout=REQUEST_SECONDS), 0
        await nats.subscribe(inbox := nats.new_inbox(), cb=self._on_part)
        await streams.renew_reports(jetstream, inbox)
        await streams.ensure_scans(jetstream)

        async def on_hello(request: Msg) -> None:
            if hello := await self._opened(request, Hello):
                await request.respond(WIRE.dumps(await self._greet(nats, sender_of(request.subject), hello)))

        await nats.subscribe(from_worker("*", "hello"), cb=on_hello)
        await nats.subscribe(from_worker("*", "status"), cb=self._on_status)
        log.info("workers can join at %s", self._connector.address)
        self._connector.warnings.clear()
        return time.monotonic()

    async def _opened(self, request: Msg, kind: type[RequestT]) -> RequestT | None:
        name = sender_of(request.subject)
        try:
            # A reply goes to no one but its sender.
            is_own = request.reply.startswith(to_worker(name, ""))
            if name == LOCAL or not re.fullmatch(NAME_PATTERN, name) or not is_own:
                raise MessageError("it comes from no worker")
            if not isinstance(message := WIRE.loads(request.data), kind):
                raise MessageError("it is under the wrong subject")
        except MessageError as error:
            self._listener.reject(name, error)
            if isinstance(error, VersionError):
                await request.respond(WIRE.dumps(Refusal(f"it is of another version of visaged: {error}")))
            return None
        return message

    async def _greet(self, nats: Client, name: str, hello: Hello) -> Welcome | Refusal | NoSession:
        orders = asyncio.Queue[bytes | None]()
        session = WorkerSession(name, hello, lambda each: self._call_soon(lambda: orders.put_nowait(each)))
        try:
            reply = await asyncio.wrap_future(self._listener.greet(session))
        except asyncio.CancelledError:
            session.end()
            raise
        if isinstance(reply, Welcome):
            self._sessions[name] = session
            self._senders.add(sender := asyncio.create_task(_send_orders(nats, session, orders)))
            sender.add_done_callback(self._senders.discard)
        return reply

    async def _on_status(self, request: Msg) -> None:
        if status := await self._opened(request, WorkerStatus):
            reply: StatusReply | NoSession = NoSession()
            if session := self._session_of(f"{request.subject}.{status.session}"):
                session.heard, session.status = time.monotonic(), status
                self._listener.hear(session, status)
                reply = StatusReply(session.confirmed, time.time())
            await request.respond(WIRE.dumps(reply))

    async def _on_part(self, part: Msg) -> None:
        sequence, session = part.metadata.sequence.stream, self._session_of(part.subject)
        if sequence > self._delivered:  # or else its acknowledgement was too slow
            self._delivered = sequence
            if session and (whole := self._assembler.add(part.subject, part.data)) is not None:
                self._listener.receive(session, whole)
        while self._listener.backlog > _LARGEST_MESSAGE:  # the rest waits in the stream, and in the workers
            await asyncio.sleep(0.05)
        await part.ack()

    def _session_of(self, subject: str) -> WorkerSession | None:
        session = self._sessions.get(sender_of(subject))
        is_live = session and not session.has_ended and subject.endswith(f".{session.hello.session}")
        return session if is_live else None


async def _send_orders(nats: Client, session: WorkerSession, orders: asyncio.Queue[bytes | None]) -> None:
    """An order that is lost would leave the two at odds, so it ends the session."""
    subject = to_worker(session.name, "orders", session.hello.session)
    try:
        with suppress(*FAILURES):
            while (order := await orders.get()) is not None and not session.has_ended:
                await deliver(nats, subject, order)
    finally:
        session.end()
