"""Private, durable, versioned SQLite files: the gallery and the journal."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from visaged.errors import StorageError

BUSY_SECONDS = 30  # how long to wait for another process's write, or for its read to end
# Damage for which SQLite has no code of its own.
_DAMAGE_MESSAGES = ("unsupported file format", "Could not decode to UTF-8")
_connect = partial(sqlite3.connect, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)


class DamagedError(StorageError):
    """A database file is corrupt."""


@contextmanager
def storage_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # the low byte is the primary code
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB) or str(error).startswith(_DAMAGE_MESSAGES):
            raise DamagedError(f"{path}: {str(error).partition(' column ')[0]}") from error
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


def is_read_only(path: Path) -> bool:
    """Whether this process may not write a database, or make its log beside it."""
    return any(each.exists() and not os.access(each, os.W_OK) for each in (path.parent, path))


def require_writable(path: Path) -> None:
    if is_read_only(path):
        raise StorageError(f"{path} cannot be changed: it or its folder is read-only")


def connect(path: Path, migrations: Sequence[str]) -> sqlite3.Connection:
    """Opens a database at version `len(migrations)`; script N takes it from version N to N + 1.

    Each statement outside `transaction` commits by itself. Any thread may use the connection, one at a time.
    A read-only database stays at its version, so commands that only read must not need a later one.
    """
    with storage_errors(path):
        if is_read_only(path):
            return _connect_read_only(path, migrations)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The log takes the database's mode. Closing a file that SQLite has open would drop its locks.
        if not path.exists():
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        connection = _connect(path)
        try:
            _prepare(connection, path, migrations)
        except BaseException:
            connection.close()
            raise
    return connection


def _connect_read_only(path: Path, migrations: Sequence[str]) -> sqlite3.Connection:
    if not path.exists():
        connection = _connect(":memory:")
        connection.executescript(";".join([*migrations, "PRAGMA query_only = ON"]))
        return connection
    # SQLite wants to make the log and its index, even to read. Without a log, the file is all there is.
    # A log without its index, as in a copy, is read through an index in memory, which takes these settings.
    has_log, has_index = (Path(f"{path}-{suffix}").exists() for suffix in ("wal", "shm"))
    options = "immutable=1" if not has_log else "mode=ro" if has_index else "mode=ro&vfs=unix-none"
    connection = _connect(f"{path.absolute().as_uri()}?{options}", uri=True)
    try:
        if not has_index:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        connection.execute("PRAGMA temp_store = MEMORY")
        _version(connection, path, migrations)
    except BaseException:
        connection.close()
        raise
    return connection


def _version(connection: sqlite3.Connection, path: Path, migrations: Sequence[str]) -> int:
    found: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if found > len(migrations):
        raise StorageError(
            f"{path} was written by a newer visaged (format {found}; this one reads {len(migrations)}): "
            "upgrade visaged, or restore a backup"
        )
    return found


def _prepare(connection: sqlite3.Connection, path: Path, migrations: Sequence[str]) -> None:
    outdated = _version(connection, path, migrations) < len(migrations)
    for pragma in ("synchronous = FULL", "secure_delete = ON", "foreign_keys = ON", "temp_store = MEMORY"):
        connection.execute(f"PRAGMA {pragma}")
    _use_write_ahead_log(connection)
    if outdated:
        with transaction(connection):
            # The version is read again, since another process may have migrated meanwhile.
            for script in migrations[_version(connection, path, migrations) :]:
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


def scrub(connection: sqlite3.Connection, lock: AbstractContextManager[object], timeout: float) -> None:
    """Empties the write-ahead log, which still holds the old pages of whatever was deleted.

    SQLite would keep all writers out while it waited for a reader. So this waits between attempts,
    holding neither the database's lock nor `lock`, which guards the connection.
    """
    deadline = time.monotonic() + timeout
    while True:
        with lock:
            (busy_timeout,) = connection.execute("PRAGMA busy_timeout").fetchone()
            connection.execute("PRAGMA busy_timeout = 0")
            try:
                connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()  # copies while others write
                busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            finally:
                connection.execute(f"PRAGMA busy_timeout = {busy_timeout}")
        if not busy:
            return
        if time.monotonic() >= deadline:
            raise StorageError("another program is reading the database, so erased data is still in its log")
        time.sleep(0.05)
