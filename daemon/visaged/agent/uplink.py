"""A worker's lease, and its sessions with its supervisor."""

import asyncio
import itertools
import logging
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Protocol
from uuid import uuid4

from nats.aio.client import Client
from nats.aio.subscription import Subscription
from nats.errors import NoRespondersError
from nats.js.errors import APIError, NoStreamResponseError

from visaged.agent.clock import SupervisorClock
from visaged.agent.outbox import Outbox
from visaged.cluster import streams
from visaged.cluster.connection import FAILURES, REQUEST_SECONDS, WarningLog, together
from visaged.cluster.lease import BUCKET, Lease
from visaged.cluster.parts import Assembler, split
from visaged.cluster.protocol import (
    LEASE_SECONDS,
    RELEASE,
    STATUS_SECONDS,
    WIRE,
    AssignmentUpdate,
    ForgottenPeople,
    Hello,
    IndexDifference,
    Lane,
    NoSession,
    Refusal,
    StatusReply,
    Welcome,
    WorkerStatus,
    from_worker,
    to_worker,
)
from visaged.errors import VisagedError
from visaged.journal.clock import uptime
from visaged.processes.messages import Assignment, FrameRequest, Heartbeat, PackedIndex, ViewRequest
from visaged.processes.questions import Answer, Question, answer_of
from visaged.processes.wire import MessageError, VersionError

log = logging.getLogger(__name__)

UNANSWERED = (TimeoutError, NoRespondersError, NoStreamResponseError, APIError)
_WAITING = "the supervisor does not answer; any events are held until it does"
_LARGEST_ORDER = 2_000_000_000  # bytes; a gallery index is the largest
_MOST_CLAIMS = 20_000  # visits, which fit in one request
_RETRY_SECONDS = 0.25
_LEAVE_SECONDS = 5.0  # for the last events to be journalled


class RefusedError(VisagedError):
    """The cluster will not have this worker."""


class WatchedCameras(Protocol):
    """What an uplink speaks for: `AgentCameras`, or a benchmark's simulation."""

    cores: int
    models: dict[str, str] | None
    visits: dict[str, str]

    @property
    def index(self) -> PackedIndex | None: ...

    def watched(self) -> list[str]: ...

    def assign(self, assignment: Assignment, term: int) -> None: ...

    def adopt(self, index: PackedIndex) -> None: ...

    def ask(self, request: FrameRequest | ViewRequest) -> Future[Any]: ...

    def repeat_states(self) -> None: ...


