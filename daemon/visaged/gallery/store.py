"""The gallery: who is enrolled, their portraits, and the features derived from those."""

import hashlib
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.entries import FeatureRow, Listing, NewPicture, StoredPicture
from visaged.gallery.names import name_key, tidy_name
from visaged.gallery.schema import INSERT_PORTRAIT, MIGRATIONS, erase_pictures
from visaged.storage import connect, scrub, storage_errors, transaction

if TYPE_CHECKING:
    from visaged.records import Pixels


class NotEnrolledError(InputError):
    """The gallery holds no such person or picture."""


class Gallery:
    """Any number of threads and processes may use it. A change is on the disk when its method returns."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "gallery.db"
        self._connection = connect(self.path, MIGRATIONS)
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def version(self) -> int:
        """Rises with each change."""
        return int(self._rows("SELECT version FROM state")[0][0])

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads inside the block see no change that another process makes meanwhile."""
        with self._lock, self._connection:
            self._rows("BEGIN")
            yield

    def people(self) -> list[Person]:
        return [Person(*row) for row in self._rows("SELECT id, name FROM people ORDER BY key")]

    def count(self, search: str = "") -> int:
        return int(self._rows("SELECT count(*) FROM people WHERE instr(key, ?)", name_key(search))[0][0])

    def listings(self, search: str = "", offset: int = 0, limit: int = -1) -> list[Listing]:
        """A page of the people whose names contain `search`, in order of name."""
        rows = self._rows(
            """SELECT page.id, name, page.added, count(*), min(pictures.id)
               FROM (SELECT * FROM people WHERE instr(key, ?) ORDER BY key LIMIT ? OFFSET ?) AS page
               JOIN pictures ON person = page.id AND impostor = 0 GROUP BY key ORDER BY key""",
            *(name_key(search), limit, offset),
        )
        return [Listing(Person(person_id, name), *rest) for person_id, name, *rest in rows]

    def find(self, name: str) -> Person | None:
        rows = self._rows("SELECT id, name FROM people WHERE key = ?", name_key(tidy_name(name)))
        return Person(*rows[0]) if rows else None

    def named(self, name: str) -> Person:
        if person := self.find(name):
            return person
        similar = ", ".join(repr(each.person.name) for each in self.listings(name, limit=3))
        raise NotEnrolledError(f"no one is enrolled as {name!r}" + (similar and f"; there is {similar}"))

    def person(self, person_id: str) -> Person:
        return Person(*self._row("person", "SELECT id, name FROM people WHERE id = ?", person_id))

    def forgotten(self) -> list[str]:
        """The ids of everyone who was ever forgotten."""
        return [row[0] for row in self._rows("SELECT person FROM forgotten ORDER BY rowid")]

    def pictures(self, person: Person) -> list[StoredPicture]:
        """Oldest first, and "this is not them" pictures among them."""
        return [_stored(row) for row in self._rows(f"{_PICTURES} WHERE person = ? ORDER BY id", person.id)]

    def picture(self, picture_id: int) -> StoredPicture:
        return _stored(self._row("picture", f"{_PICTURES} WHERE id = ?", picture_id))

    def png(self, picture_id: int) -> bytes:
        return bytes(self._row("picture", "SELECT png FROM portraits WHERE picture = ?", picture_id)[0])

    def portrait(self, picture_id: int) -> "Pixels":
        """As `picture(picture_id).detector` aligned it."""
        from visaged.gallery.photos import read_photo  # listing people should not wait for numpy

        return read_photo(self.png(picture_id))

    def features(self, space: str) -> list[FeatureRow]:
        """A row for every picture, each person's together."""
        rows = self._rows(
            """SELECT people.id, name, pictures.id, impostor, vector
               FROM people JOIN pictures ON person = people.id
               LEFT JOIN features ON picture = pictures.id AND space = ?
               ORDER BY people.rowid, pictures.id""",
            space,
        )
        return list(map(FeatureRow._make, rows))

    def underived(self, space: str) -> list[int]:
        """The ids of the pictures that have no features in this space."""
        derived = "SELECT * FROM features WHERE picture = id AND space = ?"
        return [row[0] for row in self._rows(f"SELECT id FROM pictures WHERE NOT EXISTS ({derived})", space)]

    def keep_features(self, space: str, vectors: Iterable[tuple[int, bytes]]) -> None:
        """Caches features by picture id, but for pictures that were erased meanwhile."""
        with self._writing(announced=False) as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO features SELECT id, ?, ? FROM pictures WHERE id = ?",
                ((space, vector, picture_id) for picture_id, vector in vectors),
            )

    def add(self, who: str | Person, pictures: Sequence[NewPicture]) -> tuple[Person, list[int | None]]:
        """Adds all the pictures or none, and the person if the name is new.

        Returns each picture's id, or None where the person already had that very portrait.
        """
        with self._writing() as connection:
            person = self.person(who.id) if isinstance(who, Person) else self.find(who)
            if person is None:
                if all(picture.impostor for picture in pictures):
                    raise InputError(f"{who!r} cannot be enrolled without a picture of them")
                person = Person(secrets.token_hex(8), tidy_name(str(who)))
                row = (person.id, person.name, name_key(person.name), time.time())
                connection.execute("INSERT INTO people VALUES (?, ?, ?, ?)", row)
            return person, [self._insert(person, picture) for picture in pictures]

    def rename(self, person: Person, name: str) -> Person:
        renamed = Person(person.id, tidy_name(name))
        with self._writing() as connection:
            self.person(person.id)
            if (other := self.find(name)) and other.id != person.id:
                raise InputError(f"someone else is enrolled as {other.name!r}")
            row = (renamed.name, name_key(renamed.name), person.id)
            connection.execute("UPDATE people SET name = ?, key = ? WHERE id = ?", row)
        return renamed

    def remove_picture(self, picture_id: int) -> None:
        with self._writing() as connection:
            person = self.person(self.picture(picture_id).person)
            if [each.id for each in self.pictures(person) if not each.impostor] == [picture_id]:
                raise InputError(f"that is the only picture of {person.name}: add another, or forget them")
            erase_pictures(connection, [picture_id])
        self.scrub()

    def forget(self, person: Person) -> None:
        """Erases all but the id. `service.forgetting.forget` sees to the journal too."""
        from visaged.gallery.disowned import filed_under_others  # needs numpy

        with self._writing() as connection:
            ids = [each.id for each in self.pictures(person)] + filed_under_others(connection, person.id)
            connection.execute("DELETE FROM people WHERE id = ?", (person.id,))
            connection.execute("INSERT OR IGNORE INTO forgotten VALUES (?)", (person.id,))
            erase_pictures(connection, ids)
        self.scrub()

    def scrub(self) -> None:
        with self._lock, storage_errors(self.path):
            scrub(self._connection)

    def _insert(self, person: Person, picture: NewPicture) -> int | None:
        digest = hashlib.sha256(picture.png).hexdigest()
        details = (picture.source, time.time(), picture.impostor, picture.detector, picture.source_digest)
        added = self._rows(
            "INSERT OR IGNORE INTO pictures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            *(person.id, *details, digest),
        )
        if not added:
            return None
        picture_id: int = added[0][0]
        self._rows(INSERT_PORTRAIT, picture_id, picture.png)
        if picture.vector:
            self._rows("INSERT INTO features VALUES (?, ?, ?)", picture_id, picture.space, picture.vector)
        return picture_id

    @contextmanager
    def _writing(self, announced: bool = True) -> Iterator[sqlite3.Connection]:
        with self._lock, storage_errors(self.path), transaction(self._connection):
            before = self._connection.total_changes
            yield self._connection
            if announced and self._connection.total_changes > before:
                self._connection.execute("UPDATE state SET version = version + 1")

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, storage_errors(self.path):
            return self._connection.execute(query, values).fetchall()

    def _row(self, kind: str, query: str, key: str | int) -> Any:
        rows = self._rows(query, str(key))  # as text, since a typed number may not fit SQLite's integers
        if not rows:
            raise NotEnrolledError(f"the gallery has no {kind} {key}")
        return rows[0]


_PICTURES = f"SELECT {', '.join(StoredPicture._fields)} FROM pictures"


def _stored(row: Any) -> StoredPicture:
    picture = StoredPicture._make(row)
    return picture._replace(impostor=bool(picture.impostor))
