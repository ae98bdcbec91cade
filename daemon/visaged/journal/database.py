"""The journal's file: its connections, and what is done once it is found to be damaged."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from visaged.errors import StorageError
from visaged.journal.highwater import HighWater
from visaged.journal.schema import MIGRATIONS
from visaged.storage import (
    DamagedError,
    connect,
    is_read_only,
    storage_errors,
    transaction,
)

SET_ASIDE_PREFIX = "journal.db.damaged-"
DRAFT_FOLDER = "journal.repair"  # where a damaged journal's replacement is built
BATCH = 1000  # events; short transactions keep other callers from waiting long


class JournalDatabase:
    """Any thread may call it, and several processes may have it open. A search never holds up a write."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "journal.db"
        self.high_water = HighWater(data_dir / "journal.seq")
        self.damage: str | None = None  # once it is found, nothing more is written until a repair
        self._write_lock, self._pool_lock = threading.RLock(), threading.Lock()
        with storage_errors(self.path):
            if not self.path.exists() and not is_read_only(self.path):
                self.high_water.create()
        self._idle: list[sqlite3.Connection] = []  # read connections; each search takes its own
        self._closed = False
        with self._errors():
            self._writer = connect(self.path, MIGRATIONS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._write_lock, self._pool_lock:
            self._closed = True
            self._disconnect()

    @contextmanager
    def reopening(self) -> Iterator[None]:
        """Blocks all use while the caller replaces the file, and then opens the new one."""
        with self._write_lock, self._pool_lock:
            yield
            writer = connect(self.path, MIGRATIONS)
            self._disconnect()
            self._writer, self.damage = writer, None

    def verify(self, every_page: bool, abandon: Callable[[], bool] = lambda: False) -> None:
        """Looks for damage through a new connection, since the pages that others have cached hide it."""
        with self._errors(), closing(connect(self.path, MIGRATIONS)) as database:
            database.set_progress_handler(abandon, 10_000)
            if every_page and database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise DamagedError(f"{self.path}: database disk image is malformed")

    def set_aside(self) -> list[Path]:
        """The damaged files that repairs have replaced."""
        return sorted(self.path.parent.glob(f"{SET_ASIDE_PREFIX}*"))

    def set_busy_timeout(self, seconds: float) -> None:
        """How long a write waits for another program's lock."""
        with self._write_lock:
            self._writer.execute(f"PRAGMA busy_timeout = {round(1000 * seconds)}")

    def _rows(self, sql: str, *values: object, **by_name: object) -> list[Any]:
        with self._errors():
            with self._pool_lock:
                if self._closed:
                    raise StorageError(f"{self.path} is closed")
                pool = self._idle
                connection = pool.pop() if pool else connect(self.path, MIGRATIONS)
            try:
                return connection.execute(sql, by_name or values).fetchall()
            finally:
                with self._pool_lock:
                    if pool is self._idle:
                        pool.append(connection)
                    else:
                        connection.close()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._write_lock:
            if self.damage:
                raise DamagedError(self.damage)
            with self._errors(), transaction(self._writer):
                yield self._writer

    @contextmanager
    def _errors(self) -> Iterator[None]:
        pool = self._idle
        try:
            with storage_errors(self.path):
                yield
        except DamagedError as error:
            damage = f"{error}; the daemon repairs a damaged journal"
            if pool is self._idle:  # otherwise a repair has replaced the damaged file meanwhile
                self.damage = damage
            raise DamagedError(damage) from error

    def _disconnect(self) -> None:
        for connection in (*self._idle, self._writer):
            connection.close()
        self._idle = []
