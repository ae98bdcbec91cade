"""The recordings among the paths that were given."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from visaged.errors import SourceError
from visaged.settings.section import as_typed

_VIDEO_SUFFIXES = {
    *(".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v"),
    *(".mjpeg", ".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ps", ".ts"),
    *(".vob", ".webm", ".wmv"),
    ".bvr",  # Blue Iris's own. It may not open, and must then be named rather than passed over.
}
# What a NAS or an operating system keeps for itself: thumbnails, and deleted files.
_LITTER = {"@eaDir", "@Recycle", "#recycle", "$RECYCLE.BIN", "__MACOSX", "System Volume Information"}


def videos_in(paths: Iterable[str], without: Path | None = None) -> Iterator[str | SourceError]:
    """Each file that is named, and the videos under each folder but `without`."""
    seen: set[tuple[int, int]] = set()  # links may lead in circles, or twice to one file
    if without:
        with suppress(OSError):
            seen.add(_identity(without))
    for path in paths:
        if "://" in path:
            yield SourceError("scan takes files; `visaged run --source` takes cameras")
        elif not (path and os.path.isdir(as_typed(path))):  # noqa: PTH112 - `is_dir` raises where it may not look
            yield path
        else:
            folder = os.path.expanduser(path)  # noqa: PTH111 - it otherwise stays as it was typed
            if next(_under(folder, set()), None) is None:
                yield SourceError(f"{path}: it holds no video files")
            seen.add(_identity(Path(folder)))
            yield from _under(folder, seen)


def _under(folder: str, seen: set[tuple[int, int]]) -> Iterator[str | SourceError]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
    except OSError as error:
        yield _unreadable(folder, error)
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _LITTER:
            continue
        is_video = Path(entry.name).suffix.lower() in _VIDEO_SUFFIXES
        try:
            is_folder, identity = entry.is_dir(), _identity(entry)
        except OSError as error:
            if is_video:
                yield _unreadable(entry.path, error)
            continue
        if identity not in seen and (is_folder or (is_video and entry.is_file())):
            seen.add(identity)
            yield from _under(entry.path, seen) if is_folder else [entry.path]


def _identity(file: Path | os.DirEntry[str]) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino


def _unreadable(path: str, error: OSError) -> SourceError:
    return SourceError(f"{path}: {str(error.strerror).lower()}")
