"""Leases, as keys that expire in a JetStream bucket. Each gives its holder a name, and its free cameras."""

import math
from contextlib import suppress

from nats.js import JetStreamContext
from nats.js.api import StorageType
from nats.js.errors import KeyNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from visaged.cluster.protocol import HOLD_SECONDS, LEASE_SECONDS
from visaged.journal.clock import uptime

BUCKET = "visaged_leases"


async def ensure_bucket(jetstream: JetStreamContext) -> KeyValue:
    return await jetstream.create_key_value(
        bucket=BUCKET, ttl=LEASE_SECONDS, storage=StorageType.MEMORY, direct=True, max_value_size=1000
    )


async def holders(jetstream: JetStreamContext) -> set[str]:
    info = await jetstream.stream_info(f"KV_{BUCKET}", subjects_filter=">")
    return {subject.removeprefix(f"$KV.{BUCKET}.") for subject in info.state.subjects or ()}


class Lease:
    def __init__(self, name: str, holder: str) -> None:
        self._ends = self._last_ended = -math.inf  # in `uptime`, which goes on while the machine sleeps
        self._name, self._holder = name, holder.encode()
        self._revision = self._term = 0
        self._bucket: KeyValue | None = None

    @property
    def term(self) -> int | None:
        """None while it is not held. It is another number after each lapse."""
        return self._term if uptime() < self._ends else None

    @property
    def lapsed(self) -> float:
        """When its latest term to have ended did so."""
        return self._ends if self.term is None else self._last_ended

    async def renew(self, bucket: KeyValue) -> bool:
        """False if someone else holds it."""
        asked = uptime()  # the server counts from a later moment
        try:
            self._revision = await bucket.update(self._name, self._holder, self._revision)
        except KeyWrongLastSequenceError:
            if not await self._take(bucket):
                return False
        if self.term is None:
            self._term, self._last_ended = self._term + 1, self._ends
        self._ends, self._bucket = asked + HOLD_SECONDS, bucket
        return True

    async def release(self) -> None:
        if self._bucket and self.term is not None:
            self._ends = -math.inf
            await self._bucket.delete(self._name)

    async def _take(self, bucket: KeyValue) -> bool:
        """It has expired or was released, or the reply to a renewal was lost."""
        with suppress(KeyWrongLastSequenceError):
            try:
                entry = await bucket.get(self._name)
            except KeyNotFoundError:
                self._revision = await bucket.create(self._name, self._holder)
                return True
            if entry.value == self._holder:
                self._revision = await bucket.update(self._name, self._holder, entry.revision)
                return True
        return False
