"""The journal on the disk: every event, and the latest state of every visit."""

import json
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self

import msgpack

from visaged.events import WIRE_VERSION, Event, Outcome, Person
from visaged.journal.highwater import HighWater
from visaged.journal.schema import MIGRATIONS
from visaged.journal.search import EVERYTHING, Query, Sighting, Visit, event_page, visit_page
from visaged.storage import connect, scrub, storage_errors, transaction

_ROLES: tuple[Literal["person", "previous"], ...] = ("person", "previous")
_BATCH = 1000  # events; so that no one else waits long


def numbered(event: Event, seq: int) -> Event:
    return {"v": WIRE_VERSION, "seq": seq, **event}


def with_names(event: Event, name_of: Callable[[str, str | None], str | None]) -> Event:
    """A copy in which each person has the name that `name_of` gives for their id and present name."""
    copy = event.copy()
    for role in _ROLES:
        if (person := event.get(role)) and "name" in person:
            copy[role] = {"id": person["id"], "name": name_of(person["id"], person["name"])}
    return copy


def outcome_after(event: Event) -> Outcome:
    """How a visit stands once this is its latest event."""
    if "outcome" in event:
        return event["outcome"]
    return "known" if event.get("person") else "stranger" if event["type"] == "stranger" else "unclear"


