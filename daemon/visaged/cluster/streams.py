"""The JetStream streams, and messages of any size over them. All are in memory, so none reaches a disk."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import get_args
from uuid import uuid4

from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, DiscardPolicy, RetentionPolicy, StorageType, StreamConfig
from nats.js.errors import APIError, NotFoundError

from visaged.cluster.protocol import UpLane, from_worker

log = logging.getLogger(__name__)

PART_BYTES = 128_000  # so that on a slow link, a lease's renewal waits for little
_FIRST, _LAST = 1, 2  # flags, in the first byte of each part
_STREAM_IS_FULL = 10077
_DUPLICATE_SECONDS = 20


def _stream(
    name: str, subjects: list[str], megabytes: int, retention: RetentionPolicy = RetentionPolicy.WORK_QUEUE
) -> StreamConfig:
    return StreamConfig(
        name=name,
        subjects=subjects,
        retention=retention,
        storage=StorageType.MEMORY,
        max_bytes=megabytes * 1_000_000,
        discard=DiscardPolicy.NEW,
        duplicate_window=_DUPLICATE_SECONDS,
    )


REPORTS, ORDERS, SCANS, RESULTS = "visaged_reports", "visaged_orders", "visaged_scans", "visaged_results"
_CONFIGS = {
    REPORTS: _stream(REPORTS, [from_worker("*", lane, "*") for lane in get_args(UpLane)], 128),
    ORDERS: _stream(ORDERS, ["visaged.orders.>"], 256),
    SCANS: _stream(SCANS, ["visaged.scans.>"], 64),
    RESULTS: _stream(RESULTS, [from_worker("*", "results", ">")], 64, RetentionPolicy.INTEREST),
}


async def ensure(jetstream: JetStreamContext, stream: str, emptied: bool = False) -> None:
    if emptied:
        with suppress(NotFoundError):
            await jetstream.delete_stream(stream)
    await jetstream.add_stream(_CONFIGS[stream])


def pushing(deliver_subject: str, in_flight: int, **others: object) -> ConsumerConfig:
    config = ConsumerConfig(
        deliver_subject=deliver_subject, ack_policy=AckPolicy.EXPLICIT, max_ack_pending=in_flight
    )
    return config.evolve(**others)


async def publish(jetstream: JetStreamContext, subject: str, payload: bytes) -> None:
    """Returns once the stream has it. Only one call at a time may use a subject."""
    for start in range(0, len(payload), PART_BYTES):
        end = start + PART_BYTES
        flags = _FIRST * (start == 0) | _LAST * (end >= len(payload))
        await publish_whole(jetstream, subject, bytes([flags]) + payload[start:end])


async def publish_whole(jetstream: JetStreamContext, subject: str, payload: bytes) -> None:
    headers = {"Nats-Msg-Id": uuid4().hex}  # by which JetStream knows a retry from a new message
    while True:
        try:
            await jetstream.publish(subject, payload, headers=headers)
            return
        except TimeoutError:
            continue
        except APIError as error:
            if error.err_code != _STREAM_IS_FULL:
                raise
            # JetStream remembers the id of a message that it had no room for.
            headers = {"Nats-Msg-Id": uuid4().hex}
            await asyncio.sleep(0.2)


class Assembler:
    """A subscription's callback. It hands on each whole message, with the part that is yet to be acknowledged."""

    def __init__(
        self,
        most_bytes: int,
        receive: Callable[[bytes, Msg], Awaitable[None]],
        is_wanted: Callable[[str], bool] = lambda subject: True,
    ) -> None:
        self._most_bytes, self._receive, self._is_wanted = most_bytes, receive, is_wanted
        self._partial: dict[str, bytearray] = {}  # by subject
        self._sequence = 0

    async def take(self, part: Msg) -> None:
        if not part.reply.startswith("$JS.ACK."):
            return
        is_new, self._sequence = (sequence := part.metadata.sequence.stream) > self._sequence, max(
            sequence, self._sequence
        )
        whole = self._joined(part.subject, part.data) if is_new and self._is_wanted(part.subject) else None
        if whole is None:
            await part.ack()
        else:
            await self._receive(whole, part)

    def _joined(self, subject: str, data: bytes) -> bytes | None:
        flags, so_far = data[0] if data else 0, self._partial.pop(subject, None)
        if flags & _FIRST:
            so_far = bytearray()
        if so_far is None or len(so_far) + len(data) > self._most_bytes:
            return None
        so_far += data[1:]
        if flags & _LAST:
            return bytes(so_far)
        self._partial = {key: each for key, each in self._partial.items() if self._is_wanted(key)}
        self._partial[subject] = so_far
        return None
