"""The token, the browser sessions that are derived from it, and the link that signs in."""

import hmac
import secrets
import socket
import time
from pathlib import Path

from visaged.errors import StorageError
from visaged.files import atomic_write
from visaged.settings.http import HttpSettings
from visaged.settings.listener import host_and_port
from visaged.storage import storage_errors

ADDRESS_FILE = "console.url"  # in the runtime directory, while the daemon runs
SESSION_SECONDS = 30 * 86400
_SHORTEST_TOKEN = 32


class Token:
    """Its file is read at each use, so that a new token shuts out the old one at once."""

    def __init__(self, data_dir: Path) -> None:
        self._file = data_dir / "console.token"

    def read(self) -> str:
        """Creates the token if there is none."""
        with storage_errors(self._file):
            if not self._file.exists():
                with atomic_write(self._file, shared=True) as file:
                    file.write(f"{secrets.token_hex(24)}\n".encode())
            token = self._file.read_text(errors="replace").strip()
        if len(token) < _SHORTEST_TOKEN or not token.isascii():
            raise StorageError(f"{self._file} is damaged: run `visaged console --new-token`")
        return token

    def revoke(self) -> None:
        with storage_errors(self._file):
            self._file.unlink(missing_ok=True)

    def admits(self, offered: str) -> bool:
        return hmac.compare_digest(offered.encode(), self.read().encode())

    def session(self, expires: int | None = None) -> str:
        """A cookie's value. Unlike the token it expires, and it cannot be used to make another."""
        expires = int(time.time()) + SESSION_SECONDS if expires is None else expires
        return f"{expires}.{hmac.digest(self.read().encode(), b'%d' % expires, 'sha256').hex()}"

    def admits_session(self, offered: str) -> bool:
        try:
            expires = int(offered.partition(".")[0])
        except ValueError:
            return False
        return expires > time.time() and hmac.compare_digest(offered.encode(), self.session(expires).encode())


def console_address(http: HttpSettings, bound_port: int | None = None) -> str:
    """Where a browser finds the console."""
    if http.proxy:
        return http.proxy
    host, port = host_and_port(http.listen)
    host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return f"{'https' if http.cert_file else 'http'}://{host}:{bound_port or port}"


def sign_in_link(address: str, token: Token) -> str:
    """A browser sends no fragment, so the token gets into no proxy's log."""
    return f"{address}/#token={token.read()}"
