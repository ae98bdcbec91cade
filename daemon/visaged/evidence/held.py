"""What is held of one visit."""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from visaged.evidence.folder import EvidenceKind
from visaged.journal.clock import uptime
from visaged.media import Span


@dataclass(eq=False)
class Item:
    """A visit's faces, its scene or its clip: in memory, or else in a file."""

    size: int
    span: Span | None  # None for faces, which show no one else
    content: bytes | None = None
    file: Path | None = None

    def read(self) -> bytes | None:
        # The file is set before the content is let go, so one of the two is always there.
        if (content := self.content) is None and self.file:
            with suppress(OSError):
                return self.file.read_bytes()
        return content


@dataclass(eq=False)
class HeldVisit:
    seen: float = field(default_factory=uptime)  # which a wrong clock cannot move
    written: float = math.inf  # Unix seconds, for one that an earlier run kept
    started: float = math.inf
    people: set[str] = field(default_factory=set)  # the ids of all whom it may show
    items: dict[EvidenceKind, Item] = field(default_factory=dict)
    is_erased: bool = False  # in part or whole, for someone who was forgotten

    def age(self, now: float) -> float:
        return max(uptime() - self.seen, now - self.written)

    @property
    def has_files(self) -> bool:
        return any(item.file for item in self.items.values())
