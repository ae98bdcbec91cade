"""All the settings. config/visaged.toml explains each."""

from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from platformdirs import user_cache_path, user_data_path
from pydantic import Field, TypeAdapter, ValidationError, field_validator

from visaged.settings.camera import Cameras, CameraSettings
from visaged.settings.events import EventSettings
from visaged.settings.folders import LONGEST_RUNTIME_DIR, default_runtime_dir
from visaged.settings.http import HttpSettings
from visaged.settings.recognition import ModelChoice, RecognitionSettings
from visaged.settings.section import Location, Section
from visaged.settings.service import AuditSettings, ServiceSettings, SetupSettings, SnapshotSettings
from visaged.settings.sinks import Sinks, SinkSettings

EntryKind = Literal["cameras", "sinks"]
Entry = CameraSettings | SinkSettings


class Origin(NamedTuple):
    """What it takes to load the same settings again."""

    file: Path | None
    overrides: dict[str, Any]


class Stored(NamedTuple):
    """What became of the cameras and sinks that were set up in the console, each by its kind and id."""

    in_force: frozenset[tuple[EntryKind, str]]
    set_aside: dict[tuple[EntryKind, str], str]  # with the reason
    failure: str | None = None  # why none could be read

    def warnings(self) -> list[str]:
        each = (f"{kind[:-1]} {name} is not used: {why}" for (kind, name), why in self.set_aside.items())
        return [self.failure] if self.failure else list(each)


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
    setup: SetupSettings = SetupSettings()
    cameras: Cameras = ()
    sinks: Sinks = ()

    _origin: Origin = Origin(None, {})
    _stored: Stored = Stored(frozenset(), {})

    @property
    def origin(self) -> Origin:
        return self._origin

    def loaded_from(self, origin: Origin) -> "Settings":
        self._origin = origin
        return self

    @property
    def stored(self) -> Stored:
        return self._stored

    def noting(self, stored: Stored) -> "Settings":
        noted = self.model_copy()
        noted._stored = stored
        return noted

    def entries(self, kind: EntryKind) -> dict[str, Entry]:
        if kind == "cameras":
            return {camera.id: camera for camera in self.cameras}
        return {sink.name: sink for sink in self.sinks}

    def without_stored(self) -> "Settings":
        return self._without(self.stored.in_force).noting(Stored(frozenset(), {}))

    def setting_aside(self, kind: EntryKind, name: str, why: str) -> "Settings":
        stored = Stored(self.stored.in_force - {(kind, name)}, self.stored.set_aside | {(kind, name): why})
        return self._without(frozenset([(kind, name)])).noting(stored)

    def _without(self, unwanted: frozenset[tuple[EntryKind, str]]) -> "Settings":
        return self.model_copy(
            update={
                kind: tuple(each for name, each in self.entries(kind).items() if (kind, name) not in unwanted)
                for kind in get_args(EntryKind)
            }
        )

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
