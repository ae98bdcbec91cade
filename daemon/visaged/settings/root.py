"""All the settings. config/visaged.toml explains each."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from platformdirs import user_cache_path, user_data_path
from pydantic import Field, TypeAdapter, ValidationError, field_validator

from visaged.settings.camera import Cameras
from visaged.settings.events import EventSettings
from visaged.settings.folders import LONGEST_RUNTIME_DIR, default_runtime_dir
from visaged.settings.http import HttpSettings
from visaged.settings.recognition import ModelChoice, RecognitionSettings
from visaged.settings.section import Location, Section
from visaged.settings.service import AuditSettings, ServiceSettings, SnapshotSettings
from visaged.settings.sinks import Sinks


class Origin(NamedTuple):
    """What it takes to load the same settings again."""

    file: Path | None
    overrides: dict[str, Any]


class Settings(Section):
    data_dir: Location = Field(default_factory=lambda: user_data_path("visaged"))
    cache_dir: Location = Field(default_factory=lambda: user_cache_path("visaged"))
    runtime_dir: Location = Field(default_factory=lambda given: default_runtime_dir(given["data_dir"]))
    models: Location | None = None
    engine: Literal["neural", "classic"] = "neural"
    provider: str = "CPUExecutionProvider"
    detector: ModelChoice | None = None
    features: ModelChoice | None = None
    bodies: ModelChoice | bool = True  # true is the engine's own
    liveness: ModelChoice | bool = True
    recognition: RecognitionSettings = RecognitionSettings()
    service: ServiceSettings = ServiceSettings()
    snapshots: SnapshotSettings = SnapshotSettings()
    events: EventSettings = EventSettings()
    http: HttpSettings = HttpSettings()
    audit: AuditSettings = AuditSettings()
    cameras: Cameras = ()
    sinks: Sinks = ()

    _origin: Origin = Origin(None, {})

    @property
    def origin(self) -> Origin:
        return self._origin

    def loaded_from(self, origin: Origin) -> "Settings":
        self._origin = origin
        return self

    @field_validator("bodies", "liveness", mode="plain")
    @classmethod
    def _is_a_switch_or_a_table(cls, value: object) -> ModelChoice | bool:
        if isinstance(value, dict | ModelChoice):
            return ModelChoice.model_validate(value)
        try:
            return TypeAdapter(bool).validate_python(value)
        except ValidationError:
            raise ValueError("it must be true, false or a table with a `type`") from None

    @field_validator("runtime_dir")
    @classmethod
    def _fits_a_socket(cls, path: Path) -> Path:
        if len(bytes(path)) > LONGEST_RUNTIME_DIR:
            raise ValueError(f"it holds sockets, so its path may have {LONGEST_RUNTIME_DIR} bytes at most")
        return path
