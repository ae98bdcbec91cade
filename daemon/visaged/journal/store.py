"""The journal on the disk: every event, and the latest state of every visit."""

import json
import math
import shutil
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import date
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, TypeVar

import msgpack
import msgspec

from visaged.errors import InputError, NotFoundError, StorageError
from visaged.events import Event, LastSeen, Outcome, Person, PersonField, Query, VisitSummary
from visaged.journal.highwater import HighWater
from visaged.journal.outline import Outlines, outline_of
from visaged.journal.people import (
    after_merges,
    erase_person,
    field_from,
    merge_person,
    named,
    nameless,
    note_people,
    person_columns,
    rewrite_people,
    update_person,
    with_names,
    with_people,
)
from visaged.journal.schema import MIGRATIONS
from visaged.journal.search import EVERYTHING, DaySeen, days_seen, event_page, visit_page, visits_by_start
from visaged.storage import (
    BUSY_SECONDS,
    DamagedError,
    connect,
    is_read_only,
    scrub,
    storage_errors,
    transaction,
)

T = TypeVar("T")

SET_ASIDE_PREFIX = "journal.db.damaged-"
DRAFT_FOLDER = "journal.repair"  # where a damaged journal's replacement is built
_RECENT_DAYS = 2
_BATCH = 1000  # events; short transactions keep other callers from waiting long


def outcome_after(event: Event) -> Outcome:
    """A visit's outcome, given its latest event."""
    if "outcome" in event:
        return event["outcome"]
    return "known" if event.get("person") else "stranger" if event["type"] == "stranger" else "unclear"


def face_seen_by(event: Event) -> bool:
    """Whether a visit is known to have shown a face, given its latest event. Any verdict needs one."""
    return event.get("face_seen", True)


def has_ended(event: Event) -> bool:
    """Whether a visit is over, given its latest event."""
    return event["type"] == "left" or event.get("past", False)


