"""A worker's sessions with its supervisor."""

import asyncio
import logging
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Protocol

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import NoRespondersError
from nats.js.errors import APIError, NoStreamResponseError

from visaged.agent.clock import SupervisorClock
from visaged.agent.outbox import Outbox
from visaged.cluster import streams
from visaged.cluster.connection import REQUEST_SECONDS, Complaints, together
from visaged.cluster.lease import BUCKET, Lease
from visaged.cluster.protocol import (
    BEAT_SECONDS,
    LEASE_SECONDS,
    RELEASE,
    WIRE,
    Erasures,
    Hello,
    IndexChange,
    NoSession,
    Receipt,
    Refusal,
    Share,
    Status,
    UpLane,
    Welcome,
    from_worker,
    to_worker,
)
from visaged.errors import VisagedError
from visaged.journal.clock import uptime
from visaged.processes.messages import Assignment, Heartbeat, PackedIndex
from visaged.processes.questions import Answer, Question, answer_of
from visaged.processes.wire import MessageError, VersionError

log = logging.getLogger(__name__)

_LARGEST_ORDER = 2_000_000_000  # bytes; a gallery index is the largest
_HEARTBEATS_HELD = 64
_RETRY_SECONDS = 0.25
_UNANSWERED = (TimeoutError, NoRespondersError, NoStreamResponseError, APIError)
_WAITING = "the supervisor does not answer; any events are held until it does"


class RefusedError(VisagedError):
    """The cluster will not have this worker."""


class Cameras(Protocol):
    """What a link speaks for. `Watch` says what each member means."""

    cores: int
    models: dict[str, str] | None
    index: PackedIndex | None
    visits: dict[str, str]

    @property
    def cameras(self) -> list[str]: ...

    def assign(self, assignment: Assignment, term: int | None) -> None: ...

    def adopt(self, index: PackedIndex) -> None: ...

    def ask(self, request: Any) -> Future[Any]: ...

    def repeat_states(self) -> None: ...


class Link:
    """It outlasts its connections."""

    def __init__(self, name: str, lease: Lease) -> None:
        self.name, self.lease = name, lease
        self.outbox, self.clock = Outbox(), SupervisorClock()
        self.heartbeats: deque[Heartbeat] = deque(maxlen=_HEARTBEATS_HELD)
        self.has_letters = asyncio.Event()
        self.session: Conversation | None = None
        self.is_leaving = False
        self._complaints = Complaints()

    def report(self, message: object) -> None:
        message = self.clock.restamped(message)
        if isinstance(message, Heartbeat):
            self.heartbeats.append(message)
        else:
            self.outbox.add(message, self.clock.now())
            self.has_letters.set()

    async def keep_lease(self, nats: Client) -> None:
        bucket, contested = None, None
        while True:
            try:
                bucket = bucket or await nats.jetstream(timeout=REQUEST_SECONDS).key_value(BUCKET)
                if self.is_leaving or await self.lease.renew(bucket):
                    contested = None
                elif uptime() - (contested := contested or uptime()) > 2 * LEASE_SECONDS:
                    raise RefusedError(f"another worker is called {self.name}: give each a name of its own")
            except _UNANSWERED:
                self._complaints.add(_WAITING)
            await asyncio.sleep(BEAT_SECONDS if self.lease.term else _RETRY_SECONDS)

    async def keep_joined(self, nats: Client, cameras: Cameras) -> None:
        while True:
            try:
                term = None if self.is_leaving else self.lease.term
                if term is not None and (welcome := await self._join(nats, cameras)):
                    log.info("joined as %s", self.name)
                    self._complaints.clear()
                    self.session = Conversation(self, nats, cameras, welcome.session, term)
                    await self.session.run()
            except _UNANSWERED:
                self._complaints.add(_WAITING)
            except MessageError as error:
                self._complaints.add(f"a message from the supervisor is ignored: {error}")
            finally:
                self.session = None
            await asyncio.sleep(_RETRY_SECONDS)

    async def request(self, nats: Client, subject: str, message: Hello | Status) -> object:
        asked = uptime()
        reply = await nats.request(from_worker(self.name, subject), WIRE.dumps(message), REQUEST_SECONDS)
        try:
            answer = WIRE.loads(reply.data)
        except VersionError as error:
            raise RefusedError(f"the supervisor is of another version of visaged: {error}") from None
        if isinstance(answer, Welcome | Receipt):
            self.clock.observe(asked, answer.clock)
        return answer

    async def _join(self, nats: Client, cameras: Cameras) -> Welcome | None:
        visits = list({*cameras.visits, *(event["visit"] for event in self.outbox.events())})
        digest = cameras.index.digest if cameras.index else None
        hello = Hello(RELEASE, cameras.models or {}, cameras.cores, digest, cameras.cameras, visits[-20_000:])
        answer = await self.request(nats, "hello", hello)
        if isinstance(answer, Refusal):
            raise RefusedError(f"the supervisor refuses worker {self.name}: {answer.reason}")
        if not isinstance(answer, Welcome):
            return None
        self.outbox.resume(answer.taken)
        cameras.repeat_states()
        return answer


