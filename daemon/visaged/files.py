"""Writing a file so that it appears whole or not at all, and stays after a power cut."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

DRAFT_PREFIX = ".draft-"


@contextmanager
def atomic_write(path: Path, shared: bool = False) -> Iterator[BinaryIO]:
    """The file is private to its owner.

    A `shared` file is one that several processes may create at once: the first wins, and one that root
    makes belongs to the folder's owner, so that the service can read it.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX) as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600)
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file)
        if shared:
            if os.geteuid() == 0:
                os.chown(draft, path.parent.stat().st_uid, path.parent.stat().st_gid)
            with suppress(FileExistsError):
                path.hardlink_to(draft)
        else:
            draft.replace(path)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
