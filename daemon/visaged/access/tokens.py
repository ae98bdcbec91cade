"""Named tokens. Each is a file, read at every use, so that deleting it shuts the token out at once."""

import fcntl
import hashlib
import json
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from visaged.access.secret_file import SecretFile
from visaged.errors import InputError, NotFoundError, StorageError
from visaged.files import atomic_write, sync_folder
from visaged.gallery.names import name_key, tidy_name
from visaged.storage import storage_errors

Role = Literal["viewer", "admin"]

CONSOLE = "console"  # the name of the token that `visaged console` prints
MAX_TOKENS = 1000
_NAME = re.compile(r"\w[^/\\]{0,63}")  # it stands in a URL's path


@dataclass(frozen=True)
class Token:
    name: str
    role: Role
    added: float | None  # Unix seconds; None for the console's
    digest: str

    def as_record(self) -> dict[str, object]:
        return {"name": self.name, "role": self.role, "added": self.added}


def digest_of(secret: str) -> str:
    """Secrets are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Tokens:
    """Any number of threads and processes may use it."""

    def __init__(self, data_dir: Path) -> None:
        self.console = SecretFile(data_dir / "console.token")
        self._folder = data_dir / "tokens"

    def find(self, digest: str) -> Token | None:
        if named := self._read(self._file(digest)):
            return named
        console = self._console_token()
        return console if secrets.compare_digest(digest, console.digest) else None

    def all(self) -> list[Token]:
        """The console's, and then the others in order of name."""
        with storage_errors(self._folder):
            named = filter(None, map(self._read, self._folder.glob("*.json")))
            return [self._console_token(), *sorted(named, key=lambda token: name_key(token.name))]

    def add(self, name: str, role: Role) -> tuple[Token, str]:
        """Also returns the secret, which is kept nowhere."""
        name = tidy_name(name)
        if not _NAME.fullmatch(name):
            raise InputError(
                "a token's name starts with a letter or a digit, and has up to 64 characters and no slash"
            )
        secret = secrets.token_hex(24)
        token = Token(name, role, round(time.time(), 3), digest_of(secret))
        with storage_errors(self._folder), self._locked():
            if other := self._named(name):
                raise InputError(f"there is a token called {other.name!r}: revoke it, or choose another name")
            if len(self.all()) >= MAX_TOKENS:
                raise InputError(f"there are {MAX_TOKENS} tokens already: revoke some")
            with atomic_write(self._file(token.digest), shared=True) as file:
                file.write(json.dumps(token.as_record()).encode())
        return token, secret

    def revoke(self, name: str) -> Token:
        """The console's is replaced by a new one, so that the daemon's owner can always get in."""
        token = self._named(name)
        if token is None:
            raise NotFoundError(f"there is no token called {name[:64]!r}: `visaged token list` lists them")
        if token.name == CONSOLE:
            self.console.revoke()
        else:
            with storage_errors(self._folder):
                self._file(token.digest).unlink(missing_ok=True)
                sync_folder(self._folder)
        return token

    def _named(self, name: str) -> Token | None:
        return next((token for token in self.all() if name_key(token.name) == name_key(name)), None)

    def _console_token(self) -> Token:
        return Token(CONSOLE, "admin", None, digest_of(self.console.read()))

    def _file(self, digest: str) -> Path:
        return self._folder / f"{digest}.json"

    def _read(self, file: Path) -> Token | None:
        with storage_errors(file):
            try:
                return Token(**json.loads(file.read_bytes()), digest=file.stem)
            except FileNotFoundError:
                return None
            except (ValueError, TypeError):
                raise StorageError(f"{file} is damaged: delete it, which revokes that token") from None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
