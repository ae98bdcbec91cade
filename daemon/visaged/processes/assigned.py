"""Cameras as a worker is given them: with all that it would otherwise read from the supervisor's files."""

import logging
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field, SecretStr

from visaged.certificates import CertificateFolder, Pin, host_of
from visaged.errors import SettingsError, StorageError
from visaged.settings.address import Address
from visaged.settings.camera import CameraSettings

log = logging.getLogger(__name__)


class AssignedCamera(CameraSettings):
    resolved_password: SecretStr | None = None
    unreadable: str | None = None  # why its password or its pins could not be read
    pins: dict[str, Pin] = Field(default_factory=dict)  # by HOST_PORT
    reloads: int = 0  # of the settings; each is a reason to retry a camera that is down at once

    def read_password(self, every_line: bool = False) -> str | None:
        if self.unreadable:
            raise SettingsError(self.unreadable)
        return None if self.resolved_password is None else self.resolved_password.get_secret_value()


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

    def note_connection(self, camera: str, substream: bool, has_failed: bool) -> None:
        settings = self._settings.get(camera)
        if has_failed and settings and _has_files(settings):
            self._failing.add((camera, substream))
        else:
            self._failing.discard((camera, substream))

    def refresh(self) -> bool:
        """Returns whether any camera has changed, as `pin` does."""
        return self._read({camera for camera, _ in self._failing})

    def pin(self, camera: str, server: str, certificate: bytes) -> bool:
        host = host_of(server)
        if camera not in self._settings or host not in _tls_hosts(self._settings[camera]):
            return False
        try:
            self._folder.keep(server, certificate)
        except StorageError as error:
            log.warning("camera %s: its certificate is trusted only until a restart: %s", camera, error)
        return self._read(name for name, each in self._settings.items() if host in _tls_hosts(each))

    def _read(self, names: Iterable[str]) -> bool:
        servers = cache(self._folder.servers)  # listed once, and only for a camera that uses TLS
        fresh = {name: self._assigned(self._settings[name], servers) for name in names}
        changed = {name: camera for name, camera in fresh.items() if camera != self.by_id.get(name)}
        self.by_id |= changed
        return bool(changed)

    def _assigned(
        self, camera: CameraSettings, servers: Callable[[], dict[str | None, list[str]]]
    ) -> AssignedCamera:
        values: dict[str, Any] = {key: getattr(camera, key) for key in CameraSettings.model_fields}
        values |= camera.options | {"reloads": self._reloads, "pins": {}}
        try:
            password = camera.read_password()
            values["resolved_password"] = None if password is None else SecretStr(password)
            for host in _tls_hosts(camera):
                values["pins"] |= {each: self._folder.read(each) for each in servers().get(host, ())}
        except (SettingsError, StorageError) as error:
            values["unreadable"] = str(error)
        return AssignedCamera.model_construct(**values)


def _tls_hosts(camera: CameraSettings) -> set[str]:
    addresses = [Address.parse(url.get_secret_value()) for url in (camera.url, camera.substream) if url]
    return {
        urlsplit(str(each)).hostname or "" for each in addresses if each.host and each.scheme.endswith("s")
    }


def _has_files(camera: CameraSettings) -> bool:
    return bool(camera.password_file or camera.password_credential or _tls_hosts(camera))
