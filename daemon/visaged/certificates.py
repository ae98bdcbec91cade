"""The certificates that cameras are trusted with: for each server, the first that it showed."""

import hashlib
import ssl
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from visaged.errors import SourceError
from visaged.files import atomic_write
from visaged.storage import storage_errors

Trust = Callable[[str, bytes], None]  # takes HOST_PORT and a certificate as DER, and raises if it has changed


class Pin(NamedTuple):
    pem: str
    file: str  # on the supervisor's machine

    def check(self, certificate: bytes) -> None:
        if "".join(ssl.DER_cert_to_PEM_cert(certificate).split()) not in "".join(self.pem.split()):
            fingerprint = hashlib.sha256(certificate).digest().hex(":").upper()
            raise SourceError(
                "its certificate has changed, so nothing was sent to it. The new one has SHA-256 "
                f"{fingerprint}. If that is the camera's, accept it by deleting {self.file}"
            )


class CertificateFolder:
    def __init__(self, data_dir: Path) -> None:
        self._path = data_dir / "certificates"

    def check(self, server: str, certificate: bytes) -> None:
        self.keep(server, certificate)
        self.read(server).check(certificate)

    def keep(self, server: str, certificate: bytes) -> None:
        """Unless the server has a pin already."""
        file = self._path / f"{server}.pem"
        with storage_errors(file):
            if not file.exists():
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                with atomic_write(file, shared=True) as draft:  # a stream and its substream may both try
                    draft.write(ssl.DER_cert_to_PEM_cert(certificate).encode())

    def servers(self) -> dict[str | None, list[str]]:
        """Those that have a pin, by host. A camera may redirect to any port of its host."""
        found: dict[str | None, list[str]] = {}
        with storage_errors(self._path):
            for file in self._path.iterdir() if self._path.exists() else ():
                if file.suffix == ".pem":
                    found.setdefault(host_of(file.stem), []).append(file.stem)
        return found

    def read(self, server: str) -> Pin:
        file = self._path / f"{server}.pem"
        with storage_errors(file):
            return Pin(file.read_text(errors="replace"), str(file).encode(errors="replace").decode())


def host_of(server: str) -> str | None:
    host, _, port = server.rpartition("_")
    return host if port.isdecimal() else None
