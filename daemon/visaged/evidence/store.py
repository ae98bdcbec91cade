"""The best faces of recent visits. They stay in memory unless `snapshots.keep` is set."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgpack

from visaged.events import Event, people_in
from visaged.journal.clock import ExpiryClock, uptime
from visaged.settings.service import SnapshotSettings

log = logging.getLogger(__name__)

Portraits = tuple[bytes, ...]  # as JPEG, best first, each aligned as `Face.portrait` is

_FOLDER = "snapshots"  # each file is VISIT.PERSON.PERSON.faces, with the ids of all whom its events mention


@dataclass
class _HeldVisit:
    seen: float  # in uptime, which a wrong clock cannot move
    written: float = math.inf  # Unix seconds, for a file that an earlier run kept
    portraits: Portraits = ()
    people: set[str] = field(default_factory=set)
    file: Path | None = None


def kept_visits(data_dir: Path, without: str) -> Iterator[tuple[str, Portraits]]:
    """The visits on the disk that are not attributed to the person whose id is `without`."""
    for file in sorted((data_dir / _FOLDER).glob("*.faces")):
        visit, *people, _ = file.name.split(".")
        if without not in people:
            yield visit, _read(file)


def erase_kept(data_dir: Path, person_or_visit: str) -> None:
    for file in list((data_dir / _FOLDER).glob("*.faces")):
        if person_or_visit in file.name.split("."):
            file.unlink(missing_ok=True)


def _read(file: Path) -> Portraits:
    try:
        return tuple(msgpack.unpackb(file.read_bytes()))
    except (OSError, ValueError, TypeError):
        return ()


class Snapshots:
    """Any thread may call it."""

    def __init__(self, data_dir: Path, settings: SnapshotSettings) -> None:
        self.settings = settings
        self._folder = data_dir / _FOLDER
        self._forgotten: set[str] = set()
        self._clock = ExpiryClock(data_dir)
        self._lock = threading.RLock()
        self._visits: dict[str, _HeldVisit] = {}  # least recently seen first
        for written, file in sorted((file.stat().st_mtime, file) for file in self._folder.glob("*.faces")):
            name, *people, _ = file.name.split(".")
            self._visits[name] = _HeldVisit(uptime(), written, (), set(people), file)
        self.expire()

    def portraits(self, visit: str) -> Portraits:
        """Empty once the visit has expired."""
        with self._lock:
            held = self._visits.get(visit) or _HeldVisit(0)
            file, portraits = held.file, held.portraits
        return (file and _read(file)) or portraits  # outside the lock, which publishing needs

    def unattributed(self, person_id: str) -> Iterator[tuple[str, Portraits]]:
        """The visits that are not known to show that person."""
        with self._lock:
            names = [name for name, visit in self._visits.items() if person_id not in visit.people]
        return ((name, self.portraits(name)) for name in names)

    def best(self, visit: str) -> bytes | None:
        return next(iter(self.portraits(visit)), None)

    def add(self, event: Event, portraits: Portraits) -> None:
        with self._lock:
            visit = self._visits.pop(event["visit"], None) or _HeldVisit(0)
            self._visits[event["visit"]] = visit
            visit.seen, visit.portraits = uptime(), portraits or visit.portraits
            visit.people |= set(people_in(event))
            if visit.people & self._forgotten:
                self._erase(visit)
            elif event["type"] == "left" and self.settings.keep and visit.portraits:
                self._write(event["visit"], visit)
            self.expire()

    def attribute(self, visit: str, person_id: str) -> None:
        """Says whom a visit shows, as when it is enrolled, so that forgetting them erases it too."""
        with self._lock:
            if held := self._visits.get(visit):
                held.people.add(person_id)
                if held.file:
                    with suppress(FileNotFoundError):
                        held.file = held.file.rename(self._file(visit, held))

    def forget(self, person_ids: set[str]) -> None:
        with self._lock:
            self._forgotten |= person_ids
            for visit in self._visits.values():
                if visit.people & person_ids:
                    self._erase(visit)

    def expire(self) -> None:
        with self._lock:
            now = self._clock.now()
            while self._visits:
                name, visit = next(iter(self._visits.items()))
                age = max(uptime() - visit.seen, now - visit.written)
                if age <= self.settings.hours * 3600 and len(self._visits) <= self.settings.visits:
                    break
                self._erase(self._visits.pop(name))

    def _file(self, name: str, visit: _HeldVisit) -> Path:
        return self._folder / ".".join((name, *sorted(visit.people), "faces"))

    def _write(self, name: str, visit: _HeldVisit) -> None:
        file = self._file(name, visit)
        try:
            self._folder.mkdir(0o700, exist_ok=True)
            file.touch(0o600)
            file.write_bytes(msgpack.packb(visit.portraits))
        except OSError as error:
            log.warning("a visit's faces stay in memory: %s: %s", self._folder, error.strerror)
            with suppress(OSError):
                file.unlink()
        else:
            visit.file, visit.portraits = file, ()

    def _erase(self, visit: _HeldVisit) -> None:
        if visit.file:
            visit.file.unlink(missing_ok=True)
        visit.file, visit.portraits = None, ()
