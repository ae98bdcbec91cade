"""The token, the browser sessions that are derived from it, and the link that signs in."""

import hmac
import time
from pathlib import Path

from visaged.secret_file import SecretFile

ADDRESS_FILE = "console.url"  # in the runtime directory, while the daemon runs
SESSION_SECONDS = 30 * 86400


class Token(SecretFile):
    def __init__(self, data_dir: Path) -> None:
        super().__init__(data_dir / "console.token")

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


def sign_in_link(address: str, token: Token) -> str:
    """A browser sends no fragment, so the token gets into no proxy's log."""
    return f"{address}/#token={token.read()}"
