"""The process that `visaged worker` is. It opens no data directory, and writes nothing but cached models."""

import asyncio
import signal
from contextlib import suppress

from nats.aio.client import Client

from visaged.agent.cameras import AgentCameras
from visaged.agent.scanning import ScanTaker
from visaged.agent.uplink import Uplink
from visaged.cluster.connection import Connector, together
from visaged.processes.supervised import SupervisedProcess
from visaged.settings.root import Settings
from visaged.supervisor.host import forbid_core_dumps, notify

_TICK = 0.5  # seconds


class Agent:
    def __init__(self, settings: Settings, name: str) -> None:
        self._connector = Connector(settings.cluster, name, name)
        self._uplink = Uplink(name)
        self._cameras = AgentCameras(settings, self._uplink.lease, self._enqueue, self._uplink.report)
        self._stopping = asyncio.Event()

    async def run(self) -> None:
        forbid_core_dumps()
        self._loop = asyncio.get_running_loop()
        for ending in (signal.SIGTERM, signal.SIGINT):
            self._loop.add_signal_handler(ending, self._stopping.set)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # its cameras come from the supervisor
        try:
            await together(self._connector.keep_serving(self._serve, patient=False), self._supervise())
        finally:
            self._stopping.set()
            self._cameras.pool.stop()

    def _enqueue(self, process: SupervisedProcess, message: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._cameras.receive, process, message, self._stopping.is_set())

    async def _supervise(self) -> None:
        while not self._stopping.is_set():
            self._cameras.tick()
            if self._cameras.models:
                notify("READY=1", "WATCHDOG=1")
            await asyncio.sleep(_TICK)
        notify("STOPPING=1")
        await asyncio.to_thread(self._cameras.pool.stop)
        await self._uplink.leave()

    async def _serve(self, nats: Client) -> None:
        while self._cameras.models is None:
            await asyncio.sleep(0.1)
        self._connector.warnings.clear()
        await together(
            self._uplink.keep_lease(nats),
            self._uplink.keep_joined(nats, self._cameras),
            ScanTaker(nats, self._uplink, self._cameras).run(),
        )
