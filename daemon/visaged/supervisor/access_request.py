"""Answering an access request. Only a running daemon can read the faces in its memory."""

import secrets
import shutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from visaged.disclosure.package import PAGE, write_package
from visaged.disclosure.sections import held_about
from visaged.errors import InputError, VisagedError
from visaged.events import Person
from visaged.evidence.store import EvidenceStore
from visaged.files import atomic_write
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.settings.root import Settings
from visaged.storage import BUSY_SECONDS, is_read_only
from visaged.supervisor.handover import hand_over

_FOLDER = "access-requests"  # in the data directory: a file lies there until its command collects it


def gather(
    gallery: Gallery, journal: Journal, evidence: EvidenceStore, person: Person, file: BinaryIO
) -> None:
    write_package(file, person, held_about(person, gallery, journal, evidence))


def gather_to(settings: Settings, person: Person, path: Path) -> None:
    """For a command. The file appears whole or not at all, and is private."""
    if path.exists() and not _is_earlier_answer(path):
        raise InputError(f"{path} exists and is not an earlier access request: choose another name")
    if not path.parent.is_dir():
        raise InputError(f"{path.parent} is not a folder")
    data_dir, ticket = settings.data_dir, secrets.token_hex(8)
    answer = data_dir / _FOLDER / ticket
    with atomic_write(path) as file:
        try:
            if is_read_only(data_dir / "gallery.db") or not hand_over(
                data_dir, ("gather", person.id, ticket), 2 * BUSY_SECONDS
            ):
                with Gallery(data_dir) as gallery, Journal(data_dir) as journal:
                    gather(gallery, journal, EvidenceStore(settings), person, file)
            elif answer.exists():
                file.write(answer.read_bytes())
            else:
                raise VisagedError(f"the daemon could not gather {person.name}'s data: its log says why")
        finally:
            answer.unlink(missing_ok=True)


def gather_for_command(
    gallery: Gallery, journal: Journal, evidence: EvidenceStore, person_id: str, ticket: str
) -> None:
    with atomic_write(gallery.path.parent / _FOLDER / ticket) as file:
        gather(gallery, journal, evidence, gallery.person(person_id), file)


def remove_uncollected(data_dir: Path) -> None:
    """A command that is killed leaves its answer behind."""
    with suppress(FileNotFoundError):
        shutil.rmtree(data_dir / _FOLDER)


def _is_earlier_answer(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return PAGE in archive.namelist()
    return False
