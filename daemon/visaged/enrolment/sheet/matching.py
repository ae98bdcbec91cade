"""Finds the enrolled person whom each row is about: by external id, and failing that by name."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import PureWindowsPath
from typing import TypeVar

from visaged.enrolment.sheet.ids import is_rounded, loose, rounds_to
from visaged.enrolment.sheet.rows import Row
from visaged.events import Person
from visaged.gallery.names import name_key

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> defaultdict[Hashable, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def match_people(rows: Sequence[Row], people: Sequence[Person]) -> list[Row]:
    """Returns the rows without those that only repeat another. No two that are sound share a person."""
    by_name = grouped(people, lambda person: name_key(person.name))
    for row in rows:
        if row.external_id and is_rounded(row.external_id):
            _recover_id(row, row.external_id, by_name[name_key(row.name)])
    rows = _without_repeats(rows)
    _match_ids(rows, people)
    taken = {row.person.id for row in rows if row.person}
    for key, namesakes in grouped(rows, lambda row: name_key(row.name)).items():
        waiting = [row for row in namesakes if not row.person]
        for row in waiting:
            free = [
                each
                for each in by_name[key]
                if each.id not in taken and not (each.external_id and row.external_id)
            ]
            if not row.external_id and (len(free) > 1 or len(waiting) > 1):
                row.fault = row.fault or "the name is ambiguous: give the row an external id"
            elif len(free) == len(waiting) == 1:
                row.person = free[0]
    return rows


def _recover_id(row: Row, cell: str, namesakes: Sequence[Person]) -> None:
    """Takes the whole id from the person of that name, or from the photo that the row names."""
    known = [PureWindowsPath(row.photo).stem, *(each.external_id or "" for each in namesakes)]
    fitting = {each for each in known if rounds_to(each, cell)}
    if len(fitting) == 1:
        row.external_id = fitting.pop()
    else:
        row.fault = f"the id {cell} has lost its last digits: export it again with that column as text"


def _without_repeats(rows: Sequence[Row]) -> list[Row]:
    """Rows of one id that disagree are all refused, since nothing says which is right."""

    def identity(row: Row) -> Hashable:
        return row.external_id.lower() if row.external_id else (name_key(row.name),)

    repeats = set()
    for first, *others in grouped((row for row in rows if not row.fault), identity).values():
        if all(
            (row.name, row.details, row.photo) == (first.name, first.details, first.photo) for row in others
        ):
            repeats.update(others)
            continue
        what = "external id" if first.external_id else "name and no external id"
        for row, other in [(first, others[0]), *((each, first) for each in others)]:
            row.fault = f"line {other.line} has the same {what}, and differs"
    return [row for row in rows if row not in repeats]


def _match_ids(rows: Sequence[Row], people: Sequence[Person]) -> None:
    """42 is 00042 too, unless the sheet or the gallery has both."""
    holders = grouped(
        (each for each in people if each.external_id), lambda each: loose(each.external_id or "")
    )
    claims = grouped((row for row in rows if row.external_id), lambda row: loose(row.external_id or ""))
    for key, claimants in claims.items():
        exactly = {(each.external_id or "").lower(): each for each in holders[key]}
        for row in claimants:
            row.person = exactly.get((row.external_id or "").lower())
            if row.person or len(claimants) > 1 or not exactly:
                continue
            if len(exactly) > 1:
                row.fault = f"the id {row.external_id} could be {' or '.join(exactly)}: write it in full"
            else:
                (row.person,) = exactly.values()
                row.external_id = max(row.person.external_id or "", row.external_id or "", key=len)
