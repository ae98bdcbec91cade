"""`enroll --csv`: a sheet of people, and a folder of their photos."""

from collections import Counter
from functools import cache
from pathlib import Path

from visaged.access.entries import concerns
from visaged.cli.output import counted, print_json, printable, progress_bars, remarks, results
from visaged.engine import load_engine
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.sheet.loading import RowResult, SheetLoader
from visaged.enrolment.sheet.matching import match_people
from visaged.enrolment.sheet.photos import match_photos
from visaged.enrolment.sheet.rows import read_sheet
from visaged.enrolment.sheet.table import Table
from visaged.gallery.store import Gallery
from visaged.settings.root import Settings
from visaged.stills.twodpca_index import prepare
from visaged.storage import require_writable
from visaged.supervisor.editing import edit

_REMEDIES = {
    "held": "--force loads it anyway",
    "ambiguous": "choose one with `visaged enroll NAME PHOTO --external-id ID --face N`",
}
_MOST_LISTED = 5  # photos that are no row's


def enroll_sheet(
    settings: Settings,
    sheet: Path,
    photos: Path,
    date_order: str | None,
    encoding: str | None,
    force: bool,
    json: bool,
) -> bool:
    """Returns whether every row could be used."""
    table, rows = read_sheet(sheet, date_order, encoding)
    remarks.print(printable(_how_it_was_read(table)))
    statuses: Counter[str] = Counter()
    complete = True
    with Gallery(settings.data_dir) as gallery, progress_bars() as progress:
        require_writable(gallery.path)
        people = gallery.people()
        rows = match_people(rows, people)
        unused = [file.name for file in match_photos(rows, photos)]
        engine = cache(lambda: load_engine(settings, progress, optional=()))
        loader = SheetLoader(
            gallery,
            lambda: Enrolment(gallery, engine(), settings, progress),
            lambda person, changes: edit(settings.data_dir, person, **changes),
            force,
        )
        for result in loader.load(rows, people):
            statuses[result.status] += 1
            if result.person and result.has_changed:
                concerns(result.person.id)
            complete &= not result.is_refusal
            if json:
                print_json(result.as_record())
            if result.is_refusal or (not json and (result.status != "unchanged" or result.reason)):
                (remarks if result.is_refusal else results).print(printable(_line(result)))
        if engine.cache_info().currsize:
            prepare(gallery, engine().detector, progress)  # so that the next `check` does not wait for it
    if unused:
        some = ", ".join(unused[:_MOST_LISTED]) + (", ..." if len(unused) > _MOST_LISTED else "")
        remarks.print(printable(f"No row has {counted(len(unused), 'photo')}: {some}"))
    remarks.print(f"{counted(len(rows), 'row')}: " + ", ".join(f"{n} {s}" for s, n in statuses.items()))
    return complete


def _how_it_was_read(table: Table) -> str:
    text = "Columns: " + ", ".join(
        f"{_words(column)} from {each!r}" for column, each in table.headings.items()
    )
    if table.unused:
        text += f". Not used: {', '.join(map(repr, table.unused))}"
    if table.encoding == "cp1252":
        text += ". Read as Windows-1252: if names look wrong, give --encoding"
    return f"{text}."


def _line(result: RowResult) -> str:
    row, person = result.row, result.person
    if row is None:
        return f"{person and person.label}: missing from the sheet, and still enrolled"
    who = f"{row.name} ({row.external_id})" if row.external_id else row.name
    details = [
        f"{_words(key)} {_shown(getattr(row.person, key))} -> {_shown(getattr(person, key))}"
        for key in result.changes
    ]
    details += [
        f"{Path(each.file).name}: {'enrolled' if each.status == 'enrolled' else each.reason}"
        for each in result.photos
    ]
    details += [result.reason] if result.reason else []
    details += [
        remedy for status, remedy in _REMEDIES.items() if any(each.status == status for each in result.photos)
    ]
    return f"line {row.line}: {who}: {result.status}: {'; '.join(details)}"


def _shown(value: object) -> str:
    return (", ".join(value) if isinstance(value, tuple) else str(value or "")) or "(none)"


def _words(key: str) -> str:
    return key.replace("_", " ")
