"""Numbers each event and journals it. If writing fails, events wait in memory and are still published."""

import logging
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import msgpack

from visaged.errors import StorageError
from visaged.events import WIRE_VERSION, Event, Gap
from visaged.journal.people import nameless, with_people
from visaged.journal.repair import repair
from visaged.journal.store import Journal, has_ended

log = logging.getLogger(__name__)

MAX_REPLAY_EVENTS = 1000
MAX_WAITING = 50_000  # beyond it, the oldest events that the journal could not take are lost
WRITE_BATCH = 500  # events
_RETRY_BATCH = 100  # while writing fails, since each new event tries again
_BUSY_SECONDS = 2  # for another program's lock; after that, events wait in memory


class Replay(NamedTuple):
    """Each `seq` up to `through` is in `events` or in one of the `gaps`."""

    events: list[Event]
    gaps: list[Gap]
    through: int


def numbered(event: Event, seq: int) -> Event:
    return {"v": WIRE_VERSION, "seq": seq, **event}


class Sequencer:
    """Only the daemon has one. Any thread may call it."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal
        self.latest = max(journal.last_written(), journal.high_water.read())
        self.failure: str | None = None  # why the journal cannot be written
        self.not_durable = 0
        self._waiting: deque[Event] = deque(maxlen=MAX_WAITING)
        self._positions: dict[str, int] = {}  # to be written with the last of those
        self._forgotten = journal.published_as_forgotten()
        self._unredacted: dict[str, str | None] = {}  # by id, the survivor if they were merged
        self._redaction_failing = False
        self._lock, self._repair_lock = threading.RLock(), threading.Lock()
        journal.high_water.record(self.latest)
        journal.set_busy_timeout(_BUSY_SECONDS)

    def record(self, event: Event) -> Event:
        """Returns the event as it is to be published."""
        return self.record_all([event])[0]

    def record_all(self, events: Sequence[Event], positions: Mapping[str, int] | None = None) -> list[Event]:
        """Up to WRITE_BATCH events take one transaction, which advances the journal's `positions` too."""
        msgpack.packb(events)  # raises now for an event that would block all those behind it
        with self._lock:
            events = [self._redacted(numbered(each, seq)) for seq, each in enumerate(events, self.latest + 1)]
            self._waiting += events
            self._positions |= positions or {}
            written = self._write_waiting()
            if written is None:
                self.journal.high_water.record(events[-1]["seq"])
                self.not_durable += len(events)
            self.latest = events[-1]["seq"]
            if written is None:
                return [{**event, "durable": False} for event in events]
            return [self._redacted(event) for event in written[-len(events) :]]

    def forget(self, person_id: str, survivor: str | None = None) -> bool:
        """Erases a name in memory and on the disk. Returns whether `forgotten` has yet to be published."""
        with self._lock:
            if person_id in self._forgotten:
                return False
            self._forgotten.add(person_id)
            self._unredacted[person_id] = survivor
            self._waiting = deque(map(self._redacted, self._waiting), MAX_WAITING)
            self._redact()
            return True

    def catch_up(self) -> None:
        """Retries the redactions and writes that failed."""
        with self._lock:
            error = self._redact()
            if error and not self._redaction_failing:
                log.error("a forgotten name stays in the journal's files until this is fixed: %s", error)
            self._redaction_failing = error is not None
            self._write_waiting()

    def repair(self) -> None:
        """Replaces the journal if it is damaged. Events go on meanwhile, as on a full disk."""
        with self._repair_lock:
            if self.journal.damage:
                self.journal.set_busy_timeout(0)  # also waits for a write that is under way
                repair(self.journal.path.parent, self.journal.reopening)
                with self._lock:
                    self.journal.set_busy_timeout(_BUSY_SECONDS)
                    self.journal.high_water.record(self.latest)
                    self.catch_up()

    def close(self) -> None:
        self.catch_up()
        self.journal.high_water.record(self.latest)  # in case an older journal is put back beside it

    def replay(self, since: int, until: int | None = None, limit: int = MAX_REPLAY_EVENTS) -> Replay:
        with self._lock:
            through = self.latest if until is None else min(until, self.latest)
            waiting = list(islice((each for each in self._waiting if since < each["seq"] <= through), limit))
        waiting = [{**self._redacted(event), "durable": False} for event in waiting]
        if waiting and waiting[0]["seq"] == since + 1:  # so that a damaged journal holds up no sink
            return Replay(waiting, [], waiting[-1]["seq"])
        # Some of those may have been written meanwhile, so the journal is asked only for what precedes them.
        written = self.journal.between(since, waiting[0]["seq"] - 1 if waiting else through, limit)
        events = [self._redacted(event) for event in written + waiting][:limit]
        if len(events) == limit:
            through = events[-1]["seq"]
        expired = self.journal.positions().get("expired", 0)
        gaps = _gaps([since, *(event["seq"] for event in events), through + 1], expired)
        return Replay(events, gaps, through)

    def unwritten(self) -> list[Event]:
        """The events that the journal has yet to take."""
        with self._lock:
            return list(self._waiting)

    def open_visits(self) -> list[Event]:
        """The latest event of each open visit, counting the events that the journal has yet to take."""
        with self._lock:
            events = [*self.journal.open_visits(), *self._waiting]
        latest = {event["visit"]: event for event in events if "visit" in event}
        return [event for event in latest.values() if not has_ended(event)]

    def _redact(self) -> StorageError | None:
        """Does not wait for readers, since that would block publishing. `catch_up` tries again."""
        for person_id, survivor in list(self._unredacted.items()):
            try:
                if survivor:
                    self.journal.merge(person_id, survivor)
                else:
                    self.journal.redact(person_id, timeout=0)
            except StorageError as error:
                return error
            del self._unredacted[person_id]
        return None

    def _write_waiting(self) -> list[Event] | None:
        """Returns the events as they were written, if all were."""
        written = []
        try:
            while self._waiting:
                batch = list(islice(self._waiting, _RETRY_BATCH if self.failure else WRITE_BATCH))
                is_last = len(batch) == len(self._waiting)
                written += self.journal.write(batch, self._positions if is_last else None)
                for _ in batch:
                    self._waiting.popleft()
            self._positions = {}
        except StorageError as error:
            if self.failure is None:
                log.error("cannot write the journal, so events are marked `durable: false`: %s", error)
                self.journal.set_busy_timeout(0)
            self.failure = str(error)
            return None
        if self.failure:
            log.info("the journal can be written again")
            self.failure = None
            self.journal.set_busy_timeout(_BUSY_SECONDS)
            self.journal.high_water.record(self.latest)
        return written

    def _redacted(self, event: Event) -> Event:
        """The journal drops forgotten names too, but only once it could be written."""
        return with_people(
            event, lambda person: nameless(person) if person["id"] in self._forgotten else person
        )


def _gaps(present: list[int], expired: int) -> list[Gap]:
    gaps = []
    for before, after in pairwise(present):
        gaps += [
            Gap(before + 1, min(after - 1, expired), "expired"),
            Gap(max(before, expired) + 1, after - 1, "lost"),
        ]
    return [gap for gap in gaps if gap.first <= gap.last]