class Uplink:
    """It outlasts its connections."""

    def __init__(self, name: str) -> None:
        self._run, self._attempts = uuid4().hex, itertools.count()
        self.name, self.lease = name, Lease(name, self._run)
        self.outbox, self.clock = Outbox(), SupervisorClock()
        self.heartbeats: deque[Heartbeat] = deque()  # for the next status
        self.has_reports = asyncio.Event()
        self.session: _Session | None = None
        self._is_leaving = False
        self._warnings = WarningLog()

    def report(self, message: object) -> None:
        message = self.clock.restamped(message)
        if not isinstance(message, Heartbeat):
            self.outbox.add(message, self.clock.now())
            self.has_reports.set()
        elif self.session:
            self.heartbeats.append(message)

    async def keep_lease(self, nats: Client) -> None:
        bucket, contested = None, None
        while True:
            try:
                bucket = bucket or await nats.jetstream(timeout=REQUEST_SECONDS).key_value(BUCKET)
                if self._is_leaving or await self.lease.renew(bucket):
                    contested = None
                # An earlier run that was killed holds the name until its lease ends.
                elif uptime() - (contested := contested or uptime()) > 2 * LEASE_SECONDS:
                    raise RefusedError(f"another worker is called {self.name}: give each a name of its own")
            except UNANSWERED:
                self._warnings.add(_WAITING)
            await asyncio.sleep(STATUS_SECONDS if self.lease.term else _RETRY_SECONDS)

    async def keep_joined(self, nats: Client, cameras: WatchedCameras) -> None:
        while True:
            try:
                if not self._is_leaving and (term := self.lease.term):
                    await self._join(nats, cameras, term)
            except UNANSWERED:
                self._warnings.add(_WAITING)
            except MessageError as error:
                self._warnings.add(f"a message from the supervisor is ignored: {error}")
            await asyncio.sleep(_RETRY_SECONDS)

    async def leave(self) -> None:
        """Call it once the cameras have stopped. They can then move without a wait for the lease's end."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LEAVE_SECONDS):
                while self.outbox.events() or (self.session and self.outbox.has_clips):
                    await asyncio.sleep(0.05)
        if held := self.outbox.events():
            log.warning("%d events may not have reached the supervisor", len(held))
        self._is_leaving = True
        with suppress(*FAILURES, MessageError):
            async with asyncio.timeout(REQUEST_SECONDS):
                if self.session:
                    await self.session.send_status(is_leaving=True)
                await self.lease.release()

    async def request(self, nats: Client, subject: str, message: Hello | WorkerStatus) -> object:
        asked = uptime()
        reply = await nats.request(from_worker(self.name, subject), WIRE.dumps(message), REQUEST_SECONDS)
        try:
            answer = WIRE.loads(reply.data)
        except VersionError as error:
            raise RefusedError(f"the supervisor is of another version of visaged: {error}") from None
        if isinstance(answer, Refusal):
            raise RefusedError(f"the supervisor refuses worker {self.name}: {answer.reason}")
        if isinstance(answer, Welcome | StatusReply):
            self.clock.observe(asked, answer.clock)
        return answer

    async def _join(self, nats: Client, cameras: WatchedCameras, term: int) -> None:
        """Returns when the session ends."""
        visits = dict.fromkeys([*cameras.visits, *(event["visit"] for event in self.outbox.events())])
        state = _digest(cameras), cameras.watched(), list(visits)[:_MOST_CLAIMS]
        hello = Hello(self._run, next(self._attempts), RELEASE, cameras.models or {}, cameras.cores, *state)
        orders = await nats.subscribe(to_worker(self.name, "orders", hello.session))
        try:
            if isinstance(welcome := await self.request(nats, "hello", hello), Welcome):
                log.info("joined as %s", self.name)
                self._warnings.clear()
                self.outbox.rewind(welcome.taken)
                cameras.repeat_states()
                self.session = _Session(self, nats, cameras, hello.session, term)
                await self.session.run(orders)
        finally:
            self.session = None
            self.heartbeats.clear()
            with suppress(*FAILURES):
                await orders.unsubscribe()


class _Session:
    """It ends when the supervisor no longer knows it, or when the lease lapses."""

    def __init__(
        self, uplink: Uplink, nats: Client, cameras: WatchedCameras, session: str, term: int
    ) -> None:
        self._uplink, self._nats, self._cameras, self._id, self._term = uplink, nats, cameras, session, term
        self._jetstream = nats.jetstream(timeout=REQUEST_SECONDS)
        self._revision = 0
        self._answers = asyncio.Queue[Answer]()
        self._knows_forgotten, self._has_news, self._may_send_clips = (asyncio.Event() for _ in range(3))

    async def run(self, orders: Subscription) -> None:
        await together(
            self._obey(orders),
            self._send_statuses(),
            self._send_reports(),
            self._send_answers(),
            self._send_clips(),
        )

    async def send_status(self, is_leaving: bool = False) -> object:
        uplink, outbox = self._uplink, self._uplink.outbox
        heartbeats = [uplink.heartbeats.popleft() for _ in range(len(uplink.heartbeats))]
        figures = len(outbox.events()), outbox.dropped, uplink.clock.skew
        status = WorkerStatus(
            self._id, self._revision, _digest(self._cameras), *figures, heartbeats, is_leaving
        )
        return await uplink.request(self._nats, "status", status)

    async def _send_statuses(self) -> None:
        while self._uplink.lease.term == self._term:
            self._has_news.clear()
            with suppress(TimeoutError):
                match await self.send_status():
                    case NoSession():
                        return
                    case StatusReply(confirmed):
                        self._uplink.outbox.confirm(confirmed)
                        self._may_send_clips.set()
                async with asyncio.timeout(STATUS_SECONDS):
                    await self._has_news.wait()

    async def _send_reports(self) -> None:
        await self._knows_forgotten.wait()
        while True:
            self._uplink.has_reports.clear()
            while batch := self._uplink.outbox.next_batch():
                await self._publish("reports", batch)
            await self._uplink.has_reports.wait()

    async def _send_answers(self) -> None:
        while True:
            await self._publish("answers", await self._answers.get())

    async def _send_clips(self) -> None:
        await self._knows_forgotten.wait()
        while True:
            self._may_send_clips.clear()
            while clip := self._uplink.outbox.next_clip():
                await self._publish("clips", clip)
                self._uplink.outbox.drop_clip(clip)
            await self._may_send_clips.wait()

    async def _publish(self, lane: Lane, message: object) -> None:
        for part in split(WIRE.dumps(message)):
            await streams.publish(self._jetstream, from_worker(self._uplink.name, lane, self._id), part)

    async def _obey(self, orders: Subscription) -> None:
        """An order that is lost would leave the two at odds, so one that cannot be read ends the session."""
        assembler = Assembler(_LARGEST_ORDER)
        async for part in orders.messages:
            if (packed := assembler.add(part.subject, part.data)) is not None:
                self._carry_out(WIRE.loads(packed))
            if part.reply:
                await part.respond(b"")

    def _carry_out(self, order: object) -> None:
        cameras = self._cameras
        match order:
            case ForgottenPeople(ids):
                self._uplink.outbox.forget(ids)
                self._knows_forgotten.set()
            case PackedIndex():
                cameras.adopt(order)
            case IndexDifference(base) if cameras.index and cameras.index.digest == base:
                cameras.adopt(order.applied_to(cameras.index))
            case AssignmentUpdate(revision, assignment):
                cameras.assign(assignment, self._term)
                self._revision = revision
            case Question(number, FrameRequest() | ViewRequest() as request):
                self._ask(number, request)
                return
            case _:
                raise MessageError("it does not follow from those before it")
        self._has_news.set()

    def _ask(self, number: int, request: FrameRequest | ViewRequest) -> None:
        loop = asyncio.get_running_loop()

        def answer(done: Future[Any]) -> None:
            loop.call_soon_threadsafe(self._answers.put_nowait, answer_of(number, done.result, WIRE.dumps))

        try:
            self._cameras.ask(request).add_done_callback(answer)
        except VisagedError as error:
            self._answers.put_nowait(Answer(number, WIRE.dumps(error)))


def _digest(cameras: WatchedCameras) -> str | None:
    return cameras.index.digest if cameras.index else None
