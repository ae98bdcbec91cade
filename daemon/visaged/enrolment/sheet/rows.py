"""What each row of a sheet says about a person."""

from dataclasses import dataclass, field
from pathlib import Path

from visaged.enrolment.inputs import FileInput
from visaged.enrolment.sheet.dates import ORDERS, AmbiguousDateError, order_shown_by, parse_date
from visaged.enrolment.sheet.ids import restored
from visaged.enrolment.sheet.table import SheetLine, Table, read_table
from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.names import search_terms, tidy_external_id, tidy_groups, tidy_name
from visaged.gallery.records import Changes


@dataclass(eq=False)
class Row:
    """Matching fills in `person` and `photos`, or else `fault`."""

    line: int
    name: str = ""
    external_id: str | None = None
    details: Changes = field(default_factory=Changes)  # groups and end date, if the sheet has those columns
    photo: str = ""  # the cell that names it
    fault: str | None = None  # why the row cannot be used
    remark: str | None = None
    person: Person | None = None  # None if they are new
    photos: list[FileInput] = field(default_factory=list)


def read_sheet(
    path: Path, date_order: str | None = None, encoding: str | None = None
) -> tuple[Table, list[Row]]:
    """A bad cell spoils only its row. An ambiguous date puts its whole column in doubt, so it raises."""
    if date_order not in (None, *ORDERS):
        raise InputError(f"the order of a date is one of {', '.join(ORDERS)}")
    try:
        table = read_table(path, encoding)
        if not table.lines:
            raise InputError("it has no rows below its headings")
        order = date_order or order_shown_by(line.cells.get("end_date", "") for line in table.lines)
        return table, [_row(line, order) for line in table.lines]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _row(line: SheetLine, date_order: str | None) -> Row:
    row, cells = Row(line.number, photo=line.cells.get("photo", "")), line.cells
    try:
        row.external_id = tidy_external_id(restored(cells.get("external_id", "")))
        row.name = tidy_name(_name_in(cells))
        if line.is_too_long:
            raise InputError("it has more cells than there are headings: put quotation marks around a list")
        if "groups" in cells:
            row.details["groups"] = tidy_groups([cells["groups"]])
        if "end_date" in cells:
            row.details["end_date"] = parse_date(cells["end_date"], date_order)
    except AmbiguousDateError as error:
        raise InputError(f"line {line.number}: {error}, or give --date-order dmy or mdy") from None
    except InputError as error:
        row.fault = str(error)
    return row


def _name_in(cells: dict[str, str]) -> str:
    name, first, last = (cells.get(column, "") for column in ("name", "first_name", "last_name"))
    if not name:
        return f"{first} {last}"
    if "first_name" in cells and "last_name" in cells:
        return name
    # Beside one part of a name, "Name" may be the whole or the other part.
    return name if search_terms(f"{first} {last}") <= search_terms(name) else f"{first} {name} {last}"
