"""What a person is enrolled from, and finding it in folders."""

import hashlib
import mimetypes
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from visaged.enrolment.portraits import Portrait
from visaged.errors import InputError
from visaged.plugins import Progress
from visaged.records import Packet

_LITTER = {".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini"}
_LITTER_FOLDERS = {"@eaDir", "__MACOSX"}


@dataclass(frozen=True, eq=False)
class Source:
    label: str  # how the report names it: a path, an upload's file name, "camera", "visit"
    # A photo or a clip, on disk or in memory; the portraits of a visit; or what watches a live camera.
    content: Path | bytes | tuple[Portrait, ...] | Callable[[Progress], Iterator[Packet]]
    in_folder: bool = False  # no one asked for this very file

    @property
    def name(self) -> str:
        """What the gallery keeps of the label. Folders are left out, since they may name other people."""
        return PurePath(self.label).name.encode(errors="replace").decode()[:255]

    @property
    def is_litter(self) -> bool:
        """Whether a file manager made it, for its own use."""
        return self.name.lower() in _LITTER or self.name.startswith("._")

    @property
    def should_be_media(self) -> bool:
        """Whether it is a fault if this proves to be neither a photo nor a clip."""
        kind, _ = mimetypes.guess_type(self.name)
        return not self.in_folder or (kind or "").startswith(("image/", "video/"))

    def digest(self) -> str:
        """Of a file's bytes; empty for anything else."""
        if isinstance(self.content, bytes):
            return hashlib.sha256(self.content).hexdigest()
        if not isinstance(self.content, Path):
            return ""
        if not self.content.is_file():
            raise InputError("not an ordinary file" if self.content.exists() else "no such file")
        with self.content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def sources_in(paths: Iterable[Path]) -> list[Source]:
    """The files that are named, and those anywhere under the folders that are."""
    sources: list[Source] = []
    for path in paths:
        if path.is_dir():
            sources.extend(Source(str(file), file, in_folder=True) for file in _files_under(path))
        else:
            sources.append(Source(str(path), path))
    return sources


def people_in(tree: Path) -> list[tuple[str, list[Source]]]:
    """One person for each subfolder, named as it is."""
    if not tree.is_dir():
        raise InputError(f"{tree} is not a folder")
    folders = [path for path in sorted(tree.iterdir()) if path.is_dir() and _is_wanted(path.name)]
    if not folders:
        raise InputError(f"{tree} has no subfolders: it needs one for each person")
    return [(folder.name, sources_in([folder])) for folder in folders]


def strays_in(tree: Path) -> list[Source]:
    """The photos and clips that lie beside the people's folders, and so belong to no one."""
    files = (Source(str(path), path, in_folder=True) for path in sorted(tree.iterdir()) if path.is_file())
    return [source for source in files if source.should_be_media and not source.is_litter]


def _files_under(top: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    visited: set[str] = set()
    for folder, subfolders, files in os.walk(top, onerror=unreadable.append, followlinks=True):
        visited.add(os.path.realpath(folder))  # links may lead in circles
        fresh = (name for name in subfolders if os.path.realpath(Path(folder, name)) not in visited)
        subfolders[:] = sorted(filter(_is_wanted, fresh))
        yield from (Path(folder, name) for name in sorted(files))
    yield from (Path(error.filename) for error in unreadable)  # so that the report names them


def _is_wanted(folder: str) -> bool:
    return not folder.startswith(".") and folder not in _LITTER_FOLDERS