class Journal:
    """Any thread may call it, and several processes may have it open. A search never holds up a write."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "journal.db"
        self.high_water = HighWater(data_dir / "journal.seq")
        with storage_errors(self.path):
            if not self.path.exists():
                self.high_water.create()
        self._writer, self._write_lock = connect(self.path, MIGRATIONS), threading.RLock()
        self._reader, self._read_lock = connect(self.path, MIGRATIONS), threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._write_lock, self._read_lock:
            self._reader.close()
            self._writer.close()

    def set_patience(self, seconds: float) -> None:
        """How long a write waits for another program's."""
        with self._write_lock:
            self._writer.execute(f"PRAGMA busy_timeout = {round(1000 * seconds)}")

    def append(self, event: Event) -> Event:
        return self.extend([event])[0]

    def extend(self, events: Iterable[Event]) -> list[Event]:
        """Writes all or none, numbering those that have no `seq`. Returns them as they may be published."""
        with self._writing() as database:
            seq, written = self.mark("written"), []
            for event in events:
                seq = event.get("seq", seq + 1)
                written.append(numbered(event, seq))
                _insert(database, written[-1])
            _raise_mark(database, "written", seq)
            return _named(written, lambda sql, *values: database.execute(sql, values).fetchall())

    def rename(self, person: Person) -> None:
        with self._writing() as database:
            database.execute(
                "UPDATE people SET name = ? WHERE id = ? AND NOT forgotten", (person.name, person.id)
            )

    def redact(self, person_id: str) -> None:
        """Erases a person's name from the files, and refuses it from now on."""
        with self._writing() as database:
            if database.execute(
                """INSERT INTO people VALUES (?, NULL, true)
                   ON CONFLICT DO UPDATE SET name = NULL, forgotten = true WHERE NOT forgotten""",
                (person_id,),
            ).rowcount:
                # Rows that move between pages leave copies behind. Emptying the table zeroes all its pages.
                people = database.execute("SELECT * FROM people").fetchall()
                database.execute("DELETE FROM people")
                database.executemany("INSERT INTO people VALUES (?, ?, ?)", people)
        with self._write_lock, storage_errors(self.path):
            scrub(self._writer)

    def expire(self, before: float) -> int:
        """Deletes a batch of what is older than `before`, and returns how many events that was."""
        with self._writing() as database:
            gone = database.execute(
                """DELETE FROM events
                   WHERE seq IN (SELECT seq FROM events WHERE time < ? ORDER BY time LIMIT ?)
                   RETURNING seq, time, person, previous""",
                (before, _BATCH),
            ).fetchall()
            if gone:
                seqs, times, people, previous = zip(*gone, strict=True)
                _raise_mark(database, "expired", max(seqs))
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

    def mark(self, name: str) -> int:
        return self.marks().get(name, 0)

    def marks(self) -> dict[str, int]:
        return dict(self._rows("SELECT name, seq FROM marks"))

    def raise_mark(self, name: str, seq: int) -> None:
        with self._writing() as database:
            _raise_mark(database, name, seq)

    def announced(self) -> set[str]:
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

    def fetch(self, seqs: Sequence[int]) -> Iterator[Event]:
        """Holds no transaction as it yields, so a slow reader cannot keep `redact` from emptying the log."""
        for start in range(0, len(seqs), _BATCH):
            yield from self._events(
                "SELECT body FROM json_each(?) CROSS JOIN events ON seq = value ORDER BY key",
                json.dumps(seqs[start : start + _BATCH]),
            )

    def visits(self, query: Query = EVERYTHING, limit: int = 50, after: int | None = None) -> list[Visit]:
        """A page of visits, newest first. For the next, pass the `seq` of its last one as `after`."""
        condition, values = visit_page(query, limit, after)
        return self._visits(f"visits.{condition}", *values)

    def visit(self, visit_id: str) -> Visit | None:
        return next(iter(self._visits("id = ?", visit_id)), None)

    def unfinished(self) -> list[Event]:
        """The latest event of each open visit."""
        return self._events("SELECT body FROM visits JOIN events ON events.seq = latest WHERE open")

    def last_seen(
        self, people: Sequence[str] | None = None, cameras: Sequence[str] | None = None
    ) -> dict[str, Sighting]:
        """By id, each person's latest visit that still stands under their name. None means all."""
        ids = "SELECT id FROM people" if people is None else "SELECT value AS id FROM json_each(:people)"
        there = "true" if cameras is None else "camera IN (SELECT value FROM json_each(:cameras))"
        rows = self._rows(
            f"""SELECT person, camera, time FROM ({ids}) AS wanted
                CROSS JOIN visits INDEXED BY visits_by_person
                WHERE person = wanted.id AND {there} AND started = (
                    SELECT max(started) FROM visits INDEXED BY visits_by_person
                    WHERE person = wanted.id AND {there})""",
            people=json.dumps(people),
            cameras=json.dumps(cameras),
        )
        return {person: Sighting(camera, time) for person, camera, time in rows}

    def _visits(self, condition: str, *values: object) -> list[Visit]:
        rows = self._rows(
            f"""SELECT body, visits.seq, visits.camera, started, open, outcome
                FROM visits JOIN events ON events.seq = latest
                WHERE {condition} ORDER BY started DESC, visits.seq DESC""",
            *values,
        )
        events = _named([msgpack.unpackb(body) for body, *_ in rows], self._rows)
        return [
            Visit(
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
                snapshot=event.get("snapshot"),
            )
            for event, (_, seq, camera, started, is_open, outcome) in zip(events, rows, strict=True)
        ]

    def _events(self, sql: str, *values: object) -> list[Event]:
        return _named([msgpack.unpackb(body) for (body,) in self._rows(sql, *values)], self._rows)

    def _rows(self, sql: str, *values: object, **named: object) -> list[Any]:
        with self._read_lock, storage_errors(self.path):
            return self._reader.execute(sql, named or values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._write_lock, storage_errors(self.path), transaction(self._writer):
            yield self._writer


def _named(events: list[Event], rows: Callable[..., list[Any]]) -> list[Event]:
    ids = list({person["id"] for event in events for role in _ROLES if (person := event.get(role))})
    names = dict(
        rows("SELECT id, name FROM people WHERE id IN (SELECT value FROM json_each(?))", json.dumps(ids))
    )
    return [with_names(event, lambda person_id, _: names.get(person_id)) for event in events]


def _raise_mark(database: sqlite3.Connection, name: str, seq: int) -> None:
    database.execute(
        "INSERT INTO marks VALUES (?, ?) ON CONFLICT DO UPDATE SET seq = max(seq, excluded.seq)", (name, seq)
    )


def _insert(database: sqlite3.Connection, event: Event) -> None:
    row: dict[str, Any] = {**event, "body": msgpack.packb(with_names(event, lambda *_: None))}
    for role in _ROLES:
        person = event.get(role)
        row[role] = person and person["id"]
        if person and person.get("name"):
            database.execute(
                """INSERT INTO people (id, name) VALUES (:id, :name)
                   ON CONFLICT DO UPDATE SET name = :name WHERE name IS NOT :name AND NOT forgotten""",
                person,
            )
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
            row | {"open": event["type"] != "left", "outcome": outcome_after(event)},
        )
