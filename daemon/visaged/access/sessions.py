"""Browsers' sessions. Each is an empty file, so that signing in and out need no room on the disk."""

import re
import secrets
import time
from pathlib import Path

from visaged.access.tokens import Token, Tokens, digest_of
from visaged.files import sync_folder
from visaged.storage import storage_errors

SESSION_SECONDS = 30 * 86400
MAX_SESSIONS = 100  # of one token; a further one ends the oldest
# A cookie is TOKEN'S DIGEST.EXPIRY.SECRET. Its file has the secret's digest in place of the secret.
_PARTS = re.compile(r"([0-9a-f]{64})\.([0-9]{1,12})\.([0-9a-f]{64})")


class Sessions:
    """A session has its token's name and role, and ends with it."""

    def __init__(self, data_dir: Path, tokens: Tokens) -> None:
        self._folder, self._tokens = data_dir / "sessions", tokens

    def start(self, token: Token) -> str:
        """Returns the cookie's value."""
        parts = token.digest, str(int(time.time()) + SESSION_SECONDS), secrets.token_hex(32)
        with storage_errors(self._folder):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            self._make_room(token)
            self._file(*parts).touch(0o600)
            sync_folder(self._folder)
        return ".".join(parts)

    def token_of(self, cookie: str) -> Token | None:
        parts = _PARTS.fullmatch(cookie)
        with storage_errors(self._folder):
            if parts and time.time() < int(parts[2]) and self._file(*parts.groups()).exists():
                return self._tokens.find(parts[1])
        return None

    def end(self, cookie: str) -> None:
        parts = _PARTS.fullmatch(cookie)
        with storage_errors(self._folder):
            if parts and (file := self._file(*parts.groups())).exists():
                file.unlink(missing_ok=True)
                sync_folder(self._folder)

    def _file(self, token_digest: str, expires: str, secret: str) -> Path:
        return self._folder / f"{token_digest}.{expires}.{digest_of(secret)}"

    def _make_room(self, token: Token) -> None:
        """Also deletes the sessions that have expired or lost their token."""
        for file in self._folder.iterdir():
            parts = _PARTS.fullmatch(file.name)
            if parts and (int(parts[2]) <= time.time() or not self._tokens.find(parts[1])):
                file.unlink(missing_ok=True)
        for file in sorted(self._folder.glob(f"{token.digest}.*"), reverse=True)[MAX_SESSIONS - 1 :]:
            file.unlink(missing_ok=True)
