"""The folder of kept evidence. A file's name says all that is needed to erase it, so there is no index.

VISIT.PERSON.PERSON.faces       its portraits in msgpack, under the ids of all whom its events mention
VISIT.CAMERA.START.END.jpg      its scene, and the Unix milliseconds that it shows
VISIT.CAMERA.START.END.mp4      its clip
"""

import math
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from visaged.files import DRAFT_PREFIX
from visaged.media import SUFFIXES, MediaKind, Span

EvidenceKind = Literal["faces"] | MediaKind

_KINDS = {suffix: kind for kind, suffix in SUFFIXES.items()}
_RESERVE, _RESERVE_SHARE = 200_000_000, 0.05  # of the disk, whichever is less: room for the journal


class KeptFile(NamedTuple):
    written: float  # Unix seconds
    path: Path
    size: int
    visit: str
    kind: EvidenceKind
    people: list[str]
    span: Span | None


class EvidenceFolder:
    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "snapshots"
        self._unremoved: set[Path] = set()

    def files(self) -> Iterator[KeptFile]:
        for path in self.path.glob("*.*"):
            with suppress(ValueError, KeyError, FileNotFoundError):  # it is someone else's, or just went
                yield _described(path)

    def remove(self, file: Path) -> None:
        """A disk that has turned read-only must not stop the events, so a failure is only noted."""
        try:
            file.unlink(missing_ok=True)
        except OSError:
            self._unremoved.add(file)

    def retry_removals(self) -> None:
        for file in list(self._unremoved):
            file.unlink(missing_ok=True)
            self._unremoved.remove(file)

    def remove_drafts(self) -> None:
        """A crash leaves them."""
        for draft in list(self.path.glob(f"{DRAFT_PREFIX}*")):
            shutil.rmtree(draft, ignore_errors=True)

    def file(self, visit: str, kind: EvidenceKind, people: Iterable[str], span: Span | None) -> Path:
        if kind == "faces" or span is None:
            return self.path / ".".join((visit, *sorted(people), "faces"))
        start, end = math.floor(1000 * span.start), math.ceil(1000 * span.end)
        return self.path / f"{visit}.{span.camera}.{start}.{end}.{SUFFIXES[kind]}"

    def room(self) -> float:
        """The bytes that may yet be written. Negative where the disk is too full already."""
        total, _, free = shutil.disk_usage(self.path if self.path.exists() else self.path.parent)
        return free - min(_RESERVE, _RESERVE_SHARE * total)


def _described(path: Path) -> KeptFile:
    visit, *parts, suffix = path.name.split(".")
    stat = path.stat()
    if suffix == "faces":
        return KeptFile(stat.st_mtime, path, stat.st_size, visit, "faces", parts, None)
    camera, start, end = parts
    span = Span(camera, int(start) / 1000, int(end) / 1000)
    return KeptFile(stat.st_mtime, path, stat.st_size, visit, _KINDS[suffix], [], span)
