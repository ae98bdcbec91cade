"""Finds each row's photos in a flat folder: by its photo cell, its external id, or its name."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath, PureWindowsPath

from visaged.enrolment.inputs import FileInput
from visaged.enrolment.sheet.ids import loose
from visaged.enrolment.sheet.matching import grouped
from visaged.enrolment.sheet.rows import Row
from visaged.errors import InputError
from visaged.gallery.names import folded, name_key, searchable


def match_photos(rows: Sequence[Row], folder: Path) -> list[FileInput]:
    """Returns the photos that are no row's. One that fits several rows equally well goes to none."""
    files = _files_in(folder)
    by_file_name = grouped(files, lambda file: name_key(file.name))
    by_stem = grouped(files, lambda file: name_key(_stem(file)))
    by_id = grouped(files, lambda file: loose(_stem(file)))
    by_letters = grouped(files, lambda file: "".join(_words(_stem(file))))

    def named_in_cell(row: Row) -> list[FileInput]:
        cell = PureWindowsPath(row.photo)  # which takes either slash; a cell never leads out of the folder
        name = name_key(cell.name)
        return by_file_name[name] or by_stem[name] or by_stem[name_key(cell.stem)] or by_id[loose(name)]

    def spelt(name: str, external_id: str = "") -> list[FileInput]:
        id_ = "".join(_words(external_id))
        keys = {each for letters in _spellings(name) for each in (id_ + letters, letters + id_)}
        return [file for key in sorted(keys) for file in by_letters[key]]

    rules: Sequence[Callable[[Row], list[FileInput]]] = (
        lambda row: by_stem[name_key(row.external_id)] if row.external_id else [],
        lambda row: by_id[loose(row.external_id)] if row.external_id else [],
        lambda row: spelt(row.name, row.external_id) if row.external_id else [],
        lambda row: spelt(row.name),
    )
    taken: set[FileInput] = set()
    told, untold = [row for row in rows if row.photo], [row for row in rows if not row.photo]
    for claimants, rule in [(told, named_in_cell), *((untold, rule) for rule in rules)]:
        # Rows that have a photo still count, so that a namesake's is not taken for the only one left.
        fits = {row: [file for file in rule(row) if file not in taken] for row in claimants}
        claims = Counter(file for found in fits.values() for file in found)
        for row, found in fits.items():
            if found and not row.photos:
                row.photos = [file for file in found if claims[file] == 1]
                row.remark = _remark(row, found[0])
        taken.update(claims)
    for row in told:
        if not (row.photos or row.remark):
            row.remark = f"the folder has no photo {row.photo!r}"
    return [file for file in files if file not in taken and file.should_be_media]


def _remark(row: Row, file: FileInput) -> str | None:
    if not row.photos:
        return f"{file.name} fits another row too: name each photo by its external id"
    id_, stem = row.external_id or "", _stem(file)
    if not row.person and len(id_) < len(stem) and loose(id_) == loose(stem):
        return f"the id is {id_} but the photo is {file.name}: the sheet may have lost its zeros"
    return None


def _files_in(folder: Path) -> list[FileInput]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    files = (
        FileInput(str(path), path, in_folder=True) for path in sorted(folder.iterdir()) if path.is_file()
    )
    return [file for file in files if not file.is_litter]


def _spellings(name: str) -> set[str]:
    """Its letters, with the surname first or last."""
    words = _words(searchable(name))
    count = len(_words(name)) or 1  # `searchable` may give the name twice, spelt two ways
    forms = [words[start : start + count] for start in range(0, len(words), count)]
    return {"".join(form[turn:] + form[:turn]) for form in forms for turn in range(len(form))}


def _words(text: str) -> list[str]:
    return [word for word in re.split(r"[\s_.,()\[\]-]+", folded(text)) if word]


def _stem(file: FileInput) -> str:
    return PurePath(file.name).stem.strip()
