"""Zones and masks that were drawn in the console. They are saved, and override the settings file."""

import hashlib
import threading
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from visaged.errors import InputError, StorageError
from visaged.files import atomic_write
from visaged.settings.camera import CameraSettings, Regions
from visaged.storage import storage_errors

_BY_CAMERA = TypeAdapter(dict[str, Regions])


class StaleRegionsError(InputError):
    """The change was made to zones and masks that have been replaced since."""


class DrawnRegions:
    def __init__(self, data_dir: Path) -> None:
        self._file = data_dir / "regions.json"
        self._lock = threading.Lock()
        try:
            self._drawn = _BY_CAMERA.validate_json(self._file.read_bytes()) if self._file.exists() else {}
        except ValidationError:
            raise StorageError(f"{self._file} is damaged: restore it, or delete it and draw again") from None

    def is_drawn(self, camera: str) -> bool:
        return camera in self._drawn

    def version(self, camera: str) -> str:
        """A digest of what is drawn, so that it holds across restarts."""
        drawn = self._drawn.get(camera)
        return hashlib.sha256(drawn.model_dump_json().encode() if drawn else b"").hexdigest()[:16]

    def applied_to(self, camera: CameraSettings) -> CameraSettings:
        return camera.model_copy(update=dict(self._drawn.get(camera.id, ())))

    def replace(self, camera: str, regions: Regions | None, version: str | None = None) -> None:
        """None restores those from the settings file. With a `version`, it replaces only that one."""
        with self._lock, storage_errors(self._file):
            if version not in (None, self.version(camera)):
                raise StaleRegionsError("the zones and masks were changed elsewhere meanwhile")
            drawn = {name: each for name, each in (self._drawn | {camera: regions}).items() if each}
            with atomic_write(self._file) as file:
                file.write(_BY_CAMERA.dump_json(drawn))
            self._drawn = drawn
