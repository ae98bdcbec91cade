"""Takes jobs from the queue of `scan --cluster`, and runs each in a process that gives way to the cameras."""

import asyncio
from contextlib import suppress
from uuid import uuid4

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import NoRespondersError

from visaged.agent.cameras import AgentCameras
from visaged.agent.uplink import UNANSWERED, Uplink
from visaged.cluster import streams
from visaged.cluster.connection import REQUEST_SECONDS, together
from visaged.cluster.parts import deliver
from visaged.cluster.protocol import STATUS_SECONDS, WIRE, from_worker
from visaged.errors import SourceError
from visaged.processes.child import Child, Ended
from visaged.processes.messages import WORKER_WIRE

_MODULE = "visaged.scan_queue.process"
_ATTEMPTS = 3  # of a job whose process dies
_WAIT_SECONDS = 30.0  # for a job; a process is let go after so long without one


class _ScanProcess:
    """It is sent a job as bytes, and answers with the bytes of each step, and then with empty ones."""

    def __init__(self, cameras: AgentCameras) -> None:
        self.steps = asyncio.Queue[object]()
        self._cameras, loop = cameras, asyncio.get_running_loop()
        self._digest: str | None = None  # of the index that it has

        def receive(message: object) -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self.steps.put_nowait, message)

        self.child = Child(_MODULE, WORKER_WIRE, receive)
        self.child.send(cameras.model_settings)

    def begin(self, job: bytes) -> None:
        if (index := self._cameras.index) and index.digest != self._digest:
            self._digest = index.digest
            self.child.send(index)
        self.child.send(job)


class ScanTaker:
    """For one connection. A job that it does not finish, JetStream gives to another worker."""

    def __init__(self, nats: Client, uplink: Uplink, cameras: AgentCameras) -> None:
        self._nats, self._uplink, self._cameras = nats, uplink, cameras
        self._idle: list[_ScanProcess] = []
        self._fetching = asyncio.Lock()  # one request at a time, so that the workers take turns

    async def run(self) -> None:
        try:
            await together(*(self._keep_taking() for _ in range(self._cameras.cores)))
        finally:
            self._dismiss_idle()

    async def _keep_taking(self) -> None:
        jetstream = self._nats.jetstream(timeout=REQUEST_SECONDS)
        queue = await jetstream.pull_subscribe_bind(durable=streams.SCANNERS, stream=streams.SCANS)
        while True:
            try:
                async with self._fetching:
                    while not (self._uplink.session and self._cameras.index):
                        await asyncio.sleep(STATUS_SECONDS)
                    (job,) = await queue.fetch(1, _WAIT_SECONDS)
                await together(self._do(job), _keep_claim(job))
            except TimeoutError:
                self._dismiss_idle()
            except UNANSWERED:
                await asyncio.sleep(STATUS_SECONDS)

    async def _do(self, job: Msg) -> None:
        # The last token tells one attempt's steps from another's.
        subject = from_worker(self._uplink.name, "scans", *job.subject.split(".")[-2:], uuid4().hex)
        with suppress(NoRespondersError):  # the scan has ended
            if await deliver(self._nats, subject, b"") and (how := await self._run(job.data, subject)):
                if job.metadata.num_delivered < _ATTEMPTS:
                    await job.nak()
                    return
                failure = SourceError(f"its process on worker {self._uplink.name} {how}")
                await deliver(self._nats, subject, WIRE.dumps(failure))
        await job.ack()

    async def _run(self, job: bytes, subject: str) -> str | None:
        """Returns how its process died, if it did. An empty message asks whether the job is still wanted."""
        process, is_free = self._idle.pop() if self._idle else _ScanProcess(self._cameras), False
        try:
            process.begin(job)
            while True:
                step: object = None
                with suppress(TimeoutError):
                    async with asyncio.timeout(STATUS_SECONDS):
                        step = await process.steps.get()
                if isinstance(step, Ended):
                    return step.how
                is_free = step == b""
                if is_free or not await deliver(
                    self._nats, subject, step if isinstance(step, bytes) else b""
                ):
                    return None
        finally:
            if is_free:
                self._idle.append(process)
            else:
                process.child.kill()

    def _dismiss_idle(self) -> None:
        while self._idle:
            self._idle.pop().child.kill()


async def _keep_claim(job: Msg) -> None:
    while True:
        await asyncio.sleep(STATUS_SECONDS)
        await job.in_progress()
