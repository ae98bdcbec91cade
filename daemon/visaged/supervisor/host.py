"""The daemon and the operating system: the lock on its data, core dumps, and systemd notifications."""

import fcntl
import os
import resource
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from visaged.errors import StorageError
from visaged.storage import storage_errors


class _AlreadyRunning(StorageError):
    pass


@contextmanager
def sole_daemon(data_dir: Path) -> Iterator[None]:
    """Locks the folder itself, so that no file is needed, and none is left by a crash."""
    with storage_errors(data_dir):
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = os.open(data_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise _AlreadyRunning(f"another daemon is already running on {data_dir}") from None
        yield
    finally:
        os.close(folder)


def is_daemon_running(data_dir: Path) -> bool:
    try:
        with sole_daemon(data_dir):
            return False
    except _AlreadyRunning:
        return True


def forbid_core_dumps() -> None:
    """A core dump would put faces and passwords on the disk."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def notify(*states: str) -> None:
    """sd_notify(3). Outside systemd it does nothing."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, suppress(OSError):
            abstract = address.startswith("@")
            systemd.sendto(
                "\n".join(states).encode(), socket.MSG_DONTWAIT, f"\0{address[1:]}" if abstract else address
            )
