"""Renaming and forgetting a person, in the gallery, the journal and the faces of visits.

Only a running daemon can search the faces in its memory or replace its journal. So the command line leaves
it a file, `forget.ID`, in the data directory, and the daemon deletes that file when it has finished.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

from visaged.errors import ModelError, StorageError, VisagedError
from visaged.events import Person
from visaged.gallery.store import Gallery
from visaged.jobs.actions import visits_showing
from visaged.journal.repair import repair
from visaged.journal.store import Journal
from visaged.plugins import no_progress
from visaged.settings.root import Settings
from visaged.storage import BUSY_SECONDS, DamagedError, require_writable, storage_errors
from visaged.supervisor.host import is_daemon_running, sole_daemon
from visaged.supervisor.job_client import JobClient
from visaged.supervisor.snapshots import Portraits, Snapshots, erase_kept, kept_visits

if TYPE_CHECKING:
    from visaged.jobs.context import JobContext

log = logging.getLogger(__name__)

_REQUEST_PREFIX = "forget."
_POLL_SECONDS = 0.1
_VISITS_A_JOB = 100


def rename(data_dir: Path, person: Person, name: str) -> Person:
    """Past events take the new name too. In a damaged journal they do so once the daemon has repaired it."""
    with Gallery(data_dir) as gallery:
        renamed = gallery.rename(person, name)
    with suppress(DamagedError), Journal(data_dir) as journal:
        journal.rename(renamed)
    return renamed


def forget(settings: Settings, person: Person) -> None:
    """For a process other than the daemon."""
    with Gallery(settings.data_dir) as gallery:
        require_writable(gallery.path)
        if not _handed_to_daemon(settings, person):
            _erase_kept_faces(settings, person)
            _erase(gallery, person, partial(_repair_alone, settings.data_dir))
        elif person.id in gallery.forgotten():
            gallery.scrub()  # raises if the daemon could not empty the log
        else:
            raise VisagedError(f"the daemon could not forget {person.name}: its log says why")


class Forgetter:
    """Forgets within the daemon, on any thread. While entered, it serves the command line's requests."""

    def __init__(
        self,
        gallery: Gallery,
        snapshots: Snapshots,
        job_client: JobClient,
        repair_journal: Callable[[], None],
    ) -> None:
        self._gallery, self._snapshots, self._job_client = gallery, snapshots, job_client
        self._repair_journal = repair_journal
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="forgetting", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(1)  # an erasure that is cut short is finished by the command that asked for it

    def forget(self, person: Person) -> None:
        """The supervisor then finds the id in `Gallery.forgotten`, and tells subscribers and sinks."""
        for visits in _batches(self._snapshots.unattributed(person.id)):
            # Not in the uploads lane, where it could wait for minutes.
            search = self._job_client.submit(partial(visits_showing, person.id, visits), "refits")
            for visit in search.result():
                self._snapshots.attribute(visit, person.id)
        _erase(self._gallery, person, self._repair_journal)
        self._snapshots.forget({person.id})

    def _serve(self) -> None:
        while not self._closing.wait(2 * _POLL_SECONDS):
            for request in list(self._gallery.path.parent.glob(f"{_REQUEST_PREFIX}*")):
                try:
                    self.forget(self._gallery.person(request.name.removeprefix(_REQUEST_PREFIX)))
                except Exception as error:
                    log.error("`forget` failed: %s", error, exc_info=not isinstance(error, VisagedError))
                if not self._closing.is_set():
                    with suppress(OSError):
                        request.unlink()
            if self._gallery.needs_scrub:
                with suppress(StorageError):
                    self._gallery.scrub(timeout=0)


def _handed_to_daemon(settings: Settings, person: Person) -> bool:
    """Waits for the daemon. False if there is none, or if it stopped first."""
    request = settings.data_dir / f"{_REQUEST_PREFIX}{person.id}"
    deadline = time.monotonic() + 2 * BUSY_SECONDS + settings.snapshots.visits / 5
    with storage_errors(request):
        request.touch(0o600)
    try:
        while request.exists():
            if not is_daemon_running(settings.data_dir):
                return False
            if time.monotonic() > deadline:
                raise VisagedError(f"the daemon has not forgotten {person.name} yet: try again, or stop it")
            time.sleep(_POLL_SECONDS)
        return True
    finally:
        request.unlink(missing_ok=True)


def _erase_kept_faces(settings: Settings, person: Person) -> None:
    """Loads the engine only if there are faces to search."""

    @cache
    def context() -> "JobContext":
        from visaged.jobs.context import JobContext

        return JobContext(settings, no_progress, checkpoint=lambda: None)

    try:
        for visits in _batches(kept_visits(settings.data_dir, without=person.id)):
            for visit in visits_showing(person.id, visits, context()):
                erase_kept(settings.data_dir, visit)
    except ModelError as error:
        raise ModelError(
            f"the faces kept in {settings.data_dir}/snapshots cannot be searched: {error}"
        ) from None


def _erase(gallery: Gallery, person: Person, repair_journal: Callable[[], None]) -> None:
    data_dir = gallery.path.parent

    def redact() -> None:
        with Journal(data_dir) as journal:
            journal.redact(person.id)

    try:
        redact()
    except DamagedError:
        repair_journal()
        redact()
    erase_kept(data_dir, person.id)
    gallery.forget(person)  # last, so that an interrupted erasure leaves them listed, to be retried


def _repair_alone(data_dir: Path) -> None:
    with sole_daemon(data_dir):
        repair(data_dir)


def _batches(visits: Iterable[tuple[str, Portraits]]) -> Iterator[dict[str, Portraits]]:
    with_faces = ((visit, portraits) for visit, portraits in visits if portraits)
    while batch := dict(islice(with_faces, _VISITS_A_JOB)):
        yield batch
