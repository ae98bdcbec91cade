"""The gallery's people: finding them, listing them, and changing their records."""

import json
import secrets
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Unpack

from visaged.errors import InputError, NotFoundError
from visaged.events import Person
from visaged.gallery.database import GalleryDatabase
from visaged.gallery.names import name_key, search_terms, searchable, tidy_external_id, tidy_groups, tidy_name
from visaged.gallery.records import Changes, NewPerson, PersonSummary
from visaged.gallery.schema import NOT_LEARNED

PERSON_COLUMNS = "people.id, name, external_id, groups, end_date"
_PEOPLE = f"SELECT {PERSON_COLUMNS} FROM people"
_IN_ORDER = "ORDER BY key, external_id"
_MOST_NAMED = 5  # in a message


def person_from(id_: str, name: str, external_id: str | None, groups: str, end_date: str | None) -> Person:
    last_day = date.fromisoformat(end_date) if end_date else None
    return Person(id_, name, external_id, tuple(json.loads(groups)), last_day)


class GalleryPeople(GalleryDatabase):
    def people(self) -> list[Person]:
        return self._people("true")

    def names(self) -> dict[str, str]:
        """Everyone's, by id."""
        return dict(self._rows("SELECT id, name FROM people"))

    def person(self, person_id: str) -> Person:
        return person_from(*self._row("person", f"{_PEOPLE} WHERE id = ?", person_id))

    def find(self, who: str | NewPerson) -> Person | None:
        """Text may be a name, an external id or an id. Raises if it fits several people."""
        if isinstance(who, NewPerson):
            return self._holder(who.name, who.external_id)
        text = tidy_name(who)
        found = self.meant_by(text)
        if len(found) > 1:
            choices = ", ".join(f"{each.label} has the id {each.id}" for each in found[:_MOST_NAMED])
            raise InputError(
                f"{text!r} is ambiguous ({len(found)} people): give an external id or id. {choices}"
            )
        return found[0] if found else None

    def meant_by(self, typed: str) -> list[Person]:
        """Whoever has that id, or else all who have that name or external id."""
        text = tidy_name(typed)
        return self._people("id = ?", text) or self._people(
            "external_id = ? OR key = ?", text, name_key(text)
        )

    def identity(self, name: str, external_id: str | None) -> str | NewPerson:
        """Whom to enrol. Raises if the external id belongs to someone of another name."""
        if not tidy_external_id(external_id):
            return name
        new = NewPerson(name, external_id)
        if (holder := self.find(new)) and name_key(holder.name) != name_key(name):
            raise InputError(f"{holder.name} has the external id {holder.external_id!r} already")
        return new

    def named(self, name: str) -> Person:
        if person := self.find(name):
            return person
        similar = ", ".join(repr(each.person.name) for each in self.listings(name, limit=3))
        raise NotFoundError(f"no one is enrolled as {name!r}" + (similar and f"; there is {similar}"))

    def count(self, search: str = "", *, group: str | None = None, ended: bool = False) -> int:
        return len(self.matching(search, group, ended))

    def listings(
        self,
        search: str = "",
        offset: int = 0,
        limit: int = -1,
        *,
        group: str | None = None,
        ended: bool = False,
    ) -> list[PersonSummary]:
        """A page, in order of name, of those whose name or external id holds each word of `search`."""
        return self.summaries(
            self.matching(search, group, ended)[offset : None if limit < 0 else offset + limit]
        )

    def matching(self, search: str, group: str | None, ended: bool) -> list[str]:
        """The ids of all whom `listings` would give."""
        columns = "id, name || ' ' || coalesce(external_id, ''), groups"
        query = f"SELECT {columns} FROM people WHERE NOT ? OR end_date < ? {_IN_ORDER}"
        rows = self._rows(query, ended, date.today().isoformat())
        if group:
            key, listed = name_key(group), {row[2] for row in rows}
            with_it = {groups for groups in listed if key in map(name_key, json.loads(groups))}
            rows = [row for row in rows if row[2] in with_it]
        if terms := search_terms(search):
            rows = [row for row in rows if all(map(searchable(row[1]).__contains__, terms))]
        return [row[0] for row in rows]

    def summaries(self, ids: Sequence[str]) -> list[PersonSummary]:
        rows = self._rows(
            f"""SELECT {PERSON_COLUMNS}, people.added, count(*), min(pictures.id)
               FROM json_each(?) AS page CROSS JOIN people ON people.id = page.value
               CROSS JOIN pictures ON person = people.id AND impostor = 0 AND {NOT_LEARNED}
               GROUP BY page.key ORDER BY page.key""",
            json.dumps(ids),
        )
        return [PersonSummary(person_from(*row[:-3]), *row[-3:]) for row in rows]

    def added(self, person: Person) -> float:
        """When they were first enrolled, in Unix seconds."""
        return float(self._row("person", "SELECT added FROM people WHERE id = ?", person.id)[0])

    def forgotten(self) -> list[str]:
        """The ids of everyone who was ever forgotten."""
        return [row[0] for row in self._rows("SELECT person FROM forgotten ORDER BY rowid")]

    def merged(self) -> dict[str, str]:
        """For the id of each record that was merged away, the id that stands for it now."""
        return dict(self._rows("SELECT person, survivor FROM merged ORDER BY rowid"))

    def former_names(self) -> list[tuple[str, str]]:
        """Each as a person's id and a name."""
        return self._rows("SELECT person, name FROM former_names")

    def former_external_ids(self, person: Person) -> list[str]:
        query = "SELECT external_id FROM former_ids WHERE person = ?"
        return [row[0] for row in self._rows(query, person.id)]

    def edit(self, person: Person, **changes: Unpack[Changes]) -> Person:
        with self._writing():
            return self._edit(person, changes)

    def rename(self, person: Person, name: str) -> Person:
        return self.edit(person, name=name)

    def _edit(self, person: Person, changes: Changes) -> Person:
        before = self.person(person.id)
        after = self._checked(replace(before, **changes))
        if after != before:
            self._note_former(before, after)
            change = "SET (name, key, external_id, groups, end_date) = (?, ?, ?, ?, ?)"
            self._rows(f"UPDATE people {change} WHERE id = ?", *_row_of(after), after.id)
        return after

    def _create(self, new: NewPerson) -> Person:
        person = self._checked(Person(secrets.token_hex(8), **vars(new)))
        self._rows(
            "INSERT INTO people VALUES (?, ?, ?, ?, ?, ?, ?)", person.id, *_row_of(person), time.time()
        )
        return person

    def _checked(self, person: Person) -> Person:
        """Tidied, and known to clash with no one."""
        name, external_id = tidy_name(person.name), tidy_external_id(person.external_id)
        if (other := self._holder(name, external_id)) and other.id != person.id:
            if external_id:
                raise InputError(f"{other.name} has the external id {other.external_id!r} already")
            raise InputError(
                f"someone else is enrolled as {other.name!r}: give one of them an external id, or merge them"
            )
        return replace(person, name=name, external_id=external_id, groups=tidy_groups(person.groups))

    def _holder(self, name: str, external_id: str | None) -> Person | None:
        """Whoever has that external id; or, if there is none, that name and no external id."""
        if external_id := tidy_external_id(external_id):
            found = self._people("external_id = ?", external_id)
        else:
            found = self._people("key = ? AND external_id IS NULL", name_key(tidy_name(name)))
        return found[0] if found else None

    def _note_former(self, before: Person, after: Person) -> None:
        if before.name != after.name:
            self._rows("INSERT OR IGNORE INTO former_names VALUES (?, ?)", after.id, before.name)
        if before.external_id not in (None, after.external_id):
            self._rows("INSERT OR IGNORE INTO former_ids VALUES (?, ?)", after.id, before.external_id)

    def _people(self, condition: str, *values: object) -> list[Person]:
        return [person_from(*row) for row in self._rows(f"{_PEOPLE} WHERE {condition} {_IN_ORDER}", *values)]


def _row_of(person: Person) -> tuple[str | None, ...]:
    groups = json.dumps(person.groups, ensure_ascii=False)
    end_date = person.end_date.isoformat() if person.end_date else None
    return person.name, name_key(person.name), person.external_id, groups, end_date
