"""A random secret in the data directory, made when it is first needed."""

import secrets
from pathlib import Path

from visaged.errors import StorageError
from visaged.files import atomic_write
from visaged.storage import storage_errors

_SHORTEST = 32


class SecretFile:
    """It is read at each use, so that a new secret shuts out the old one at once."""

    def __init__(self, file: Path) -> None:
        self._file = file

    def read(self) -> str:
        with storage_errors(self._file):
            if not self._file.exists():
                with atomic_write(self._file, shared=True) as file:
                    file.write(f"{secrets.token_hex(24)}\n".encode())
            secret = self._file.read_text(errors="replace").strip()
        if len(secret) < _SHORTEST or not secret.isascii():
            raise StorageError(f"{self._file} is damaged: run `visaged console --new-token`")
        return secret

    def revoke(self) -> None:
        with storage_errors(self._file):
            self._file.unlink(missing_ok=True)
