"""The journal's table of people. Events hold ids alone, and take all else about a person from here."""

import json
import sqlite3
from collections.abc import Callable, Sequence
from itertools import chain
from operator import attrgetter
from typing import Any

import msgpack
import msgspec

from visaged.events import PERSON_KEYS, Event, PersonField
from visaged.journal.outline import Outline, Outlines

Rows = Callable[..., list[Any]]  # runs a query with its values

_THOSE = "id IN (SELECT value FROM json_each(?))"
_UPSERT = """INSERT INTO people (id, name, details) VALUES (?, ?, ?)
    ON CONFLICT DO UPDATE SET name = excluded.name, details = excluded.details WHERE NOT forgotten"""


def with_people(event: Event, replacement: Callable[[PersonField], PersonField]) -> Event:
    """A copy in which each person is replaced. The bare id in a `forgotten` event stays."""
    copy = event.copy()
    for key in PERSON_KEYS:
        if (person := event.get(key)) and "name" in person:
            copy[key] = replacement(person)
    return copy


def nameless(person: PersonField) -> PersonField:
    return {"id": person["id"], "name": None}


def person_columns(event: Event) -> dict[str, str | None]:
    """No event has both `previous` and `resembles`, so one column indexes either."""
    person, other = event.get("person"), event.get("previous") or event.get("resembles")
    return {"person": person["id"] if person else None, "previous": other["id"] if other else None}


def field_from(row: Sequence[Any]) -> PersonField:
    """Of a whole row. One of format 1, in a read-only journal, has no details."""
    person_id, name, _, details, *_ = *row, None
    field: PersonField = {"id": person_id, "name": name}
    if details:
        field.update(msgspec.json.decode(details))
    return field


def named(events: Sequence[Event], rows: Rows) -> list[Event]:
    """With each person's present name, external id and groups."""
    people = {
        row[0]: field_from(row) for row in rows(f"SELECT * FROM people WHERE {_THOSE}", _ids_in(events))
    }

    def present(person: PersonField) -> PersonField:
        return people.get(person["id"]) or nameless(person)

    return [with_people(event, present) for event in events]


def with_names(events: list[Outline], rows: Rows) -> Outlines:
    mentions = chain.from_iterable(filter(None, map(attrgetter(key), events)) for key in PERSON_KEYS)
    names: dict[str, str | None] = dict.fromkeys(map(attrgetter("id"), mentions))
    names.update(rows(f"SELECT id, name FROM people WHERE {_THOSE}", json.dumps(list(names))))
    return Outlines(events, names)


def after_merges(events: Sequence[Event], rows: Rows) -> list[Event]:
    """A camera uses a merged record until it has taken the new gallery."""
    merged = f"SELECT id, survivor FROM people WHERE survivor IS NOT NULL AND {_THOSE}"
    survivors = dict(rows(merged, _ids_in(events)))
    return [_redirected(event, survivors) for event in events]


def note_people(database: sqlite3.Connection, event: Event) -> None:
    """Adds those who are new. It changes no one, since an open visit's events still carry an old record."""
    for key in PERSON_KEYS:
        if (person := event.get(key)) and "name" in person:
            database.execute(f"{_UPSERT} AND name IS NULL", _row_of(person))


def update_person(database: sqlite3.Connection, person: PersonField) -> None:
    database.execute(_UPSERT, _row_of(person))


def erase_person(database: sqlite3.Connection, person_id: str) -> bool:
    """Leaves their id alone, for good. Returns whether there was anything to do."""
    return bool(
        database.execute(
            """INSERT INTO people (id, forgotten) VALUES (?, true)
               ON CONFLICT DO UPDATE SET name = NULL, details = NULL, forgotten = true WHERE NOT forgotten""",
            (person_id,),
        ).rowcount
    )


def rewrite_people(database: sqlite3.Connection) -> None:
    """Rows that move between pages leave copies behind. Emptying the table zeroes all its pages."""
    people = database.execute("SELECT * FROM people").fetchall()
    database.execute("DELETE FROM people")
    database.executemany("INSERT INTO people VALUES (?, ?, ?, ?, ?)", people)


def merge_person(database: sqlite3.Connection, person_id: str, survivor: str) -> None:
    ids = {"id": person_id, "survivor": survivor}
    theirs = "SELECT seq, body FROM events WHERE (person = :id OR previous = :id) AND type != 'forgotten'"
    for seq, body in database.execute(theirs, ids).fetchall():
        event = _redirected(msgpack.unpackb(body), {person_id: survivor})
        database.execute(
            "UPDATE events SET person = :person, previous = :previous, body = :body WHERE seq = :seq",
            person_columns(event) | {"body": msgpack.packb(event), "seq": seq},
        )
    database.execute("UPDATE visits SET person = :survivor WHERE person = :id", ids)
    erase_person(database, person_id)
    database.execute("INSERT OR IGNORE INTO people (id) VALUES (:survivor)", ids)
    database.execute("UPDATE people SET survivor = :survivor WHERE :id IN (id, survivor)", ids)


def _redirected(event: Event, survivors: dict[str, str]) -> Event:
    def survivor(person: PersonField) -> PersonField:
        return {"id": survivors[person["id"]], "name": None} if person["id"] in survivors else person

    return with_people(event, survivor)


def _ids_in(events: Sequence[Event]) -> str:
    return json.dumps(
        list({each["id"] for key in PERSON_KEYS for event in events if (each := event.get(key))})
    )


def _row_of(person: PersonField) -> tuple[str | None, ...]:
    details = {key: value for key, value in person.items() if key not in ("id", "name")}
    return person["id"], person["name"], json.dumps(details, ensure_ascii=False) if details else None