class Conversation:
    """One session. It ends when the supervisor no longer knows it, or when the lease lapses."""

    def __init__(self, link: Link, nats: Client, cameras: Cameras, session: str, term: int) -> None:
        self._link, self._nats, self._cameras, self._id, self._term = link, nats, cameras, session, term
        self._jetstream = nats.jetstream(timeout=REQUEST_SECONDS)
        self._share = 0
        self._answers = asyncio.Queue[Answer]()
        self._knows_erasures, self._has_news, self._has_clips = (asyncio.Event() for _ in range(3))
        self._failure = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        orders = streams.Assembler(_LARGEST_ORDER, self._obey)
        subscription = await self._nats.subscribe(to_worker(self._link.name, "orders", self._id), cb=orders.take)
        try:
            await together(self._beat(), self._send_letters(), self._send_answers(), self._send_clips(), self._fail())
        finally:
            with suppress(Exception):
                await subscription.unsubscribe()

    async def _fail(self) -> None:
        await self._failure

    async def _beat(self) -> None:
        link, outbox = self._link, self._link.outbox
        while link.lease.term == self._term:
            self._has_news.clear()
            heartbeats = [link.heartbeats.popleft() for _ in range(len(link.heartbeats))]
            digest = self._cameras.index.digest if self._cameras.index else None
            held = len(outbox.events())
            status = Status(self._id, self._share, digest, held, outbox.dropped, link.clock.skew, heartbeats)
            with suppress(TimeoutError):
                match await link.request(self._nats, "status", status):
                    case NoSession():
                        return
                    case Receipt(confirmed):
                        outbox.confirm(confirmed)
                        self._has_clips.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(BEAT_SECONDS):
                    await self._has_news.wait()

    async def _send_letters(self) -> None:
        await self._knows_erasures.wait()
        while True:
            self._link.has_letters.clear()
            while letters := self._link.outbox.next_letters():
                await self._publish("reports", letters)
            await self._link.has_letters.wait()

    async def _send_answers(self) -> None:
        while True:
            await self._publish("answers", await self._answers.get())

    async def _send_clips(self) -> None:
        await self._knows_erasures.wait()
        while True:
            self._has_clips.clear()
            while clip := self._link.outbox.next_clip():
                await self._publish("clips", clip)
                self._link.outbox.clip_was_sent(clip)
            await self._has_clips.wait()

    async def _publish(self, lane: UpLane, message: object) -> None:
        await streams.publish(self._jetstream, from_worker(self._link.name, lane, self._id), WIRE.dumps(message))

    async def _obey(self, packed: bytes, last_part: Msg) -> None:
        """An order that is lost would leave the two at odds, so one that cannot be read ends the session."""
        try:
            if not self._failure.done():
                self._carry_out(WIRE.loads(packed))
        except MessageError as error:
            self._failure.set_exception(error)
        await last_part.ack()

    def _carry_out(self, order: object) -> None:
        cameras = self._cameras
        match order:
            case Erasures():
                self._link.outbox.erase(order)
                self._knows_erasures.set()
                self._link.has_letters.set()
            case PackedIndex():
                cameras.adopt(order)
            case IndexChange(base) if cameras.index and cameras.index.digest == base:
                cameras.adopt(order.applied_to(cameras.index))
            case Share(revision, assignment):
                cameras.assign(assignment, self._term)
                self._share = revision
            case Question(number, request):
                self._ask(number, request)
                return
            case _:
                raise MessageError("it does not follow from those before it")
        self._has_news.set()

    def _ask(self, number: int, request: object) -> None:
        loop = asyncio.get_running_loop()

        def answer(done: Future[Any]) -> None:
            loop.call_soon_threadsafe(self._answers.put_nowait, answer_of(number, done.result, WIRE.dumps))

        try:
            self._cameras.ask(request).add_done_callback(answer)
        except VisagedError as error:
            self._answers.put_nowait(Answer(number, WIRE.dumps(error)))
