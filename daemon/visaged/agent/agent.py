"""The process that `visaged worker` is. It opens no data directory, and writes nothing but cached models."""

import asyncio
import logging
import secrets
import signal
import time
from contextlib import suppress

from nats.aio.client import Client
from nats.errors import NoRespondersError
from nats.js.errors import APIError, NoStreamResponseError
from nats.js.kv import KeyValue

from visaged.agent.link import Link, RefusedError
from visaged.agent.scanning import Scanning
from visaged.agent.watch import Watch
from visaged.cluster.connection import FAILURES, REQUEST_SECONDS, Connector, together
from visaged.cluster.lease import BUCKET, Lease
from visaged.cluster.protocol import BEAT_SECONDS, LEASE_SECONDS, Leaving
from visaged.processes.supervised import SupervisedProcess
from visaged.settings.root import Settings
from visaged.supervisor.host import forbid_core_dumps, notify

log = logging.getLogger(__name__)

_TICK = 0.5
_FAREWELL_SECONDS = 5.0  # for the last events to be delivered


class Agent:
    def __init__(self, settings: Settings, name: str, clips: bool) -> None:
        self._connector = Connector(settings.cluster, name, name)
        self.link = Link(name, Lease(name, secrets.token_hex(12)))
        self._watch = Watch(settings, self.link.lease, clips, self._enqueue, self.link.report)
        self._scanning = Scanning(self.link, self._watch)
        self._stopping = asyncio.Event()

    async def run(self) -> None:
        forbid_core_dumps()
        self._loop = asyncio.get_running_loop()
        for ending in (signal.SIGTERM, signal.SIGINT):
            self._loop.add_signal_handler(ending, self._stopping.set)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # its settings come from the supervisor
        try:
            await together(self._connector.keep_serving(self._serve, patient=False), self._supervise())
        finally:
            self._stopping.set()
            self._watch.pool.stop()

    def _enqueue(self, process: SupervisedProcess, message: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._watch.receive, process, message, self._stopping.is_set())

    async def _supervise(self) -> None:
        while not self._stopping.is_set():
            self._watch.tick()
            if self._watch.models:
                notify("READY=1", "WATCHDOG=1")
            await asyncio.sleep(_TICK)
        notify("STOPPING=1")
        await asyncio.to_thread(self._watch.pool.stop)
        await self._leave()

    async def _leave(self) -> None:
        link = self.link
        with suppress(TimeoutError):
            async with asyncio.timeout(_FAREWELL_SECONDS):
                while link.outbox.events() or (link.session and link.outbox.has_clips):
                    await asyncio.sleep(0.05)
                link.is_leaving = True
                link.report(Leaving())
                while link.session:  # the supervisor ends it on reading that letter
                    await asyncio.sleep(0.05)
        link.is_leaving = True
        if held := link.outbox.events():
            log.warning("%d events may not have reached the supervisor, and are lost", len(held))
        with suppress(*FAILURES):
            await link.lease.release()

    async def _serve(self, nats: Client) -> None:
        while self._watch.models is None:
            await asyncio.sleep(0.1)
        self._connector.complaints.clear()
        await together(
            self.link.keep_lease(nats),
            self.link.keep_joined(nats, self._watch),
            self._scanning.keep_taking(nats),
        )
