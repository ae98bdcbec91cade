"""All the settings. config/visaged.toml explains each."""

from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path, user_data_path
from pydantic import Field

from visaged.settings.camera import CameraSettings
from visaged.settings.recognition import ModelChoice, RecognitionSettings
from visaged.settings.section import Section


class Settings(Section):
    data_dir: Path = Field(default_factory=lambda: user_data_path("visaged"))
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("visaged"))
    models: Path | None = None
    engine: Literal["neural", "classic"] = "neural"
    provider: str = "CPUExecutionProvider"
    detector: ModelChoice | None = None
    features: ModelChoice | None = None
    recognition: RecognitionSettings = RecognitionSettings()
    cameras: tuple[CameraSettings, ...] = ()
