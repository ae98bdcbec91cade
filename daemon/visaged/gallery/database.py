"""The gallery's connection: its transactions, its version, and the emptying of its log."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any, Self

from visaged.errors import NotFoundError, StorageError
from visaged.gallery.schema import FORMAT_1_STAND_INS, MIGRATIONS
from visaged.storage import (
    BUSY_SECONDS,
    connect,
    is_read_only,
    require_writable,
    scrub,
    storage_errors,
    transaction,
)


class GalleryDatabase:
    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "gallery.db"
        self._connection = connect(self.path, MIGRATIONS)
        self._lock = threading.RLock()
        self._read_only = is_read_only(self.path)
        self._batching = False  # inside `write_transaction`; guarded by the lock
        self.needs_scrub = False  # a reader has kept erased data in the log
        if not self._rows("PRAGMA table_info(learned)"):  # a read-only gallery stays at format 1
            self._connection.executescript(FORMAT_1_STAND_INS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def version(self) -> int:
        """Rises with each change but learning, which the cameras need not take at once.

        It also rises by itself when an end date passes, so whoever follows it needs no timer.
        """
        query = "SELECT version + (SELECT count(*) FROM people WHERE end_date < ?) FROM state"
        return int(self._rows(query, date.today().isoformat())[0][0])

    @contextmanager
    def read_transaction(self) -> Iterator[None]:
        """Reads inside the block see no change that another process makes meanwhile."""
        with self._lock, self._connection:
            self._rows("BEGIN")
            yield

    def scrub(self, timeout: float = BUSY_SECONDS) -> None:
        """Empties the write-ahead log. It waits for readers, but blocks no other thread meanwhile."""
        self.needs_scrub = False
        try:
            with storage_errors(self.path):
                scrub(self._connection, self._lock, timeout)
        except StorageError:
            self.needs_scrub = True
            raise

    def scrub_if_due(self) -> None:
        """Tries again where a reader outlasted an earlier `scrub`."""
        if self.needs_scrub:
            with suppress(StorageError):
                self.scrub(timeout=0)

    @contextmanager
    def write_transaction(self) -> Iterator[None]:
        """Adds and edits inside the block reach the disk together at its end, or not at all."""
        with self._writing():
            self._batching = True
            try:
                yield
            finally:
                self._batching = False

    @contextmanager
    def _writing(self, is_change: bool = True) -> Iterator[sqlite3.Connection]:
        """A change raises the version. Learning is not one, nor is filling the cache of features."""
        with self._lock:
            if self._batching:
                yield self._connection
                return
            if is_change:
                require_writable(self.path)
            with storage_errors(self.path), transaction(self._connection):
                before, version = self._connection.total_changes, self.version()
                yield self._connection
                if is_change and self._connection.total_changes > before:
                    self._connection.execute("UPDATE state SET version = ?", (version + 1,))

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, storage_errors(self.path):
            return self._connection.execute(query, values).fetchall()

    def _row(self, kind: str, query: str, key: str | int) -> Any:
        rows = self._rows(query, str(key))  # as text, since a typed number may not fit SQLite's integers
        if not rows:
            raise NotFoundError(f"the gallery has no {kind} {key}")
        return rows[0]