class Journal:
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

    def write(self, events: Sequence[Event], positions: Mapping[str, int] | None = None) -> list[Event]:
        """Writes numbered events, all or none. Returns them with each person's present record."""
        with self._writing() as database:

            def rows(sql: str, *values: object) -> list[Any]:
                return database.execute(sql, values).fetchall()

            events = after_merges(events, rows)
            for event in events:
                _insert(database, event)
            for name, number in {"written": events[-1]["seq"], **(positions or {})}.items():
                _advance(database, name, number)
            return named(events, rows)

    def update(self, *people: Person) -> None:
        """The only way to change a name, an external id or groups. Past events take them too."""
        with self._writing() as database:
            for person in people:
                update_person(database, person.as_field())

    def update_stale(self, people: Iterable[Person]) -> None:
        """Updates those whom the journal holds with another record, or with none."""
        held = self._people()
        if stale := [each for each in people if each.id in held and held[each.id] != each.as_field()]:
            self.update(*stale)

    def merge(self, person_id: str, survivor: str) -> None:
        """Their events and visits become the survivor's, as do any that come later."""
        with self._writing() as database:
            merge_person(database, person_id, survivor)

    def redact(self, person_id: str, timeout: float = BUSY_SECONDS) -> None:
        """Erases all but a person's id from the files, for good. `timeout` is the wait for readers."""
        with self._writing() as database:
            if erase_person(database, person_id):
                rewrite_people(database)
        with self._errors():
            # A name cannot be erased from a damaged file with any certainty, so the whole file goes.
            for file in self.set_aside():
                file.unlink(missing_ok=True)
            shutil.rmtree(self.path.with_name(DRAFT_FOLDER), ignore_errors=True)
            scrub(self._writer, self._write_lock, timeout)

    def expire(self, before: float) -> int:
        """Deletes a batch of what is older than `before`, and returns how many events that was."""
        with self._errors():
            for file in self.set_aside():
                if file.stat().st_mtime < before:
                    file.unlink()
        with self._writing() as database:
            gone = database.execute(
                """DELETE FROM events
                   WHERE seq IN (SELECT seq FROM events WHERE time < ? ORDER BY time LIMIT ?)
                   RETURNING seq, time, person, previous""",
                (before, _BATCH),
            ).fetchall()
            if gone:
                seqs, times, people, previous = zip(*gone, strict=True)
                _advance(database, "expired", max(seqs))
                database.execute(
                    "DELETE FROM visits WHERE started <= ? AND latest NOT IN (SELECT seq FROM events)",
                    (max(times),),
                )
                database.executemany(
                    """DELETE FROM people WHERE id = ? AND NOT forgotten
                       AND NOT EXISTS (SELECT * FROM events WHERE person = id)
                       AND NOT EXISTS (SELECT * FROM events WHERE previous = id)""",
                    [(person,) for person in {*people, *previous}],
                )
            return len(gone)

    def last_written(self) -> int:
        """The highest `seq` that is on the disk, or was before it expired."""
        return self.positions().get("written", 0)

    def positions(self) -> dict[str, int]:
        """The highest `seq` that is "written", "expired", or handled by each "sink:NAME".

        Each "worker:NAME" has the number of that worker's last message to be journalled.
        """
        return dict(self._rows("SELECT name, seq FROM marks"))

    def advance(self, name: str, seq: int) -> None:
        with self._writing() as database:
            _advance(database, name, seq)

    def published_as_forgotten(self) -> set[str]:
        """The ids of those whose `forgotten` event has been written."""
        return {person for (person,) in self._rows("SELECT person FROM announced")}

    def people(self) -> list[Person]:
        """Everyone whom the journal names."""
        return [Person(*row) for row in self._rows("SELECT id, name FROM people WHERE name IS NOT NULL")]

    def between(self, after: int, through: int, limit: int) -> list[Event]:
        return self._events(
            "SELECT body FROM events WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?", after, through, limit
        )

    def first_since(self, time: float) -> int | None:
        """The lowest `seq` among the events captured from that time on."""
        ((seq,),) = self._rows("SELECT min(seq) FROM events INDEXED BY events_by_time WHERE time >= ?", time)
        return None if seq is None else int(seq)

    def search(self, query: Query = EVERYTHING, limit: int = 100, after: int | None = None) -> list[Event]:
        """A page of events, newest first. For the next, pass the `seq` of its last one as `after`."""
        return list(self.fetch(self.matches(query, limit, after)))

    def matches(self, query: Query, limit: int = -1, after: int | None = None) -> list[int]:
        """The `seq` of each event that fits, newest first."""
        sql, values = event_page(query, limit, after)
        return [seq for _, seq in self._rows(sql, *values)]

    def matches_by_seq(self, query: Query, limit: int = -1) -> list[int]:
        """As `matches`, in rising order. They come as one value, which is far quicker than a row each."""
        sql, values = event_page(query, limit)
        ((seqs,),) = self._rows(f"SELECT json_group_array(seq) FROM ({sql})", *values)
        return sorted(msgspec.json.decode(seqs))

    def fetch(self, seqs: Sequence[int]) -> Iterator[Event]:
        """Holds no transaction as it yields, so a slow reader cannot keep `redact` from emptying the log."""
        for start in range(0, len(seqs), _BATCH):
            yield from self._events(
                "SELECT body FROM json_each(?) CROSS JOIN events ON seq = value ORDER BY key",
                json.dumps(seqs[start : start + _BATCH]),
            )

    def outlines(self, seqs: Sequence[int]) -> Iterator[Outlines]:
        """As `fetch`, a batch at a time, for `seqs` that rise."""
        for start in range(0, len(seqs), _BATCH):
            rows = self._rows(
                "SELECT body FROM json_each(?) CROSS JOIN events ON seq = value",
                json.dumps(seqs[start : start + _BATCH]),
            )
            yield with_names(sorted(self._decoded(rows, outline_of), key=attrgetter("seq")), self._rows)

    def visits(
        self, query: Query = EVERYTHING, limit: int = 50, after: int | None = None
    ) -> list[VisitSummary]:
        """A page of visits, last begun first. For the next, pass the `seq` of its last one as `after`."""
        condition, values = visit_page(query, limit, after)
        return self._visits(f"visits.{condition}", *values)

    def visit_matches(self, query: Query, limit: int = -1) -> list[int]:
        """The `seq` of each visit that fits, last begun first."""
        sql, values = visits_by_start(query, limit)
        return [seq for (seq,) in self._rows(sql, *values)]

    def fetch_visits(self, seqs: Sequence[int]) -> Iterator[VisitSummary]:
        for start in range(0, len(seqs), _BATCH):
            batch = seqs[start : start + _BATCH]
            found = self._visits("visits.seq IN (SELECT value FROM json_each(?))", json.dumps(batch))
            by_seq = {visit["seq"]: visit for visit in found}
            yield from (by_seq[seq] for seq in batch if seq in by_seq)

    def days_seen(self, query: Query, at_least: int = 0) -> list[DaySeen]:
        """Oldest first: all of them, or the newest if those are `at_least` so many."""
        people = self._people()

        def seen(lasting_to: float) -> list[DaySeen]:
            sql, values = days_seen(query, lasting_to)
            rows = self._rows(sql, *values)
            return [DaySeen(day, people[person], *rest) for day, person, *rest in rows if person in people]

        for latest in self.fetch_visits(self.visit_matches(query, 1) if at_least else []):
            cutoff = latest["started"] - _RECENT_DAYS * 86400
            partial = date.fromtimestamp(cutoff).isoformat()
            if len(recent := [each for each in seen(cutoff) if each.day > partial]) >= at_least:
                return recent
        return seen(-math.inf)

    def _people(self) -> dict[str, PersonField]:
        return {row[0]: field_from(row) for row in self._rows("SELECT * FROM people WHERE NOT forgotten")}

    def visit(self, visit_id: str) -> VisitSummary | None:
        return next(iter(self._visits("id = ?", visit_id)), None)

    def visit_starting(self, start: str) -> str:
        """The id of the one visit whose id starts so."""
        start = start.strip().lower().encode(errors="replace").decode()
        ids = self._rows("SELECT id FROM visits WHERE id BETWEEN ? AND ? LIMIT 2", start, f"{start}~")
        if not ids:
            raise NotFoundError(f"the journal has no visit {start!r}")
        if len(ids) > 1 and ids[0] != (start,):
            raise InputError(f"more than one visit's id starts with {start!r}: give more of it")
        return str(ids[0][0])

    def latest_of(self, visit_id: str) -> Event | None:
        found = self._events(
            "SELECT body FROM visits JOIN events ON events.seq = latest WHERE id = ?", visit_id
        )
        return found[0] if found else None

    def events_of(self, visit_id: str) -> list[Event]:
        """In order. No index has the visit, so the bodies between its first and its last are searched."""
        found = self._events(
            """SELECT body FROM visits CROSS JOIN events ON events.seq BETWEEN visits.seq AND latest
               WHERE id = ? AND instr(body, CAST(id AS BLOB)) ORDER BY events.seq""",
            visit_id,
        )
        return [event for event in found if event.get("visit") == visit_id]

    def visits_lasting(self, camera: str, began: tuple[float, float], time: float, seq: int) -> list[str]:
        """The ids of a camera's visits that began in a span, and lasted until a time or beyond a `seq`."""
        sql = """SELECT id FROM visits INDEXED BY visits_by_started
                 WHERE camera = ? AND started BETWEEN ? AND ? AND (open OR time >= ? OR latest > ?)"""
        return [visit_id for (visit_id,) in self._rows(sql, camera, *began, time, seq)]

    def open_visits(self) -> list[Event]:
        """The latest event of each open visit."""
        return self._events("SELECT body FROM visits JOIN events ON events.seq = latest WHERE open")

    def last_seen(
        self, people: Sequence[str] | None = None, cameras: Sequence[str] | None = None
    ) -> dict[str, LastSeen]:
        """By id, each person's latest visit that was not corrected to someone else. None means all."""
        ids = "SELECT id FROM people" if people is None else "SELECT value AS id FROM json_each(:people)"
        there = "true" if cameras is None else "camera IN (SELECT value FROM json_each(:cameras))"
        rows = self._rows(
            f"""SELECT person, camera, time FROM ({ids}) AS wanted
                CROSS JOIN visits ON seq = (
                    SELECT seq FROM visits INDEXED BY visits_by_person
                    WHERE person = wanted.id AND {there} ORDER BY seq DESC LIMIT 1)""",
            people=json.dumps(people),
            cameras=json.dumps(cameras),
        )
        return {person: LastSeen(camera, time) for person, camera, time in rows}

    def _visits(self, condition: str, *values: object) -> list[VisitSummary]:
        rows = self._rows(
            f"""SELECT body, visits.seq, visits.camera, started, open, outcome
                FROM visits JOIN events ON events.seq = latest
                WHERE {condition} ORDER BY visits.seq DESC""",
            *values,
        )
        events = self._unpacked(rows)
        spoofs = {
            event["visit"]: event
            for latest, (_, first, *_) in zip(events, rows, strict=True)
            if latest.get("live") is False
            for event in self._events(
                "SELECT body FROM events NOT INDEXED WHERE seq BETWEEN ? AND ? AND type = 'spoof'",
                first,
                latest["seq"],
            )
        }
        return [
            VisitSummary(
                visit=event["visit"],
                seq=seq,
                camera=camera,
                started=started,
                time=event["time"],
                open=bool(is_open),
                outcome=outcome,
                person=event.get("person"),
                distance=event.get("distance"),
                similarity=event.get("similarity"),
                live=event.get("live"),
                face_seen=face_seen_by(event),
                spoof=event["visit"] in spoofs,
                resembles=spoofs.get(event["visit"], event).get("resembles"),
                snapshot=event.get("snapshot"),
            )
            for event, (_, seq, camera, started, is_open, outcome) in zip(events, rows, strict=True)
        ]

    def _events(self, sql: str, *values: object) -> list[Event]:
        return self._unpacked(self._rows(sql, *values))

    def _unpacked(self, rows: list[Any]) -> list[Event]:
        return named(self._decoded(rows, msgpack.unpackb), self._rows)

    def _decoded(self, rows: list[Any], decode: Callable[[bytes], T]) -> list[T]:
        """Each row begins with an event's body."""
        with self._errors():
            try:
                return [decode(row[0]) for row in rows]
            except (ValueError, TypeError, msgspec.DecodeError):
                raise DamagedError(f"{self.path}: an event cannot be read") from None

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


def _advance(database: sqlite3.Connection, name: str, seq: int) -> None:
    database.execute(
        "INSERT INTO marks VALUES (?, ?) ON CONFLICT DO UPDATE SET seq = max(seq, excluded.seq)", (name, seq)
    )


def _insert(database: sqlite3.Connection, event: Event) -> None:
    body = msgpack.packb(with_people(event, nameless))
    row: dict[str, Any] = {**event, **person_columns(event), "body": body}
    note_people(database, event)
    database.execute(
        "INSERT INTO events VALUES (:seq, :time, :type, :camera, :person, :previous, :body)", row
    )
    if event["type"] == "forgotten":
        database.execute("INSERT OR IGNORE INTO announced VALUES (:person)", row)
    if "visit" in event:
        database.execute(
            """INSERT INTO visits
               VALUES (:seq, :visit, :camera, :time, :seq, :time, :open, :outcome, :person)
               ON CONFLICT (id) DO UPDATE
               SET latest = :seq, time = :time, open = :open, outcome = :outcome, person = :person""",
            row | {"open": not has_ended(event), "outcome": outcome_after(event)},
        )
