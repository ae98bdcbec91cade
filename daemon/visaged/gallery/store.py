"""The gallery: who is enrolled, their portraits, and the features derived from those."""

import hashlib
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from visaged.errors import InputError, NotFoundError, StorageError
from visaged.events import Person
from visaged.gallery.disowned import filed_under_others
from visaged.gallery.names import ERASED_SOURCE, mentions, name_key, tidy_name
from visaged.gallery.schema import (
    INSERT_PORTRAIT,
    LEARNED_TABLE,
    MIGRATIONS,
    delete_pictures,
    erase_pictures,
    fingerprint,
)
from visaged.storage import (
    BUSY_SECONDS,
    connect,
    is_read_only,
    require_writable,
    scrub,
    storage_errors,
    transaction,
)

if TYPE_CHECKING:
    from visaged.records import Pixels


@dataclass(frozen=True)
class NewPicture:
    png: bytes  # a portrait
    detector: str  # the name of the detector that aligned it
    source: str  # a file's name without its folders, or a word such as "camera"
    source_digest: str = ""  # of the file, so that it is not read twice
    impostor: bool = False  # "this is not them"
    space: str = ""  # the engine whose features `vector` holds, if it holds any
    vector: bytes = b""  # float32


class LessonOrigin(NamedTuple):
    """Where learned views come from."""

    visit: str
    camera: str  # its id; empty for a recording of no known camera
    version: int  # of the gallery by which the visit was first judged


class StoredPicture(NamedTuple):
    id: int
    person: str  # their id
    source: str
    added: float  # Unix seconds
    impostor: bool
    detector: str
    source_digest: str
    visit: str | None  # None unless it was learned, as is the camera
    camera: str | None

    @property
    def learned(self) -> bool:
        return self.visit is not None

    @property
    def enrolled(self) -> bool:
        return not (self.impostor or self.learned)


@dataclass(frozen=True)
class PersonSummary:
    """One line in a list of people."""

    person: Person
    added: float  # Unix seconds
    pictures: int  # those that were enrolled
    cover: int  # the id of their first picture


class FeatureRow(NamedTuple):
    person: str
    name: str
    picture: int
    impostor: bool
    vector: bytes | None  # None until it has been derived
    camera: str | None  # None unless it was learned

    @property
    def learned(self) -> bool:
        return self.camera is not None


