"""Forgetting a person, in the gallery, the journal and the evidence of visits."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from visaged.errors import ModelError, VisagedError
from visaged.events import Person, Query
from visaged.evidence.store import EvidenceStore, Portraits
from visaged.gallery.names import name_key
from visaged.gallery.store import Gallery
from visaged.jobs.actions import visits_showing
from visaged.journal.repair import repair
from visaged.journal.store import Journal
from visaged.media import Span
from visaged.plugins import no_progress
from visaged.settings.root import Settings
from visaged.setup.store import SetupStore
from visaged.storage import BUSY_SECONDS, DamagedError, require_writable, storage_errors
from visaged.supervisor.access_request import remove_uncollected
from visaged.supervisor.editing import finish_merges
from visaged.supervisor.handover import hand_over
from visaged.supervisor.host import sole_daemon

if TYPE_CHECKING:
    from visaged.jobs.context import JobContext

RunSearch = Callable[[Callable[["JobContext"], list[str]]], list[str]]

_VISITS_A_JOB = 100


def forget(settings: Settings, person: Person) -> None:
    """For a command. Only a running daemon can search the faces in its memory, or replace its journal."""
    with Gallery(settings.data_dir) as gallery:
        require_writable(gallery.path)
        patience = 2 * BUSY_SECONDS + settings.snapshots.visits / 5
        if not hand_over(settings.data_dir, ("forget", person.id), patience):
            repair_journal = partial(_repair_alone, settings.data_dir)
            Forgetter(gallery, EvidenceStore(settings), _searching_here(settings), repair_journal).forget(
                person
            )
        elif person.id in gallery.forgotten():
            gallery.scrub()  # raises if the daemon could not empty the log
        else:
            raise VisagedError(f"the daemon could not forget {person.name}: its log says why")


def search_faces(evidence: EvidenceStore, person: Person, run: RunSearch) -> Iterator[str]:
    """The held visits that show a person's face, but were never given their name. Newest first."""
    visits = evidence.unattributed(person.id)
    batch: Mapping[str, Portraits]
    while batch := dict(islice(visits, _VISITS_A_JOB)):
        yield from run(partial(visits_showing, person.id, batch))


class Forgetter:
    """Any thread may call it."""

    def __init__(
        self, gallery: Gallery, evidence: EvidenceStore, run: RunSearch, repair_journal: Callable[[], None]
    ) -> None:
        self._gallery, self._evidence, self._run = gallery, evidence, run
        self._repair_journal = repair_journal

    def forget(self, person: Person) -> None:
        """The supervisor then finds the id in `Gallery.forgotten`, and tells subscribers and sinks."""
        self._evidence.follow_merges(self._gallery.merged())
        for visit in search_faces(self._evidence, person, self._run):
            self._evidence.attribute(visit, person.id)
        try:
            stays = self._redact(person)
        except DamagedError:
            self._repair_journal()
            stays = self._redact(person)
        with storage_errors(self._gallery.path.parent):
            self._evidence.forget({person.id}, stays)
            self._evidence.confirm_erased()
            remove_uncollected(self._gallery.path.parent)
        self._erase_from_sinks(person)
        self._gallery.forget(person)  # last, so that an interrupted erasure leaves them listed, to be retried

    def _erase_from_sinks(self, person: Person) -> None:
        """Their id takes the name's place in stored sinks, since an empty filter would pass everyone."""
        former = [name for each, name in self._gallery.former_names() if each == person.id]
        own = [
            person.name,
            person.external_id or person.id,
            *former,
            *self._gallery.former_external_ids(person),
        ]
        keys = set(map(name_key, own))

        def erased(typed: str) -> str:
            is_anothers = any(each.id != person.id for each in self._gallery.meant_by(typed))
            return person.id if name_key(typed) in keys and not is_anothers else typed

        SetupStore(self._gallery.path.parent).replace_people(erased)

    def _redact(self, person: Person) -> list[Span]:
        """Returns when and where they were in view."""
        with Journal(self._gallery.path.parent) as journal:
            finish_merges(self._gallery, journal, person)
            journal.redact(person.id)
            events = journal.fetch(journal.matches(Query(person=person.id)))
            names = {event["visit"] for event in events if "visit" in event}
            visits = filter(None, map(journal.visit, names.union(self._evidence.visits_of(person.id))))
            return [
                Span.of_stay(each["camera"], each["started"], time.time() if each["open"] else each["time"])
                for each in visits
            ]


def _searching_here(settings: Settings) -> RunSearch:
    """Loads the engine only if there are faces to search."""

    @cache
    def context() -> "JobContext":
        from visaged.jobs.context import JobContext

        return JobContext(settings, no_progress, checkpoint=lambda: None)

    def run(search: Callable[["JobContext"], list[str]]) -> list[str]:
        try:
            return search(context())
        except ModelError as error:
            folder = settings.data_dir / "snapshots"
            raise ModelError(f"the faces kept in {folder} cannot be searched: {error}") from None

    return run


def _repair_alone(data_dir: Path) -> None:
    with sole_daemon(data_dir):
        repair(data_dir)
