"""The certificates that cameras are trusted with: for each server, the first that it showed."""

import hashlib
import ssl
from collections.abc import Callable
from pathlib import Path

from visaged.errors import SourceError
from visaged.files import atomic_write
from visaged.storage import storage_errors

Trust = Callable[[str, bytes], None]  # takes HOST_PORT and a certificate as DER; raises if it has changed


class CertificateFolder:
    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "certificates"

    def check(self, server: str, certificate: bytes) -> None:
        self.keep(server, certificate)
        pin = self._path / f"{server}.pem"
        with storage_errors(pin):
            require_same(certificate, pin.read_text(errors="replace"), str(pin))

    def keep(self, server: str, certificate: bytes) -> None:
        """Unless the server has one already."""
        pin = self._path / f"{server}.pem"
        with storage_errors(pin):
            if not pin.exists():
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with atomic_write(pin, shared=True) as file:  # a stream and its substream may both try
                    file.write(ssl.DER_cert_to_PEM_cert(certificate).encode())

    def by_host(self) -> dict[str, dict[str, str]]:
        """As PEM, by host and then by server."""
        found: dict[str, dict[str, str]] = {}
        with storage_errors(self._path):
            for pin in self._path.glob("*.pem"):
                found.setdefault(host_of(pin.stem), {})[pin.stem] = pin.read_text(errors="replace")
        return found


def host_of(server: str) -> str:
    return server.rpartition("_")[0]


def require_same(certificate: bytes, trusted: str, kept_as: str) -> None:
    if "".join(ssl.DER_cert_to_PEM_cert(certificate).split()) not in "".join(trusted.split()):
        fingerprint = hashlib.sha256(certificate).digest().hex(":").upper()
        raise SourceError(
            f"its certificate has changed, so nothing was sent to it. The new one has SHA-256 {fingerprint}. "
            f"If that is the camera's, accept it by deleting {kept_as}"
        )
