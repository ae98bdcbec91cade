"""The folder of `scan --evidence`. Every file in it is made anew, so nothing is overwritten."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path

from visaged.errors import InputError
from visaged.media import SUFFIXES, MediaKind
from visaged.recordings import wording
from visaged.recordings.findings import FoundVisit
from visaged.recordings.index_page import index_page
from visaged.recordings.photo import PhotoSearch

_NAME_LETTERS = 40  # of up to four bytes each, in a file name of at most 255


class EvidenceWriter:
    def __init__(self, path: Path, search: PhotoSearch | None = None) -> None:
        """With a `search`, it takes only the hits."""
        if path.exists() and not path.is_dir():
            raise InputError(f"--evidence: {path} is not a folder")
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(path, os.W_OK | os.X_OK):
            raise InputError(f"--evidence: {path} cannot be written to")
        self._path, self._search = path, search
        self._label: Callable[[FoundVisit], str] = wording.likeness if search else wording.who

    def save(self, visit: FoundVisit, media: Mapping[MediaKind, bytes]) -> dict[MediaKind, Path]:
        """Any thread may call it."""
        if self._search and not self._search.is_hit(visit):
            return {}
        began = datetime.fromtimestamp(visit.appeared["time"])
        label = re.sub(r"\W+", "-", self._label(visit))[:_NAME_LETTERS].strip("-")
        time = f"{began:%F_%H-%M-%S}" if visit.time_source else "undated"
        stem = f"{time}_{label}_{visit.left['visit'][:8]}"
        return {kind: self._create(stem, SUFFIXES[kind], content) for kind, content in media.items()}

    def write_index(self, visits: Sequence[FoundVisit], title: str, problems: Sequence[str]) -> Path:
        page = index_page(title, [(self._label(each), each) for each in visits], problems)
        return self._create("index", "html", page.encode(errors="replace"))

    def _create(self, stem: str, suffix: str, content: bytes) -> Path:
        names = (f"{stem}{f'-{number}' if number > 1 else ''}.{suffix}" for number in count(1))
        path = next(self._path / name for name in names if not os.path.lexists(self._path / name))
        file = path.open("xb")
        try:
            with file:
                file.write(content)
        except OSError as error:
            path.unlink()  # half a clip would pass for a whole one
            raise OSError(error.errno, error.strerror, str(path)) from None
        return path
