"""The gallery's pictures, enrolled and learned, and the cache of their features."""

import time
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from visaged.events import Person
from visaged.gallery.people import PERSON_COLUMNS, GalleryPeople, person_from
from visaged.gallery.records import FeatureRow, LessonOrigin, NewPicture, StoredPicture
from visaged.gallery.schema import INSERT_PORTRAIT, NOT_LEARNED, delete_pictures, fingerprint

if TYPE_CHECKING:
    from visaged.records import Pixels


class GalleryPictures(GalleryPeople):
    def digests(self) -> list[tuple[int, str, bool, str]]:
        """Each picture's id, its person's, whether it is "not them", and the SHA-256 of its PNG.

        Learned pictures are left out, as they are of an export.
        """
        return self._rows(f"SELECT id, person, impostor, digest FROM pictures WHERE {NOT_LEARNED}")

    def erased(self) -> list[tuple[str, str]]:
        """The `fingerprint` of each erased portrait, and the id of the person whom it showed."""
        return self._rows("SELECT fingerprint, person FROM erased")

    def was_erased(self, source_digest: str) -> bool:
        """Whether a picture that came from that file was removed, or its person forgotten."""
        return bool(
            self._rows("SELECT * FROM erased_files WHERE fingerprint = ?", fingerprint(source_digest))
        )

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
        return self._features("? OR camera IS NULL ORDER BY people.rowid, pictures.id", space, learned)

    def features_of(self, person: Person, space: str) -> list[FeatureRow]:
        """Those that have been derived, of pictures of every kind, oldest first."""
        return self._features("person = ? AND vector IS NOT NULL ORDER BY pictures.id", space, person.id)

    def underived(self, space: str, learned: bool = False) -> list[int]:
        """The ids of the pictures that have no features in this space."""
        derived = "SELECT * FROM features WHERE picture = id AND space = ?"
        query = f"SELECT id FROM pictures WHERE (? OR {NOT_LEARNED}) AND NOT EXISTS ({derived})"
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

    def learned(self, person: Person | None = None, visit: str | None = None) -> list[StoredPicture]:
        """Everyone's learned pictures, or those of one person or visit."""
        query = f"{_PICTURES} WHERE visit = coalesce(?, visit) AND person = coalesce(?, person) ORDER BY id"
        return list(map(_stored, self._rows(query, visit, person and person.id)))

    def last_learned(self) -> int:
        """The id of the newest learned picture, which changes whenever something is learned."""
        return int(self._rows("SELECT max(picture) FROM learned")[0][0] or 0)

    def add_learned(
        self,
        person: Person,
        pictures: Sequence[NewPicture],
        origin: LessonOrigin,
        replaced: Sequence[int] = (),
    ) -> int:
        """Returns how many it added: none if they were forgotten or corrected meanwhile, or have ended."""
        with self._writing(is_change=False) as connection:
            corrected = "SELECT * FROM corrections WHERE person = id AND version >= ?"
            query = f"SELECT id FROM people WHERE id = ? AND NOT EXISTS ({corrected})"
            if not self._rows(query, person.id, origin.version) or self.person(person.id).has_ended():
                return 0
            ids = [added for picture in pictures if (added := self._insert(person, picture))]
            rows = [(added, origin.visit, origin.camera) for added in ids]
            connection.executemany("INSERT INTO learned VALUES (?, ?, ?)", rows)
            delete_pictures(connection, replaced)
            return len(ids)

    def _features(self, condition: str, *values: object) -> list[FeatureRow]:
        person = cache(person_from)
        rows = self._rows(f"{_FEATURES} WHERE {condition}", *values)
        return [FeatureRow(person(*row[:-4]), *row[-4:]) for row in rows]

    def _insert(self, person: Person, picture: NewPicture) -> int | None:
        details = (picture.source, time.time(), picture.impostor, picture.detector, picture.source_digest)
        added = self._rows(
            "INSERT OR IGNORE INTO pictures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            *(person.id, *details, picture.digest),
        )
        if not added:
            return None
        picture_id: int = added[0][0]
        self._rows(INSERT_PORTRAIT, picture_id, picture.png)
        if picture.vector:
            self._rows("INSERT INTO features VALUES (?, ?, ?)", picture_id, picture.space, picture.vector)
        return picture_id


_PICTURES = f"SELECT {', '.join(StoredPicture._fields)} FROM pictures LEFT JOIN learned ON picture = id"
_FEATURES = f"""SELECT {PERSON_COLUMNS}, pictures.id, impostor, vector, camera
    FROM people JOIN pictures ON person = people.id
    LEFT JOIN learned ON learned.picture = pictures.id
    LEFT JOIN features ON features.picture = pictures.id AND space = ?"""


def _stored(row: Any) -> StoredPicture:
    picture = StoredPicture._make(row)
    return picture._replace(impostor=bool(picture.impostor))
