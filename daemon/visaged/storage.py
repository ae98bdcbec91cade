"""Private, durable, versioned SQLite files: the gallery and the journal."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from visaged.errors import StorageError

BUSY_SECONDS = 30  # how long to wait for another process's write


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        hint = " (is the disk full?)" if "disk I/O error" in str(error) else ""
        raise StorageError(f"{path}: {error}{hint}") from error
    except OSError as error:
        raise StorageError(f"{path}: {error.strerror}") from error


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """All of the writes or none, on the disk by the end of the block."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def connect(path: Path, migrations: Sequence[str]) -> sqlite3.Connection:
    """Opens a database at version `len(migrations)`; script N takes it from version N to N + 1.

    Each statement outside `transaction` commits by itself. Any thread may use the connection, one at a time.
    """
    with storage_errors(path):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The log takes the database's mode. Closing a file that SQLite has open would drop its locks.
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        connection = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            _prepare(connection, path, migrations)
        except BaseException:
            connection.close()
            raise
    return connection


def _prepare(connection: sqlite3.Connection, path: Path, migrations: Sequence[str]) -> None:
    def version() -> int:
        found: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if found > len(migrations):
            raise StorageError(
                f"{path} was written by a newer visaged (format {found}; this one reads {len(migrations)}): "
                "upgrade visaged, or restore a backup"
            )
        return found

    outdated = version() < len(migrations)
    for pragma in ("synchronous = FULL", "secure_delete = ON", "foreign_keys = ON", "temp_store = MEMORY"):
        connection.execute(f"PRAGMA {pragma}")
    _use_write_ahead_log(connection)
    if outdated:
        with transaction(connection):
            for script in migrations[version() :]:  # asked again: another process may have been first
                for statement in _statements(script):
                    connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {len(migrations)}")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # When two processes create a database at once, SQLite fails one of these switches without waiting.
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        with transaction(connection):
            pass
        connection.execute("PRAGMA journal_mode = WAL")


def _statements(script: str) -> Iterator[str]:
    """`executescript` would commit the transaction that guards a migration."""
    statement = ""
    for part in script.split(";"):
        statement += f"{part};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""


def scrub(connection: sqlite3.Connection) -> None:
    """Empties the write-ahead log, which still holds the old pages of whatever was deleted."""
    busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    if busy:
        raise StorageError("another program is reading the database, so erased data is still in its log")
