"""Cameras as a worker is given them: with all that it would otherwise read from the supervisor's files."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlsplit

from pydantic import SecretStr

from visaged.certificates import CertificateFolder, host_of
from visaged.errors import SettingsError, StorageError
from visaged.settings.address import Address
from visaged.settings.camera import CameraSettings

log = logging.getLogger(__name__)

_Certificates = dict[str, dict[str, str]]  # by host, and then by server


class AssignedCamera(CameraSettings):
    password_read: SecretStr | None = None
    unreadable: str | None = None  # why its password or its certificates could not be read
    certificates: dict[str, str] = {}  # noqa: RUF012 - as PEM, by server
    reloads: int = 0  # of the settings; each is a reason to try a camera that is down at once

    NEED_NO_CONNECTION: ClassVar[set[str]] = CameraSettings.NEED_NO_CONNECTION | {
        "password_read",
        "unreadable",
        "certificates",
        "reloads",
    }

    def read_password(self) -> str | None:
        if self.unreadable:
            raise SettingsError(self.unreadable)
        return None if self.password_read is None else self.password_read.get_secret_value()


class AssignedCameras:
    """The supervisor reads a camera's files again while it is down, so that a change needs no reload."""

    def __init__(self, data_dir: Path) -> None:
        self.by_id: dict[str, AssignedCamera] = {}
        self._folder = CertificateFolder(data_dir)
        self._settings: dict[str, CameraSettings] = {}
        self._failing: set[tuple[str, bool]] = set()  # a camera, and whether it is its substream
        self._reloads = 0

    def configure(self, cameras: Iterable[CameraSettings]) -> None:
        self._settings, self.by_id = {camera.id: camera for camera in cameras}, {}
        self._failing = {each for each in self._failing if each[0] in self._settings}
        self._reloads += 1
        self._read(self._settings)

    def note_connection(self, camera: str, substream: bool, has_failed: bool) -> bool:
        """Returns whether its files have changed, as do the methods below."""
        settings = self._settings.get(camera)
        if has_failed and settings and _has_files(settings):
            self._failing.add((camera, substream))
            return self._read([camera])
        self._failing.discard((camera, substream))
        return False

    def refresh(self) -> bool:
        return bool(self._failing) and self._read({camera for camera, _ in self._failing})

    def keep_certificate(self, camera: str, server: str, certificate: bytes) -> bool:
        if camera not in self._settings or host_of(server) not in _tls_hosts(self._settings[camera]):
            return False
        try:
            self._folder.keep(server, certificate)
        except StorageError as error:
            log.warning("camera %s: its certificate is trusted only until a restart: %s", camera, error)
        return self._read(name for name, each in self._settings.items() if host_of(server) in _tls_hosts(each))

    def _read(self, names: Iterable[str]) -> bool:
        certificates: _Certificates | StorageError
        try:
            certificates = self._folder.by_host()
        except StorageError as error:
            certificates = error
        fresh = {name: self._assigned(self._settings[name], certificates) for name in names}
        changed = {name: camera for name, camera in fresh.items() if camera != self.by_id.get(name)}
        self.by_id |= changed
        return bool(changed)

    def _assigned(self, camera: CameraSettings, certificates: _Certificates | StorageError) -> AssignedCamera:
        values: dict[str, Any] = {key: getattr(camera, key) for key in CameraSettings.model_fields}
        values |= camera.options | {"reloads": self._reloads, "certificates": {}}
        try:
            password = camera.read_password()
            values["password_read"] = None if password is None else SecretStr(password)
        except SettingsError as error:
            values["unreadable"] = str(error)
        for host in _tls_hosts(camera):
            if isinstance(certificates, StorageError):
                values["unreadable"] = str(certificates)  # or else any certificate would pass for the first
            else:
                values["certificates"] |= certificates.get(host, {})
        return AssignedCamera.model_construct(**values)


def _tls_hosts(camera: CameraSettings) -> set[str]:
    addresses = [Address.parse(url.get_secret_value()) for url in (camera.url, camera.substream) if url]
    return {urlsplit(str(each)).hostname or "" for each in addresses if each.host and each.scheme.endswith("s")}


def _has_files(camera: CameraSettings) -> bool:
    return bool(camera.password_file or camera.password_credential or _tls_hosts(camera))
