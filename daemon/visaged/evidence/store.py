"""The evidence of recent visits. It stays in memory unless keeping is on."""

import logging
import math
import os
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

import msgpack

from visaged.events import Event, VisitSummary, people_in
from visaged.evidence.folder import EvidenceFolder, EvidenceKind
from visaged.evidence.held import HeldVisit, Item
from visaged.files import atomic_write
from visaged.journal.clock import ExpiryClock, uptime
from visaged.media import Media, MediaKind, Span, SpanSet
from visaged.settings.root import Settings

log = logging.getLogger(__name__)

Portraits = tuple[bytes, ...]  # as JPEG, best first, each aligned as `Face.portrait` is
Absence = Literal["forgotten", "expired", "no_room", "not_kept", "no_view"]

_UPKEEP_SECONDS = 5.0


class EvidenceStore:
    """Any thread may call it. While it is entered, a thread of its own writes the files."""

    def __init__(self, settings: Settings, keep: bool = False) -> None:
        self.size = 0  # bytes, in memory and on the disk
        self._settings, self._keep = settings, keep
        self._folder, self._clock = EvidenceFolder(settings.data_dir), ExpiryClock(settings.data_dir)
        self._visits: dict[str, HeldVisit] = {}  # least recently seen first
        self._unsaved: set[str] = set()
        self._forgotten: set[str] = set()
        self._hidden = SpanSet()  # in which someone who was forgotten was in view
        self._started, self._displaced_until = time.time(), -math.inf
        self._failure: str | None = None
        self._lock, self._disk_lock = threading.RLock(), threading.RLock()  # the second is taken first
        self._wakeup, self._closing = threading.Event(), threading.Event()
        self._writer = threading.Thread(target=self._run_writer, name="evidence", daemon=True)
        self._load()

    def __enter__(self) -> Self:
        self._writer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._wakeup.set()
        self._writer.join()
        self.save()

    def configure(self, settings: Settings, keep: bool) -> None:
        """Turning keeping on saves what is held. After it is turned off, files stay until they expire."""
        with self._lock:
            self._settings, self._keep = settings, keep
            self._unsaved = set(self._visits)
        self._wakeup.set()

    def portraits(self, visit: str) -> Portraits:
        """Empty once the visit has expired."""
        try:
            return tuple(msgpack.unpackb(self.read(visit, "faces") or b""))
        except (ValueError, TypeError):
            return ()

    def best(self, visit: str) -> bytes | None:
        return next(iter(self.portraits(visit)), None)

    def read(self, visit: str, kind: EvidenceKind) -> bytes | None:
        """Outside the lock, which publishing needs. So a file may go just then, for its successor."""
        contents = (item.read() for _ in range(2) if (item := self._item(visit, kind)))
        return next(filter(None, contents), None)

    def file(self, visit: str, kind: MediaKind) -> Path | None:
        item = self._item(visit, kind)
        if item and not item.file:
            self.save()
        return item.file if item else None

    def has(self, visit: str, kind: EvidenceKind) -> bool:
        return self._item(visit, kind) is not None

    def why_absent(self, visit: VisitSummary) -> Absence:
        """Why it lacks its faces or its scene."""
        held, person = self._visits.get(visit["visit"]), visit["person"] or visit["resembles"]
        if (held and held.is_erased) or (person and person["name"] is None):
            return "forgotten"
        if time.time() - visit["time"] > 3600 * self._settings.snapshots.hours:
            return "expired"
        if not held and visit["time"] <= self._displaced_until:
            return "no_room"
        return "not_kept" if visit["time"] < self._started else "no_view"

    def visits_of(self, person_id: str) -> list[str]:
        with self._lock:
            return [name for name, visit in self._visits.items() if person_id in visit.people]

    def unattributed(self, person_id: str) -> Iterator[tuple[str, Portraits]]:
        """The visits that have faces and are not known to show that person, newest first."""
        with self._lock:
            names = [name for name, visit in self._visits.items() if person_id not in visit.people]
        return ((name, portraits) for name in reversed(names) if (portraits := self.portraits(name)))

    def add(self, event: Event, portraits: Portraits) -> None:
        name = event["visit"]
        with self._lock:
            visit = self._touch(name)
            visit.started = min(visit.started, event["time"])
            self._attribute(name, people_in(event))
            if visit.people & self._forgotten:
                self._erase(visit, list(visit.items))
                self._hide([Span.of_stay(event["camera"] or "", visit.started, event["time"])])
            elif portraits:
                self._put(name, "faces", msgpack.packb(portraits), None)
            self.expire()

    def add_media(self, media: Media) -> None:
        with self._lock:
            visit = self._touch(media.visit)
            if visit.people & self._forgotten or self._hidden.overlaps(media.span):
                visit.is_erased = True
            elif media.kind == "scene" or (self._keep and len(media.content) <= self._quota / 2):
                self._put(media.visit, media.kind, media.content, media.span)
            self.expire()

    def attribute(self, visit: str, person_id: str) -> None:
        """Says whom a visit shows, so that forgetting them erases it too."""
        with self._lock:
            if visit in self._visits:
                self._attribute(visit, [person_id])

    def follow_merges(self, survivors: Mapping[str, str]) -> None:
        """Gives each merged record's visits to its survivor. Both are ids."""
        with self._lock:
            for name, visit in self._visits.items():
                if merged := survivors.keys() & visit.people:
                    visit.people -= merged
                    self._attribute(name, [survivors[each] for each in merged])

    def forget(self, person_ids: set[str], stays: Iterable[Span] = ()) -> None:
        """Erases their visits, and all scenes and clips of the spans in which they were in view."""
        with self._disk_lock, self._lock:
            self._forgotten |= person_ids
            for visit in self._visits.values():
                if visit.people & person_ids:
                    self._erase(visit, list(visit.items))
            self._hide(stays)

    def confirm_erased(self) -> None:
        """Raises if a file that was to go is still there."""
        with self._lock:
            self._folder.retry_removals()

    def expire(self) -> None:
        limits = self._settings.snapshots
        with self._lock:
            now = self._clock.now()
            while self._visits:
                name, visit = next(iter(self._visits.items()))
                is_crowded = len(self._visits) > limits.visits or self.size > self._quota
                if not is_crowded and visit.age(now) <= 3600 * limits.hours:
                    break
                self._displace(name)

    def save(self) -> None:
        """Writes whatever is to be kept and is still in memory."""
        with self._disk_lock:
            with self._lock:
                names, self._unsaved = self._unsaved, set()
                visits = [(name, self._visits[name]) for name in names if name in self._visits]
                items = [(*each, name, visit) for name, visit in visits for each in visit.items.items()]
            for kind, item, name, visit in sorted(items, key=lambda each: each[0] == "clip"):
                if self._keep and item.content is not None:
                    self._write(name, kind, item, time.time() - visit.age(time.time()))

    def tidy(self) -> None:
        """Leaves the journal room. No scene or clip outlasts it, since it alone says who is in them."""
        with self._disk_lock, suppress(OSError):
            self._make_room(0)
            with self._lock:
                oldest = self._clock.now() - 86400 * self._settings.events.keep_days
                for visit in self._visits.values():
                    for kind, item in list(visit.items.items()):
                        if item.span and item.span.start < oldest:
                            self._drop(visit, kind)
            self.confirm_erased()

    @property
    def _quota(self) -> float:
        return self._settings.snapshots.max_mb * 1e6

    def _load(self) -> None:
        self._folder.remove_drafts()
        for kept in sorted(self._folder.files()):
            visit = self._touch(kept.visit)
            visit.written = kept.written
            visit.people.update(kept.people)
            self._drop(visit, kept.kind)
            visit.items[kept.kind] = Item(kept.size, kept.span, file=kept.path)
            self.size += kept.size

    def _item(self, visit: str, kind: EvidenceKind) -> Item | None:
        with self._lock:
            return held.items.get(kind) if (held := self._visits.get(visit)) else None

    def _touch(self, name: str) -> HeldVisit:
        visit = self._visits[name] = self._visits.pop(name, HeldVisit())
        visit.seen = uptime()
        return visit

    def _put(self, name: str, kind: EvidenceKind, content: bytes, span: Span | None) -> None:
        self._drop(self._visits[name], kind)
        self._visits[name].items[kind] = Item(len(content), span, content)
        self.size += len(content)
        if self._keep:
            self._unsaved.add(name)
            self._wakeup.set()

    def _attribute(self, name: str, person_ids: Iterable[str]) -> None:
        visit = self._visits[name]
        visit.people.update(person_ids)
        if (faces := visit.items.get("faces")) and faces.file:
            with suppress(OSError):
                faces.file = faces.file.rename(self._folder.file(name, "faces", visit.people, None))

    def _hide(self, stays: Iterable[Span]) -> None:
        if self._hidden.update(stays):
            for visit in self._visits.values():
                spans = {kind: item.span for kind, item in visit.items.items() if item.span}
                if showing := [kind for kind, span in spans.items() if self._hidden.overlaps(span)]:
                    self._erase(visit, showing)

    def _erase(self, visit: HeldVisit, kinds: Iterable[EvidenceKind]) -> None:
        visit.is_erased = True
        for kind in kinds:
            self._drop(visit, kind)

    def _displace(self, name: str) -> None:
        visit = self._visits[name]
        for kind in list(visit.items):
            self._drop(visit, kind)
        del self._visits[name]
        self._displaced_until = max(self._displaced_until, time.time() - visit.age(time.time()))

    def _drop(self, visit: HeldVisit, kind: EvidenceKind) -> None:
        if item := visit.items.get(kind):
            del visit.items[kind]
            self.size -= item.size
            if item.file:
                self._folder.remove(item.file)

    def _make_room(self, size: int) -> bool:
        while self._folder.room() < size:
            with self._lock:
                oldest = next((name for name, visit in self._visits.items() if visit.has_files), None)
                if oldest is None:
                    return False
                self._displace(oldest)
        return True

    def _write(self, name: str, kind: EvidenceKind, item: Item, seen: float) -> None:
        """Outside the lock, which publishing needs. So the item may have been dropped meanwhile."""
        path = self._folder.file(name, kind, (), item.span)
        try:
            if not self._make_room(item.size):
                raise OSError(0, "the disk is nearly full")
            with atomic_write(path) as file:
                file.write(item.content or b"")
            os.utime(path, (seen, seen))  # by which it expires after a restart
        except OSError as error:
            if error.strerror != self._failure:
                log.warning("evidence is not being kept: %s: %s", self._folder.path, error.strerror)
            self._failure = error.strerror
        else:
            self._failure = None
        with self._lock:
            if self._item(name, kind) is not item:
                self._folder.remove(path)
            elif self._failure is None:
                item.file = path
                self._attribute(name, ())
                item.content = None
            elif kind == "clip":
                self._drop(self._visits[name], kind)

    def _run_writer(self) -> None:
        tidied = -math.inf
        while not self._closing.is_set():
            self._wakeup.wait(_UPKEEP_SECONDS)
            self._wakeup.clear()
            self.save()
            if time.monotonic() - tidied >= _UPKEEP_SECONDS:
                tidied = time.monotonic()
                self.tidy()
