"""Where things are kept: in the system service's folders where it is set up, otherwise in the user's."""

import hashlib
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from platformdirs import user_config_path

from visaged.errors import SettingsError

SERVICE_USER = "visaged"
SERVICE_DATA = Path("/var/lib/visaged")
SERVICE_FOLDERS = {
    "data_dir": SERVICE_DATA,
    "cache_dir": Path("/var/cache/visaged"),
    "runtime_dir": Path("/run/visaged"),
}
LONGEST_RUNTIME_DIR = 107 - len("/requests.sock")  # bytes; the kernel limits a socket's path


def system_config() -> Path:
    return Path(os.environ.get("VISAGED_SYSTEM_CONFIG", "/etc/visaged/visaged.toml"))


def user_config() -> Path:
    return user_config_path("visaged") / "visaged.toml"


def default_runtime_dir(data_dir: Path) -> Path:
    """One for each data directory, so that a command finds the daemon that shares its gallery."""
    name = f"visaged-{hashlib.sha256(bytes(data_dir.resolve())).hexdigest()[:12]}"
    user = os.geteuid()
    # The daemon and a command may each run inside or outside a login session, and must still agree.
    session = Path(os.environ.get("XDG_RUNTIME_DIR", f"/run/user/{user}"), name)
    shared = Path(f"/tmp/{name}-{user}")
    in_use = shared.is_dir() and shared.lstat().st_uid == user
    fits = session.is_absolute() and len(bytes(session)) <= LONGEST_RUNTIME_DIR
    return session if fits and os.access(session.parent, os.W_OK) and not in_use else shared


def make_runtime_dir(path: Path) -> None:
    """Anyone may create a name under /tmp, so a folder that is there already must be checked to be ours."""
    path.mkdir(mode=0o750, parents=True, exist_ok=True)
    found = path.lstat()
    if not stat.S_ISDIR(found.st_mode) or os.geteuid() not in (found.st_uid, 0) or found.st_mode & 0o002:
        raise SettingsError(
            f"runtime_dir: {path} must be a folder of this user's that others cannot write to"
        )


def hand_back(folder: Path) -> None:
    """Gives what root made in another user's folder to that user."""
    if not folder.is_dir():
        return
    if folder in SERVICE_FOLDERS.values() and folder.stat().st_uid == 0:
        with suppress(LookupError):  # root made the folder before the service's first start
            shutil.chown(folder, SERVICE_USER, SERVICE_USER)
    if (owner := folder.stat()).st_uid == 0:
        return
    for _, folders, files, parent in os.fwalk(folder.resolve()):
        for name in (*folders, *files):
            try:
                found = os.lstat(name, dir_fd=parent)
                # A hard link could lead to a system file.
                if found.st_uid == 0 and (found.st_nlink == 1 or stat.S_ISDIR(found.st_mode)):
                    os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
            except FileNotFoundError:
                continue  # the service removed it meanwhile
