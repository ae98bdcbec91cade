"""Writes the journal: every event, and the latest state of every visit."""

import shutil
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgpack

from visaged.events import Event, Outcome, Person
from visaged.journal.database import BATCH, DRAFT_FOLDER
from visaged.journal.people import (
    after_merges,
    erase_person,
    merge_person,
    named,
    nameless,
    note_people,
    person_columns,
    rewrite_people,
    update_person,
    with_people,
)
from visaged.journal.reader import JournalReader
from visaged.storage import (
    BUSY_SECONDS,
    scrub,
)


def outcome_after(event: Event) -> Outcome:
    """A visit's outcome, given its latest event."""
    if "outcome" in event:
        return event["outcome"]
    return "known" if event.get("person") else "stranger" if event["type"] == "stranger" else "unclear"


def has_ended(event: Event) -> bool:
    """Whether a visit is over, given its latest event."""
    return event["type"] == "left" or event.get("past", False)


class Journal(JournalReader):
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
                (before, BATCH),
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

    def advance(self, name: str, seq: int) -> None:
        with self._writing() as database:
            _advance(database, name, seq)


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
