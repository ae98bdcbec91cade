"""Finds and reads the settings."""

import tomllib
from pathlib import Path
from typing import Any

from visaged.settings.root import Settings
from visaged.settings.section import validated


def load_settings(config: Path | None, **overrides: Any) -> Settings:
    values = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
    return validated(Settings, values | {key: value for key, value in overrides.items() if value is not None})
