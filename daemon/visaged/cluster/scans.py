"""`scan --cluster`: a JetStream work queue of recordings, which any joined worker takes from."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from uuid import uuid4

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig
from nats.js.errors import NotFoundError

from visaged.cluster import streams
from visaged.cluster.connection import REQUEST_SECONDS, Connector, together
from visaged.cluster.lease import holders
from visaged.cluster.protocol import LEASE_SECONDS, WIRE, from_worker
from visaged.errors import SettingsError, VisagedError
from visaged.processes.messages import ScanRequest
from visaged.processes.wire import MessageError
from visaged.settings.camera import LOCAL
from visaged.settings.service import ClusterSettings

TAKERS = "workers"  # the consumer that they share
_LARGEST_RESULT = 256_000_000  # bytes


async def ensure_queue(jetstream: JetStreamContext) -> None:
    """A job goes to another worker once its own has not said for a while that it is at work."""
    await streams.ensure(jetstream, streams.SCANS)
    config = ConsumerConfig(
        durable_name=TAKERS, ack_policy=AckPolicy.EXPLICIT, ack_wait=LEASE_SECONDS, max_waiting=10_000
    )
    await jetstream.add_consumer(streams.SCANS, config)


def result_subject(worker: str, job_subject: str) -> str:
    """The last token tells one attempt's parts from another's."""
    *_, scan, number = job_subject.split(".")
    return from_worker(worker, "results", scan, number, uuid4().hex)


def scanned(settings: ClusterSettings, requests: Sequence[ScanRequest]) -> Iterator[bytes | Exception]:
    """The result of each, in their order. Closing the iterator withdraws the rest."""
    scan = _Scan(settings, requests)
    thread = threading.Thread(target=scan.run, name="cluster", daemon=True)
    thread.start()
    try:
        for result in scan.results:
            yield result.result()
    finally:
        scan.is_wanted = False
        thread.join(REQUEST_SECONDS)


class _Scan:
    def __init__(self, settings: ClusterSettings, requests: Sequence[ScanRequest]) -> None:
        self.results = [Future[bytes | Exception]() for _ in requests]
        self.is_wanted = True
        self._connector, self._requests = Connector(settings, LOCAL, "supervisor"), requests
        self._id, self._has_begun = uuid4().hex, False

    def run(self) -> None:
        try:
            asyncio.run(together(self._connector.keep_serving(self._serve, patient=False), self._await_start()))
        except Exception as error:  # noqa: BLE001 - it is raised to whoever waits
            for result in self.results:
                if not result.done():
                    result.set_exception(error)

    async def _await_start(self) -> None:
        await asyncio.sleep(2 * LEASE_SECONDS)
        if not self._has_begun:
            raise SettingsError(f"no worker has joined a supervisor at {self._connector.address}")
        await asyncio.Event().wait()

    async def _serve(self, nats: Client) -> None:
        jetstream, own = nats.jetstream(timeout=REQUEST_SECONDS), f"visaged.scans.{self._id}"
        while not self._has_begun:
            with suppress(NotFoundError):
                self._has_begun = bool(await holders(jetstream) - {LOCAL})
            await asyncio.sleep(0 if self._has_begun else 0.5)
        await ensure_queue(jetstream)
        await streams.ensure(jetstream, streams.RESULTS)
        await nats.subscribe(inbox := nats.new_inbox(), cb=streams.Assembler(_LARGEST_RESULT, self._receive).take)
        results = from_worker("*", "results", self._id, ">")
        await jetstream.add_consumer(streams.RESULTS, streams.pushing(inbox, 100, filter_subject=results))
        # On a later connection, any result that is missing may have been lost, so its job is queued afresh.
        await jetstream.purge_stream(streams.SCANS, subject=f"{own}.*")
        for number, request in enumerate(self._requests):
            if self.is_wanted and not self.results[number].done():
                await streams.publish_whole(jetstream, f"{own}.{number}", WIRE.dumps(request))
        while self.is_wanted:
            await asyncio.sleep(0.1)
        await jetstream.purge_stream(streams.SCANS, subject=f"{own}.*")

    async def _receive(self, packed: bytes, last_part: Msg) -> None:
        """A job that was done twice counts once."""
        with suppress(ValueError, IndexError, MessageError):
            result, value = self.results[int(last_part.subject.split(".")[-2])], WIRE.loads(packed)
            if isinstance(value, bytes | VisagedError | RuntimeError) and not result.done():
                result.set_result(value)
        await last_part.ack()
