"""The two JetStream work queues. Both are in memory, so that nothing reaches the server's disk."""

import asyncio
from contextlib import suppress
from typing import get_args
from uuid import uuid4

from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, DiscardPolicy, RetentionPolicy, StorageType
from nats.js.errors import APIError, NotFoundError

from visaged.cluster.protocol import LEASE_SECONDS, Lane, from_worker

REPORTS, SCANS = "visaged_reports", "visaged_scans"
SCAN_JOBS = "visaged.scans"  # and then the scan's id, and the job's number
SCANNERS = "workers"  # the consumer that they share
_REPORTS_IN_FLIGHT = 500
_DUPLICATE_SECONDS = 20
_STREAM_IS_FULL = 10077


async def renew_reports(jetstream: JetStreamContext, inbox: str) -> None:
    """What ended sessions left there is dropped. Their workers still hold it, and send it again."""
    with suppress(NotFoundError):
        await jetstream.delete_stream(REPORTS)
    await _ensure(jetstream, REPORTS, [from_worker("*", lane, "*") for lane in get_args(Lane)])
    consumer = ConsumerConfig(
        durable_name="supervisor",
        deliver_subject=inbox,
        ack_policy=AckPolicy.EXPLICIT,
        max_ack_pending=_REPORTS_IN_FLIGHT,
    )
    await jetstream.add_consumer(REPORTS, consumer)


async def ensure_scans(jetstream: JetStreamContext) -> None:
    """A job goes to another worker once its own has not said for a while that it is at work."""
    await _ensure(jetstream, SCANS, [f"{SCAN_JOBS}.*.*"])
    consumer = ConsumerConfig(
        durable_name=SCANNERS, ack_policy=AckPolicy.EXPLICIT, ack_wait=LEASE_SECONDS, max_waiting=10_000
    )
    await jetstream.add_consumer(SCANS, consumer)


async def publish(jetstream: JetStreamContext, subject: str, payload: bytes) -> None:
    """Returns once the stream has it."""
    message_id = uuid4().hex  # by which JetStream knows a retry from a new message
    while True:
        try:
            await jetstream.publish(subject, payload, headers={"Nats-Msg-Id": message_id})
            return
        except TimeoutError:
            continue
        except APIError as error:
            if error.err_code != _STREAM_IS_FULL:
                raise
            message_id = uuid4().hex  # it remembers even the id of a message that it had no room for
            await asyncio.sleep(0.2)


async def _ensure(jetstream: JetStreamContext, name: str, subjects: list[str]) -> None:
    await jetstream.add_stream(
        name=name,
        subjects=subjects,
        retention=RetentionPolicy.WORK_QUEUE,
        storage=StorageType.MEMORY,
        max_bytes=128_000_000,
        discard=DiscardPolicy.NEW,
        duplicate_window=_DUPLICATE_SECONDS,
    )
