"""The audit log: who did or tried what, to whom, and when."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from msgspec.json import decode

from visaged.access.entries import Action, Attempt, AuditOutcome, Entry
from visaged.events import Person
from visaged.settings.service import AuditSettings
from visaged.storage import connect, storage_errors, transaction

AuditRecord = dict[str, Any]  # a line of `visaged audit --json`
Merged = Mapping[str, str]  # for the id of a record that was merged away, the id that stands for it now
_NO_MERGES: Merged = {}

MIGRATIONS = (
    f"""
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        time REAL NOT NULL, last REAL NOT NULL, count INTEGER NOT NULL,
        actor TEXT, via TEXT NOT NULL, action TEXT NOT NULL, operation TEXT NOT NULL,
        outcome TEXT NOT NULL, status INTEGER NOT NULL, address TEXT, sudo_user TEXT,
        repeats BLOB UNIQUE  -- the same for all that merge into this entry
    );
    CREATE INDEX entries_by_age ON entries (last);
    CREATE TABLE subjects (
        entry INTEGER NOT NULL REFERENCES entries ON DELETE CASCADE, kind TEXT NOT NULL, id TEXT NOT NULL,
        PRIMARY KEY (entry, kind, id)
    ) WITHOUT ROWID;
    CREATE INDEX subjects_by_person ON subjects (id) WHERE kind = 'person';
    -- Kept here, so that a command that is run without the daemon's settings does not expire entries early.
    CREATE TABLE retention (days REAL NOT NULL);
    INSERT INTO retention VALUES ({AuditSettings.model_fields["keep_days"].default})
    """,
)

_COLUMNS = ("time", "last", "count", *Attempt._fields)
_WRITE = f"""INSERT INTO entries ({", ".join(_COLUMNS)}, repeats) VALUES ({"?, " * len(_COLUMNS)} ?)
    ON CONFLICT (repeats) DO UPDATE SET last = max(last, excluded.last), count = count + excluded.count
    RETURNING id"""
_EXPIRY = ":now - 86400 * (SELECT days FROM retention)"
# The ids of an entry's people, and its other subjects, as two JSON arrays.
_SUBJECTS = """(SELECT json_group_array(id) FROM subjects WHERE entry = entries.id AND kind = 'person'),
    (SELECT json_group_array(json_array(kind, id)) FROM subjects
     WHERE entry = entries.id AND kind != 'person')"""
_CONDITIONS = {
    "person": """id IN (SELECT entry FROM subjects
                        WHERE kind = 'person' AND id IN (SELECT value FROM json_each(:own_ids)))""",
    "actor": "(actor = :actor COLLATE NOCASE OR sudo_user = :actor COLLATE NOCASE)",
    "action": "action = :action",
    "outcome": "outcome = :outcome",
    "since": "last >= :since",
    "until": "time < :until",
    "after": "id < :after",
}


@dataclass(frozen=True)
class AuditQuery:
    person: str | None = None  # an id
    actor: str | None = None
    action: Action | None = None
    outcome: AuditOutcome | None = None
    since: float | None = None  # Unix seconds, included
    until: float | None = None  # excluded
    after: int | None = None  # the id of the last entry of the page before


class AuditLog:
    """Any number of processes may use it, each from one thread at a time."""

    def __init__(self, data_dir: Path) -> None:
        self.path = audit_file(data_dir)
        self._connection = connect(self.path, MIGRATIONS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def keep_for(self, days: float) -> None:
        with self._writing() as database:
            database.execute("UPDATE retention SET days = ?1 WHERE days != ?1", (days,))

    def write(self, entries: Iterable[Entry]) -> None:
        """All or none. It also deletes the entries that have expired."""
        with self._writing() as database:
            for entry in entries:
                row = (entry.time, entry.last, entry.count, *entry.attempt, _repeats(entry))
                ((number,),) = database.execute(_WRITE, row).fetchall()
                subjects = ((number, *subject) for subject in entry.subjects)
                database.executemany("INSERT OR IGNORE INTO subjects VALUES (?, ?, ?)", subjects)
            database.execute(f"DELETE FROM entries WHERE last < {_EXPIRY}", {"now": time.time()})

    def search(
        self, query: AuditQuery, names: Mapping[str, str], limit: int = -1, merged: Merged = _NO_MERGES
    ) -> list[AuditRecord]:
        """Newest first, with `names` by id. A search for one person mentions no one else."""
        given = {key: value for key, value in asdict(query).items() if value is not None}
        conditions = " AND ".join([f"+last >= {_EXPIRY}", *(_CONDITIONS[key] for key in given)])
        sought = query.person and merged.get(query.person, query.person)
        own_ids = [sought, *(each for each, survivor in merged.items() if survivor == sought)]
        keys, subjects = ("id", *_COLUMNS), "'[]', '[]'" if query.person else _SUBJECTS

        def described(row: tuple[Any, ...]) -> AuditRecord:
            record = dict(zip(keys, row, strict=False))
            own = [query.person] if query.person else sorted(decode(row[-2]))
            ids = dict.fromkeys(map(merged.get, own, own))
            record["people"] = [{"id": each, "name": names.get(each)} for each in ids]
            record["things"] = [{"kind": kind, "id": each} for kind, each in sorted(decode(row[-1]))]
            return record

        with storage_errors(self.path):
            rows = self._connection.execute(
                f"""SELECT {", ".join(keys)}, {subjects} FROM entries
                    WHERE {conditions} ORDER BY id DESC LIMIT :limit""",
                given | {"now": time.time(), "limit": limit, "own_ids": json.dumps(own_ids)},
            )
            return list(map(described, rows.fetchall()))

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with storage_errors(self.path), transaction(self._connection):
            yield self._connection


def audit_file(data_dir: Path) -> Path:
    return data_dir / "audit.db"


def entries_about(data_dir: Path, person: Person, merged: Merged = _NO_MERGES) -> list[AuditRecord]:
    """For an access request: all that concern this person, oldest first, with no mention of any other."""
    with AuditLog(data_dir) as log:
        return log.search(AuditQuery(person=person.id), {person.id: person.name}, merged=merged)[::-1]


def _repeats(entry: Entry) -> bytes | None:
    if entry.period is None:
        return None
    return hashlib.blake2b(repr((entry.period, *entry.attempt)).encode(), digest_size=12).digest()
