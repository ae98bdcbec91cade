"""Changing and merging people's records, in the gallery and the journal alike.

The gallery goes first. If the journal is damaged, or the command is cut short, the daemon does the rest.
"""

from contextlib import suppress
from pathlib import Path
from typing import Unpack

from visaged.events import Person
from visaged.gallery.records import Changes
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.storage import DamagedError


def edit(data_dir: Path, person: Person, **changes: Unpack[Changes]) -> Person:
    with Gallery(data_dir) as gallery:
        edited = gallery.edit(person, **changes)
    update_journal(data_dir, edited)
    return edited


def update_journal(data_dir: Path, *people: Person) -> None:
    """Past and future events take these records."""
    if people:
        with suppress(DamagedError), Journal(data_dir) as journal:
            journal.update(*people)


def merge(data_dir: Path, duplicate: Person, survivor: Person) -> Person:
    """The supervisor then finds it in `Gallery.merged`, moves the evidence, and tells subscribers."""
    with Gallery(data_dir) as gallery:
        survivor = gallery.merge(duplicate, survivor)
        with suppress(DamagedError), Journal(data_dir) as journal:
            journal.update(survivor)
            finish_merges(gallery, journal, survivor)
    return survivor


def finish_merges(gallery: Gallery, journal: Journal, person: Person) -> None:
    """Gives them the events of every record that was merged into theirs. It may be repeated."""
    for duplicate, survivor in gallery.merged().items():
        if survivor == person.id:
            journal.merge(duplicate, survivor)
