"""Takes recordings from the cluster's queue, and scans them in a process that gives way to the cameras."""

import asyncio
import logging
from contextlib import suppress

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.errors import APIError, NoStreamResponseError

from visaged.agent.link import Link
from visaged.agent.watch import Watch
from visaged.cluster import streams
from visaged.cluster.connection import REQUEST_SECONDS, together
from visaged.cluster.protocol import BEAT_SECONDS, WIRE
from visaged.cluster.scans import TAKERS, result_subject
from visaged.errors import SourceError, VisagedError
from visaged.processes.child import Child, Ended
from visaged.processes.messages import WORKER_WIRE, ScanRequest
from visaged.processes.questions import BusyError
from visaged.processes.wire import MessageError

log = logging.getLogger(__name__)

_MODULE = "visaged.worker.scanning"
_ATTEMPTS = 3  # of a recording whose process dies
_WAIT_SECONDS = 5.0  # for a job; the process is let go after so long without one


class Scanning:
    def __init__(self, link: Link, watch: Watch) -> None:
        self._link, self._watch = link, watch
        self._child: Child | None = None
        self._digest: str | None = None  # of the index that the child has
        self._jobs = 0

    async def keep_taking(self, nats: Client) -> None:
        asking = asyncio.Lock()  # one request at a time, so that the workers take turns
        try:
            await together(*(self._take(nats, asking) for _ in range(self._watch.cores)))
        finally:
            self._dismiss_child()

    async def _take(self, nats: Client, asking: asyncio.Lock) -> None:
        jetstream = nats.jetstream(timeout=REQUEST_SECONDS)
        queue = await jetstream.pull_subscribe_bind(durable=TAKERS, stream=streams.SCANS)
        while True:
            try:
                async with asking:
                    while not (self._link.session and self._watch.index):
                        await asyncio.sleep(BEAT_SECONDS)
                    (job,) = await queue.fetch(1, _WAIT_SECONDS)
                await together(self._do(nats, job), _keep_claim(job))
            except TimeoutError:
                if not self._jobs:
                    self._dismiss_child()
            except (APIError, NoStreamResponseError):
                await asyncio.sleep(BEAT_SECONDS)

    async def _do(self, nats: Client, job: Msg) -> None:
        result: object
        self._jobs += 1
        try:
            if not isinstance(request := WIRE.loads(job.data), ScanRequest):
                raise MessageError("it is no recording")
            result = await asyncio.wrap_future(self._ready_child().ask(request))
        except BusyError as error:
            if job.metadata.num_delivered < _ATTEMPTS:
                await job.nak()
                return
            result = SourceError(f"on worker {self._link.name}, {error}")
        except (VisagedError, RuntimeError) as error:
            result = SourceError(f"worker {self._link.name} cannot scan it: {error}")
        finally:
            self._jobs -= 1
        with suppress(NoStreamResponseError):  # no one waits for it
            subject = result_subject(self._link.name, job.subject)
            await streams.publish(nats.jetstream(timeout=REQUEST_SECONDS), subject, WIRE.dumps(result))
        await job.ack()

    def _ready_child(self) -> Child:
        def receive(message: object) -> None:
            if isinstance(message, Ended) and self._child is child:
                self._child = None

        if (child := self._child) is None:
            child = self._child = Child(_MODULE, WORKER_WIRE, receive)
            child.send(self._watch.model_settings)
            self._digest = None
        if (index := self._watch.index) and index.digest != self._digest:
            self._digest = index.digest
            child.send(index)
        return child

    def _dismiss_child(self) -> None:
        if child := self._child:
            self._child = None
            child.kill()


async def _keep_claim(job: Msg) -> None:
    while True:
        await asyncio.sleep(BEAT_SECONDS)
        await job.in_progress()
