"""Adds, changes and removes the cameras and sinks that are set up in the console."""

import json
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import cast

from visaged.configuration import stored_entry, takes_stored
from visaged.errors import InputError, NotFoundError, SettingsError, VisagedError
from visaged.settings.camera import CameraSettings
from visaged.settings.root import Entry, EntryKind
from visaged.settings.sinks import SinkSettings
from visaged.setup.secrecy import changed, public_values, secret_keys, shown_address
from visaged.setup.store import SetupStore, Table
from visaged.sinks import Sink
from visaged.supervisor.supervisor import Supervisor

_MOST: dict[EntryKind, int] = {"cameras": 500, "sinks": 50}
_LARGEST_TABLE = 32_000  # bytes
_REPLACED = "the daemon was started with --source, which replaces all other cameras: start it without that"


@dataclass(frozen=True)
class ShownEntry:
    id: str
    editable: bool  # False if the settings file or --source gave it
    address: str
    settings: Table  # less its secrets
    secrets: list[str] = field(default_factory=list)  # their keys
    problem: str | None = None  # why it is not in use


class SetupEditor:
    """Any thread but the supervisor's loop may call it. A change is in force once its method returns."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self._store = SetupStore(supervisor.settings.data_dir)
        self._lock = threading.Lock()

    def entries(self, kind: EntryKind) -> list[ShownEntry]:
        with self._lock:
            settings = self._supervisor.settings
            tables = {} if settings.stored.failure else self._store.read()[kind]
        shown = []
        for name, entry in settings.without_stored().entries(kind).items():
            table = dict(entry)
            type_alone = {"type": table["type"]} if kind == "sinks" else {}
            shown.append(ShownEntry(name, False, shown_address(kind, table), type_alone))
        for name, table in tables.items():
            problem = (
                settings.stored.set_aside.get((kind, name)) if takes_stored(settings, kind) else _REPLACED
            )
            public, secrets = public_values(kind, table), secret_keys(kind, table)
            shown.append(ShownEntry(name, True, shown_address(kind, table), public, secrets, problem))
        return shown

    def add(self, kind: EntryKind, name: str, table: Table) -> None:
        with self._lock, _as_input_error():
            stored = self._store.read()[kind]
            if name.lower() in map(str.lower, [*stored, *self._supervisor.settings.entries(kind)]):
                raise InputError(f"id: there is a {kind[:-1]} called {name!r} already")
            if len(stored) >= _MOST[kind]:
                raise InputError(f"the console holds {_MOST[kind]} {kind} at most")
            table = self._checked(kind, name, changed(kind, {}, table))
            if kind == "sinks":
                self._skip_backlog(name)
            self._save(kind, name, table)

    def change(self, kind: EntryKind, name: str, changes: Table) -> None:
        with self._lock, _as_input_error():
            self._save(kind, name, self._checked(kind, name, changed(kind, self._table(kind, name), changes)))

    def remove(self, kind: EntryKind, name: str) -> None:
        with self._lock, _as_input_error():
            self._table(kind, name)
            self._save(kind, name, None)
            # Or a later camera of this id would be masked. They stay for one in the file that has the id.
            if kind == "cameras" and name not in self._supervisor.settings.entries(kind):
                self._supervisor.regions.replace(name, None)

    def camera_to_test(self, name: str | None, changes: Table) -> CameraSettings:
        return cast(CameraSettings, self._draft("cameras", name, changes))

    def test_sink(self, name: str | None, changes: Table) -> None:
        """Raises why it fails."""
        with _as_input_error(VisagedError), closing(self._spare(self._draft("sinks", name, changes))) as sink:
            sink.test()

    def _draft(self, kind: EntryKind, name: str | None, changes: Table) -> Entry:
        """What `name` would be after the changes, or with no name, a new entry. Nothing is saved."""
        settings = self._supervisor.settings
        if name and not changes and (entry := settings.entries(kind).get(name)):
            return entry
        with _as_input_error():
            table = changed(kind, self._table(kind, name) if name else {}, changes)
            return stored_entry(kind, name or "unsaved", _plain(table), settings)

    def _table(self, kind: EntryKind, name: str) -> Table:
        if (table := self._store.read()[kind].get(name)) is not None:
            return table
        if name in self._supervisor.settings.entries(kind):
            raise InputError(f"{kind[:-1]} {name} was not set up in the console: change it where it was")
        raise NotFoundError(f"there is no {kind[:-1]} {name!r}")

    def _checked(self, kind: EntryKind, name: str, table: Table) -> Table:
        settings = self._supervisor.settings
        if not takes_stored(settings, kind):
            raise InputError(_REPLACED)
        entry = stored_entry(kind, name, _plain(table), settings)
        if kind == "sinks":
            self._spare(entry).close()
        return table

    def _spare(self, sink: Entry) -> Sink:
        return self._supervisor.publisher.spare_sink(cast(SinkSettings, sink), self._supervisor.settings)

    def _skip_backlog(self, sink: str) -> None:
        """A removed sink of this id has left its position, from which a new one would send every event."""
        publisher = self._supervisor.publisher
        for position in publisher.journal.positions():
            if position.partition("/")[0] == f"sink:{sink}":
                publisher.journal.advance(position, publisher.statistics().seq)

    def _save(self, kind: EntryKind, name: str, table: Table | None) -> None:
        before = self._store.read()
        tables = {key: each for key, each in (before[kind] | {name: table}).items() if each is not None}
        self._store.write(before | {kind: tables})
        try:
            self._supervisor.take_stored().result()
        except VisagedError:
            self._store.write(before)
            raise


def _plain(table: Table) -> Table:
    try:
        size = len(json.dumps(table, ensure_ascii=False, allow_nan=False).encode())
    except ValueError:
        raise InputError("the settings hold a broken character, or a number that is not finite") from None
    if size > _LARGEST_TABLE:
        raise InputError(f"the settings are over the limit of {_LARGEST_TABLE // 1000} kB")
    if "id" in table:
        raise InputError("id: it cannot be changed")
    return table


@contextmanager
def _as_input_error(kind: type[VisagedError] = SettingsError) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except kind as error:
        raise InputError(str(error)) from None
