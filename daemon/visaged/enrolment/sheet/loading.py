"""Brings the gallery in step with a sheet. It changes only what differs, and erases nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal, cast

from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import FileInput
from visaged.enrolment.results import EnrolmentResult
from visaged.enrolment.sheet.rows import Row
from visaged.enrolment.validation import FLAWS
from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.records import Changes, NewPerson
from visaged.gallery.store import Gallery

RowStatus = Literal[
    "added",
    "updated",
    "unchanged",
    "skipped",  # they are new, but have ended or were forgotten
    "held",  # it looks like a mistake: load it again with `force`
    "failed",
    "missing",  # they are enrolled, and the sheet has no row for them
]


@dataclass(frozen=True)
class RowResult:
    status: RowStatus
    row: Row | None
    person: Person | None
    reason: str | None = None
    changes: Changes = field(default_factory=Changes)
    photos: Sequence[EnrolmentResult] = ()  # of those that were not enrolled before

    @property
    def is_refusal(self) -> bool:
        return self.status in ("held", "failed") or any(each.is_refusal for each in self.photos)

    @property
    def has_changed(self) -> bool:
        return bool(self.changes) or any(each.status == "enrolled" for each in self.photos)

    def as_record(self) -> dict[str, object]:
        return {
            "line": self.row and self.row.line,
            "status": self.status,
            "reason": self.reason,
            "person": self.person and self.person.as_record(),
            "changed": list(self.changes),
            "photos": [each.as_record() for each in self.photos],
        }


@dataclass(frozen=True)
class SheetLoader:
    gallery: Gallery
    enrolment: Callable[[], Enrolment]  # called only if there is a new photo, since it loads the engine
    edit: Callable[[Person, Changes], Person]
    force: bool = False

    def load(self, rows: Sequence[Row], people: Sequence[Person]) -> Iterator[RowResult]:
        """Takes matched rows. Each result comes once it is on the disk, and those who are missing last."""
        fresh = {row: self._fresh_photos(row) for row in rows}
        batches = [(row.person or _new_person(row), photos) for row, photos in fresh.items() if photos]
        enrolled = self.enrolment().enrol_each(batches, force=self.force) if batches else iter(())
        for row in rows:
            photos = next(enrolled) if fresh[row] else []
            if row.fault:
                yield RowResult("failed", row, row.person, row.fault)
            else:
                yield self._update(row, row.person, photos) if row.person else _addition(row, photos)
        listed = {row.person.id for row in rows if row.person}
        yield from (RowResult("missing", None, person) for person in people if person.id not in listed)

    def _fresh_photos(self, row: Row) -> list[FileInput]:
        if row.fault or _has_ended(row):
            return []
        known = {each.source_digest for each in self.gallery.pictures(row.person)} if row.person else set()

        def is_fresh(photo: FileInput) -> bool:
            with suppress(InputError, OSError):  # enrolment will say why it cannot be read
                digest = photo.digest()
                return digest not in known and (self.force or not self.gallery.was_erased(digest))
            return True

        return list(filter(is_fresh, row.photos))

    def _update(self, row: Row, person: Person, photos: list[EnrolmentResult]) -> RowResult:
        wanted = {"name": row.name, "external_id": row.external_id or person.external_id, **row.details}
        changes = cast(
            Changes, {key: value for key, value in wanted.items() if getattr(person, key) != value}
        )
        is_other_face = any(each.status == "held" and each.reason not in FLAWS.values() for each in photos)
        if is_other_face and changes.keys() & {"name", "external_id"}:
            reason = f"it would change {person.label}, but its photo seems to show someone else"
            return RowResult("held", row, person, reason, photos=photos)
        try:
            person = self.edit(person, changes) if changes else person
        except InputError as error:
            return RowResult("failed", row, person, str(error), photos=photos)
        result = RowResult("updated", row, person, row.remark, changes, photos)
        return result if result.has_changed else replace(result, status="unchanged")


def _addition(row: Row, photos: list[EnrolmentResult]) -> RowResult:
    if person := next((each.person for each in photos if each.person), None):
        return RowResult("added", row, person, row.remark, photos=photos)
    if _has_ended(row):
        return RowResult("skipped", row, None, f"their end date, {row.details['end_date']}, has passed")
    if photos:
        status: RowStatus = "held" if any(each.status == "held" for each in photos) else "failed"
        return RowResult(status, row, None, "no photo could be enrolled", photos=photos)
    if row.photos:
        return RowResult(
            "skipped", row, None, "their photo was erased here, as by `forget`; --force enrols it"
        )
    return RowResult("failed", row, None, row.remark or "no photo is named by their external id or name")


def _new_person(row: Row) -> NewPerson:
    return NewPerson(row.name, row.external_id, row.details.get("groups", ()), row.details.get("end_date"))


def _has_ended(row: Row) -> bool:
    end_date = row.details.get("end_date", row.person.end_date if row.person else None)
    return end_date is not None and end_date < date.today()
