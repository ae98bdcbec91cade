"""The highest `seq` given to an event that the journal could not take, kept so that none is used twice.

A full disk still lets a file be overwritten in place. Where even that fails, as it can with copy-on-write,
the file is deleted, and the next run numbers from the Unix time in milliseconds, which events never overtake.
"""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from visaged.files import sync_folder


@dataclass(frozen=True)
class HighWater:
    path: Path

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._write(0)

    def read(self) -> int:
        try:
            return int(self.path.read_bytes())
        except (OSError, ValueError):
            return time.time_ns() // 1_000_000

    def record(self, seq: int) -> None:
        try:
            self._write(seq)
        except OSError:
            with suppress(OSError):
                self.discard()

    def discard(self) -> None:
        """For when the highest `seq` is not known."""
        self.path.unlink(missing_ok=True)
        sync_folder(self.path.parent)

    def _write(self, seq: int) -> None:
        with open(self.path, "wb", opener=_in_place) as file:
            file.write(b"%020d\n" % seq)


def _in_place(path: str, flags: int) -> int:
    return os.open(path, flags & ~os.O_TRUNC | os.O_SYNC, 0o600)
