"""The gallery, and the changes that touch both people and pictures: enrolling, merging and erasing."""

from collections.abc import Iterable, Sequence

from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.disowned import filed_under_others
from visaged.gallery.names import ERASED_SOURCE, mentions, mentions_id
from visaged.gallery.pictures import GalleryPictures
from visaged.gallery.records import Changes, NewPerson, NewPicture
from visaged.gallery.schema import NOT_LEARNED, delete_pictures, erase_pictures, fingerprint


class Gallery(GalleryPictures):
    """Any number of threads and processes may use it. A change is on the disk when its method returns."""

    def add(
        self, who: str | Person | NewPerson, pictures: Sequence[NewPicture]
    ) -> tuple[Person, list[int | None]]:
        """Adds all the pictures or none, and the person if they are new.

        Returns each picture's id, or None where the person already had that very portrait.
        """
        with self._writing() as connection:
            person = self.person(who.id) if isinstance(who, Person) else self.find(who)
            if person is None:
                assert not isinstance(who, Person)
                new = NewPerson(who) if isinstance(who, str) else who
                if all(picture.impostor for picture in pictures):
                    raise InputError(f"{new.name!r} cannot be enrolled without a picture of them")
                person = self._create(new)
            for picture in pictures:  # a learned portrait must not keep its own copy from being enrolled
                same = f"SELECT id FROM pictures WHERE person = ? AND digest = ? AND NOT {NOT_LEARNED}"
                delete_pictures(connection, [row[0] for row in self._rows(same, person.id, picture.digest)])
            ids = [self._insert(person, picture) for picture in pictures]
            if any(added and picture.impostor for added, picture in zip(ids, pictures, strict=True)):
                self._note_correction(person)
            return person, ids

    def merge(self, duplicate: Person, survivor: Person) -> Person:
        """The survivor gains the pictures and groups, and the external id if they have none."""
        if duplicate.id == survivor.id:
            raise InputError(f"{survivor.label} cannot be merged into themselves")
        with self._writing() as connection:
            duplicate, survivor = self.person(duplicate.id), self.person(survivor.id)
            # Where one was filed as "not them" under the other, it would now keep them from being named.
            for shown, owner in ((duplicate, survivor), (survivor, duplicate)):
                misfiled = filed_under_others(connection, shown.id)
                delete_pictures(
                    connection, [each for each in misfiled if self.picture(each).person == owner.id]
                )
            for table in ("pictures", "former_names", "former_ids", "erased"):
                self._rows(
                    f"UPDATE OR IGNORE {table} SET person = ? WHERE person = ?", survivor.id, duplicate.id
                )
            delete_pictures(connection, [each.id for each in self.pictures(duplicate)])  # both had these
            self._rows("DELETE FROM erased WHERE person = ?", duplicate.id)
            self._delete_record(duplicate)
            self._rows("UPDATE merged SET survivor = ? WHERE survivor = ?", survivor.id, duplicate.id)
            self._rows("INSERT INTO merged VALUES (?, ?)", duplicate.id, survivor.id)
            external_id = survivor.external_id or duplicate.external_id
            survivor = self._edit(
                survivor, Changes(external_id=external_id, groups=survivor.groups + duplicate.groups)
            )
            self._note_former(duplicate, survivor)
            return survivor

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
            self._erase_sources(*self._delete_record(person))
            self._rows("INSERT OR IGNORE INTO forgotten VALUES (?)", person.id)
            self._rows(
                "INSERT OR IGNORE INTO forgotten SELECT person FROM merged WHERE survivor = ?", person.id
            )
            erase_pictures(connection, [each.id for each in own] + misfiled)
        self.scrub()

    def _delete_record(self, person: Person) -> tuple[list[str], list[str]]:
        """Returns every name and external id that they had."""
        present = self._rows("DELETE FROM people WHERE id = ? RETURNING name, external_id", person.id)
        names = self._rows("DELETE FROM former_names WHERE person = ? RETURNING name", person.id)
        ids = self._rows("DELETE FROM former_ids WHERE person = ? RETURNING external_id", person.id)
        self._rows("DELETE FROM corrections WHERE person = ?", person.id)
        return [row[0] for row in present + names], [row[-1] for row in present + ids if row[-1]]

    def _note_erased(self, person: Person, picture_ids: Iterable[int]) -> None:
        for picture_id in picture_ids:
            digest, of_file = self._row(
                "picture", "SELECT digest, source_digest FROM pictures WHERE id = ?", picture_id
            )
            self._rows("INSERT OR IGNORE INTO erased VALUES (?, ?)", fingerprint(digest), person.id)
            self._rows("INSERT OR IGNORE INTO erased_files VALUES (?)", fingerprint(of_file))

    def _note_correction(self, person: Person) -> None:
        self._rows("INSERT OR REPLACE INTO corrections VALUES (?, ?)", person.id, self.version())

    def _erase_sources(self, names: Sequence[str], external_ids: Sequence[str]) -> None:
        """Erases the file names of other people's pictures, where they hold one of these."""
        sources = "SELECT DISTINCT person, name, source FROM pictures JOIN people ON person = people.id"
        for owner, owners_name, source in self._rows(sources):
            if mentions(source, names, owners_name) or mentions_id(source, external_ids):
                change = "UPDATE pictures SET source = ? WHERE person = ? AND source = ?"
                self._rows(change, ERASED_SOURCE, owner, source)
