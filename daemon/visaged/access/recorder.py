"""The daemon's way into the audit log. It counts repeats in memory, so that they cost no write."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from visaged.access.audit import AuditLog
from visaged.access.entries import Attempt, Entry, Subject
from visaged.errors import StorageError

log = logging.getLogger(__name__)

MAX_STRANGERS = 20  # entries in one period for those with no token; the rest merge by action and status
MAX_ADDRESSED = 1000  # entries in one period; further ones leave the address out, and so merge
MAX_UNWRITTEN = 10_000  # entries that wait while the disk is full
_REST_SECONDS = 0.2  # between writes, since a page asks for all its pictures together
_COUNT_SECONDS = 60  # how long a mere repeat may wait to be written


class Recorder:
    """Any thread may call it. It never raises: a full disk must not stop what is being recorded."""

    def __init__(self, data_dir: Path, keep_days: float) -> None:
        self._data_dir, self._keep_days = data_dir, keep_days
        self._log: AuditLog | None = None
        self._unwritten: list[Entry] = []
        self._open: dict[Attempt, Entry] = {}  # those of the unwritten that take repeats
        self._period: int | None = None
        self._seen: dict[Attempt, set[Subject]] = {}  # in this period
        self._lock, self._write_lock = threading.Lock(), threading.Lock()
        self._news, self._stopping = threading.Event(), threading.Event()
        self.failure: str | None = None  # why the latest write failed, if it did

    @contextmanager
    def running(self) -> Iterator[None]:
        """Writes on a thread of its own until the block ends."""
        self.flush()
        thread = threading.Thread(target=self._write_on, name="audit", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self._news.set()
            thread.join()
            self.flush()
            with self._write_lock:
                self._disconnect()

    def note(self, entry: Entry) -> None:
        """Does no I/O. What is new is written within a moment, and the count of repeats within a minute."""
        with self._lock:
            if entry.period is None:
                self._queue(entry)
                self._news.set()
            else:
                self._note_repeatable(entry)

    def flush(self) -> None:
        with self._write_lock:
            with self._lock:
                entries, self._unwritten, self._open = self._unwritten, [], {}
            try:
                self._connected().write(entries)
            except StorageError as error:
                if self.failure is None:
                    log.error("the audit log cannot be written, so its entries wait in memory: %s", error)
                self.failure = str(error)
                self._disconnect()  # a damaged file may be moved away meanwhile
                with self._lock:
                    self._unwritten = [*entries, *self._unwritten][:MAX_UNWRITTEN]
            else:
                self.failure = None

    def _note_repeatable(self, entry: Entry) -> None:
        if entry.period != self._period:
            self._period, self._seen, self._open = entry.period, {}, {}
        attempt = entry.attempt = self._within_limits(entry.attempt)
        if attempt not in self._seen or not entry.subjects <= self._seen[attempt]:
            self._seen.setdefault(attempt, set()).update(entry.subjects)
            self._news.set()
        if attempt in self._open:
            self._open[attempt].absorb(entry)
        else:
            self._open[attempt] = entry
            self._queue(entry)

    def _within_limits(self, attempt: Attempt) -> Attempt:
        """A client can vary its address without end, and each would be an entry."""
        if attempt in self._seen:
            return attempt
        if _is_stranger(attempt) and sum(map(_is_stranger, self._seen)) >= MAX_STRANGERS:
            return attempt._replace(address=None, operation="other")
        return attempt if len(self._seen) < MAX_ADDRESSED else attempt._replace(address=None)

    def _queue(self, entry: Entry) -> None:
        if len(self._unwritten) < MAX_UNWRITTEN:
            self._unwritten.append(entry)

    def _write_on(self) -> None:
        while not self._stopping.wait(_REST_SECONDS):
            self._news.wait(_COUNT_SECONDS)
            self._news.clear()
            self.flush()

    def _connected(self) -> AuditLog:
        if self._log is None:
            self._log = AuditLog(self._data_dir)
            self._log.keep_for(self._keep_days)
        return self._log

    def _disconnect(self) -> None:
        if self._log:
            self._log.close()
        self._log = None


def _is_stranger(attempt: Attempt) -> bool:
    return attempt.actor is None and attempt.outcome == "refused"
