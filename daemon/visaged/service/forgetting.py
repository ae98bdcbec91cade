"""Changes to a person that reach both the gallery and the journal."""

from pathlib import Path

from visaged.events import Person
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.service.snapshots import erase_kept


def forget(data_dir: Path, person: Person) -> None:
    """A running daemon finds the id in `Gallery.forgotten`, and tells subscribers and sinks."""
    with Gallery(data_dir) as gallery, Journal(data_dir) as journal:
        # The gallery goes last: cut short, this leaves the person listed, to be forgotten again.
        journal.redact(person.id)
        erase_kept(data_dir, person.id)
        gallery.forget(person)


def rename(data_dir: Path, person: Person, name: str) -> Person:
    """Past events take the new name too."""
    with Gallery(data_dir) as gallery, Journal(data_dir) as journal:
        renamed = gallery.rename(person, name)
        journal.rename(renamed)
    return renamed
