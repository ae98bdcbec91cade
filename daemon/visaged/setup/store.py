"""The file that holds them. It is apart from the operator's settings, and private to its owner."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from visaged.errors import StorageError
from visaged.files import atomic_write
from visaged.settings.root import EntryKind
from visaged.storage import storage_errors

Table = dict[str, Any]  # as under [[cameras]] or [[sinks]], less the id; it may no longer be valid
Tables = dict[EntryKind, dict[str, Table]]  # by id


class SetupStore:
    def __init__(self, data_dir: Path) -> None:
        self._file = data_dir / "setup.json"

    def read(self) -> Tables:
        with storage_errors(self._file):
            text = self._file.read_bytes() if self._file.exists() else b"{}"
        try:
            tables: Tables = TypeAdapter(Tables).validate_json(text)
        except ValidationError:
            raise StorageError(
                f"{self._file} is damaged: restore it, or delete it and set up again"
            ) from None
        return {kind: tables.get(kind, {}) for kind in get_args(EntryKind)}

    def write(self, tables: Tables) -> None:
        with storage_errors(self._file), atomic_write(self._file) as file:
            file.write(json.dumps(tables, indent=2).encode())

    def replace_people(self, replacement: Callable[[str], str]) -> None:
        """In each sink's `only_people`."""
        tables = self.read()
        for sink in tables["sinks"].values():
            if isinstance(listed := sink.get("only_people"), list):
                sink["only_people"] = [
                    replacement(each) if isinstance(each, str) else each for each in listed
                ]
        if tables != self.read():
            self.write(tables)