class Gallery:
    """Any number of threads and processes may use it. A change is on the disk when its method returns."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "gallery.db"
        self._connection = connect(self.path, MIGRATIONS)
        self._lock = threading.RLock()
        self._read_only = is_read_only(self.path)
        self.needs_scrub = False  # a reader has kept erased data in the log
        if not self._rows("PRAGMA table_info(learned)"):  # a read-only gallery stays at format 1
            self._rows(f"CREATE TEMP TABLE {LEARNED_TABLE}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def version(self) -> int:
        """Rises with each change but learning, which the cameras need not take at once."""
        return int(self._rows("SELECT version FROM state")[0][0])

    def last_learned(self) -> int:
        """The id of the newest learned picture, which changes whenever something is learned."""
        return int(self._rows("SELECT max(picture) FROM learned")[0][0] or 0)

    @contextmanager
    def read_transaction(self) -> Iterator[None]:
        """Reads inside the block see no change that another process makes meanwhile."""
        with self._lock, self._connection:
            self._rows("BEGIN")
            yield

    def people(self) -> list[Person]:
        return [Person(*row) for row in self._rows("SELECT id, name FROM people ORDER BY key")]

    def count(self, search: str = "") -> int:
        return int(self._rows("SELECT count(*) FROM people WHERE instr(key, ?)", name_key(search))[0][0])

    def listings(self, search: str = "", offset: int = 0, limit: int = -1) -> list[PersonSummary]:
        """A page of the people whose names contain `search`, in order of name."""
        rows = self._rows(
            f"""SELECT page.id, name, page.added, count(*), min(pictures.id)
               FROM (SELECT * FROM people WHERE instr(key, ?) ORDER BY key LIMIT ? OFFSET ?) AS page
               JOIN pictures ON person = page.id AND impostor = 0 AND {_NOT_LEARNED}
               GROUP BY key ORDER BY key""",
            *(name_key(search), limit, offset),
        )
        return [PersonSummary(Person(person_id, name), *rest) for person_id, name, *rest in rows]

    def find(self, name: str) -> Person | None:
        rows = self._rows("SELECT id, name FROM people WHERE key = ?", name_key(tidy_name(name)))
        return Person(*rows[0]) if rows else None

    def named(self, name: str) -> Person:
        if person := self.find(name):
            return person
        similar = ", ".join(repr(each.person.name) for each in self.listings(name, limit=3))
        raise NotFoundError(f"no one is enrolled as {name!r}" + (similar and f"; there is {similar}"))

    def person(self, person_id: str) -> Person:
        return Person(*self._row("person", "SELECT id, name FROM people WHERE id = ?", person_id))

    def forgotten(self) -> list[str]:
        """The ids of everyone who was ever forgotten."""
        return [row[0] for row in self._rows("SELECT person FROM forgotten ORDER BY rowid")]

    def former_names(self) -> list[tuple[str, str]]:
        """Each as a person's id and a `name_key`."""
        return [(person, name_key(name)) for person, name in self._rows("SELECT * FROM former_names")]

    def digests(self) -> list[tuple[int, str, bool, str]]:
        """Each picture's id, its person's, whether it is "not them", and the SHA-256 of its PNG.

        Learned pictures are left out, as they are of an export.
        """
        return self._rows(f"SELECT id, person, impostor, digest FROM pictures WHERE {_NOT_LEARNED}")

    def erased(self) -> list[tuple[str, str]]:
        """The `fingerprint` of each erased portrait, and the id of the person whom it showed."""
        return self._rows("SELECT fingerprint, person FROM erased")

    def last_picture_id(self) -> int:
        return int(self._rows("SELECT total(seq) FROM sqlite_sequence WHERE name = 'pictures'")[0][0])

    def pictures(self, person: Person) -> list[StoredPicture]:
        """Oldest first, with the learned and the "this is not them" pictures among them."""
        return [_stored(row) for row in self._rows(f"{_PICTURES} WHERE person = ? ORDER BY id", person.id)]

    def picture(self, picture_id: int) -> StoredPicture:
        return _stored(self._row("picture", f"{_PICTURES} WHERE id = ?", picture_id))

    def png(self, picture_id: int) -> bytes:
        return bytes(self._row("picture", "SELECT png FROM portraits WHERE picture = ?", picture_id)[0])

    def portrait(self, picture_id: int) -> "Pixels":
        """As `picture(picture_id).detector` aligned it."""
        from visaged.gallery.photos import read_photo  # listing people should not wait for numpy

        return read_photo(self.png(picture_id))

    def features(self, space: str, learned: bool = False) -> list[FeatureRow]:
        """A row for every picture, each person's together. The `learned` come only if asked for."""
        query = f"{_FEATURES} WHERE ? OR camera IS NULL ORDER BY people.rowid, pictures.id"
        return list(map(FeatureRow._make, self._rows(query, space, learned)))

    def features_of(self, person: Person, space: str) -> list[FeatureRow]:
        """Those that have been derived, of pictures of every kind, oldest first."""
        query = f"{_FEATURES} WHERE person = ? AND vector IS NOT NULL ORDER BY pictures.id"
        return list(map(FeatureRow._make, self._rows(query, space, person.id)))

    def learned(self, person: Person | None = None, visit: str | None = None) -> list[StoredPicture]:
        """Everyone's learned pictures, or those of one person or visit."""
        query = f"{_PICTURES} WHERE visit = coalesce(?, visit) AND person = coalesce(?, person) ORDER BY id"
        return list(map(_stored, self._rows(query, visit, person and person.id)))

    def underived(self, space: str, learned: bool = False) -> list[int]:
        """The ids of the pictures that have no features in this space."""
        derived = "SELECT * FROM features WHERE picture = id AND space = ?"
        query = f"SELECT id FROM pictures WHERE (? OR {_NOT_LEARNED}) AND NOT EXISTS ({derived})"
        return [row[0] for row in self._rows(query, learned, space)]

    def keep_features(self, space: str, vectors: Iterable[tuple[int, bytes]]) -> None:
        """Caches features by picture id, skipping pictures that were erased meanwhile."""
        with self._writing(is_change=False) as connection:
            if self._read_only:  # a temporary table of the same name hides the one on the disk
                connection.execute("CREATE TEMP TABLE IF NOT EXISTS features AS SELECT * FROM main.features")
                connection.execute(
                    "CREATE UNIQUE INDEX IF NOT EXISTS temp.cached ON features (picture, space)"
                )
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
            for picture in pictures:  # a learned portrait must not keep its own copy from being enrolled
                same = f"SELECT id FROM pictures WHERE person = ? AND digest = ? AND NOT {_NOT_LEARNED}"
                delete_pictures(connection, [row[0] for row in self._rows(same, person.id, _digest(picture))])
            ids = [self._insert(person, picture) for picture in pictures]
            if any(added and picture.impostor for added, picture in zip(ids, pictures, strict=True)):
                self._note_correction(person)
            return person, ids

    def add_learned(
        self,
        person: Person,
        pictures: Sequence[NewPicture],
        origin: LessonOrigin,
        replaced: Sequence[int] = (),
    ) -> int:
        """Returns how many it added: none if the person was forgotten or corrected since the visit began."""
        with self._writing(is_change=False) as connection:
            corrected = "SELECT * FROM corrections WHERE person = id AND version >= ?"
            query = f"SELECT id FROM people WHERE id = ? AND NOT EXISTS ({corrected})"
            if not self._rows(query, person.id, origin.version):
                return 0
            ids = [added for picture in pictures if (added := self._insert(person, picture))]
            rows = [(added, origin.visit, origin.camera) for added in ids]
            connection.executemany("INSERT INTO learned VALUES (?, ?, ?)", rows)
            delete_pictures(connection, replaced)
            return len(ids)

    def rename(self, person: Person, name: str) -> Person:
        renamed = Person(person.id, tidy_name(name))
        with self._writing() as connection:
            former = (person.id, self.person(person.id).name)
            connection.execute("INSERT OR IGNORE INTO former_names VALUES (?, ?)", former)
            if (other := self.find(name)) and other.id != person.id:
                raise InputError(f"someone else is enrolled as {other.name!r}")
            row = (renamed.name, name_key(renamed.name), person.id)
            connection.execute("UPDATE people SET name = ?, key = ? WHERE id = ?", row)
        return renamed

    def remove_picture(self, picture_id: int) -> int:
        """An enrolled picture takes along those learned after it, which it vouched for. Returns how many."""
        with self._writing() as connection:
            picture = self.picture(picture_id)
            person, vouched = self.person(picture.person), []
            if picture.enrolled:
                own = self.pictures(person)
                if sum(each.enrolled for each in own) == 1:
                    raise InputError(
                        f"that is the only picture of {person.name}: add another, or forget them"
                    )
                vouched = [each.id for each in own if each.learned and each.id > picture_id]
                self._note_erased(person, [picture_id])
                self._note_correction(person)
            erase_pictures(connection, [picture_id, *vouched])
        self.scrub()
        return len(vouched)

    def discard(self, picture_ids: Sequence[int]) -> None:
        """Erases learned or "this is not them" pictures, on which nothing else depends."""
        if picture_ids:
            with self._writing() as connection:
                erase_pictures(connection, picture_ids)
            self.scrub()

    def forget(self, person: Person) -> None:
        """Erases all but the id and fingerprints. `supervisor.forgetting` also erases events and faces."""
        with self._writing() as connection:
            own, misfiled = self.pictures(person), filed_under_others(connection, person.id)
            self._note_erased(person, [each.id for each in own if each.enrolled] + misfiled)
            names = self._rows("DELETE FROM people WHERE id = ? RETURNING name", person.id)
            names += self._rows("DELETE FROM former_names WHERE person = ? RETURNING name", person.id)
            self._rows("DELETE FROM corrections WHERE person = ?", person.id)
            self._erase_sources([name for (name,) in names])
            connection.execute("INSERT OR IGNORE INTO forgotten VALUES (?)", (person.id,))
            erase_pictures(connection, [each.id for each in own] + misfiled)
        self.scrub()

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

    def _note_erased(self, person: Person, picture_ids: Iterable[int]) -> None:
        for picture_id in picture_ids:
            (digest,) = self._row("picture", "SELECT digest FROM pictures WHERE id = ?", picture_id)
            self._rows("INSERT OR IGNORE INTO erased VALUES (?, ?)", fingerprint(digest), person.id)

    def _note_correction(self, person: Person) -> None:
        self._rows("INSERT OR REPLACE INTO corrections SELECT ?, version FROM state", person.id)

    def _erase_sources(self, names: Sequence[str]) -> None:
        """Erases the file names of other people's pictures, where they hold one of these names."""
        sources = "SELECT DISTINCT person, name, source FROM pictures JOIN people ON person = people.id"
        for owner, owners_name, source in self._rows(sources):
            if mentions(source, names, owners_name):
                change = "UPDATE pictures SET source = ? WHERE person = ? AND source = ?"
                self._rows(change, ERASED_SOURCE, owner, source)

    def _insert(self, person: Person, picture: NewPicture) -> int | None:
        details = (picture.source, time.time(), picture.impostor, picture.detector, picture.source_digest)
        added = self._rows(
            "INSERT OR IGNORE INTO pictures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            *(person.id, *details, _digest(picture)),
        )
        if not added:
            return None
        picture_id: int = added[0][0]
        self._rows(INSERT_PORTRAIT, picture_id, picture.png)
        if picture.vector:
            self._rows("INSERT INTO features VALUES (?, ?, ?)", picture_id, picture.space, picture.vector)
        return picture_id

    @contextmanager
    def _writing(self, is_change: bool = True) -> Iterator[sqlite3.Connection]:
        """A change raises the version. Learning is not one, nor is filling the cache of features."""
        if is_change:
            require_writable(self.path)
        with self._lock, storage_errors(self.path), transaction(self._connection):
            before = self._connection.total_changes
            yield self._connection
            if is_change and self._connection.total_changes > before:
                self._connection.execute("UPDATE state SET version = version + 1")

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, storage_errors(self.path):
            return self._connection.execute(query, values).fetchall()

    def _row(self, kind: str, query: str, key: str | int) -> Any:
        rows = self._rows(query, str(key))  # as text, since a typed number may not fit SQLite's integers
        if not rows:
            raise NotFoundError(f"the gallery has no {kind} {key}")
        return rows[0]


_PICTURES = f"SELECT {', '.join(StoredPicture._fields)} FROM pictures LEFT JOIN learned ON picture = id"
_FEATURES = """SELECT people.id, name, pictures.id, impostor, vector, camera
    FROM people JOIN pictures ON person = people.id
    LEFT JOIN learned ON learned.picture = pictures.id
    LEFT JOIN features ON features.picture = pictures.id AND space = ?"""
_NOT_LEARNED = "pictures.id NOT IN (SELECT picture FROM learned)"


def _digest(picture: NewPicture) -> str:
    return hashlib.sha256(picture.png).hexdigest()


def _stored(row: Any) -> StoredPicture:
    picture = StoredPicture._make(row)
    return picture._replace(impostor=bool(picture.impostor))
