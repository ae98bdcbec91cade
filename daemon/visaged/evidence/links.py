"""Links that open one visit's face, scene or clip with no token, until they expire."""

import hmac
import time
from pathlib import Path

from visaged.access.secret_file import SecretFile
from visaged.events import Event

PREFIX = "/evidence/"


def link_key(data_dir: Path) -> SecretFile:
    return SecretFile(data_dir / "links.key")


class Links:
    def __init__(self, data_dir: Path, address: str) -> None:
        self.address = address  # the console's
        self._key = link_key(data_dir)

    def added_to(self, event: Event, hours: float) -> Event:
        """For 0 hours, or an event of no visit, the event as it is. The hours run from now."""
        if not hours or "visit" not in event:
            return event
        key, expires = self._key.read(), str(round(time.time() + 3600 * hours))
        paths = {kind: f"{PREFIX}{event['visit']}/{kind}" for kind in ("snapshot", "scene", "clip")}
        links = {
            kind: f"{self.address}{path}?expires={expires}&signature={_signature(key, path, expires)}"
            for kind, path in paths.items()
        }
        return {**event, "links": links}

    def admit(self, path: str, expires: str, signature: str) -> bool:
        expected = _signature(self._key.read(), path, expires)
        return hmac.compare_digest(signature.encode(), expected.encode()) and time.time() < int(expires)


def _signature(key: str, path: str, expires: str) -> str:
    return hmac.digest(key.encode(), f"{path}\n{expires}".encode(), "sha256").hex()
