"""Settings that are ready for a command: found, read, checked by their plugins, and in folders it may use."""

import atexit
import os
from pathlib import Path
from typing import Any, TypeVar

from visaged.errors import SettingsError
from visaged.plugins import Kind, plugin_class
from visaged.settings.address import Address
from visaged.settings.camera import CameraSettings
from visaged.settings.folders import SERVICE_DATA, hand_back
from visaged.settings.loading import blamed, load_settings, not_permitted
from visaged.settings.recognition import ModelChoice
from visaged.settings.root import Settings
from visaged.settings.section import PluginSection, validated

PluginSectionT = TypeVar("PluginSectionT", bound=PluginSection)


class ConfiguredCamera(CameraSettings):
    """A camera's settings, with the folder in which its source keeps the certificate that it trusts."""

    data_dir: Path

    @classmethod
    def of(cls, camera: CameraSettings, data_dir: Path) -> "ConfiguredCamera":
        values: dict[str, Any] = dict(camera) | {"data_dir": data_dir}
        return cls.model_construct(camera.model_fields_set, **values)


def configure(config: Path | None, **overrides: Any) -> Settings:
    settings = load_settings(config, **overrides)
    settings = _with_plugins_checked(settings, settings.data_dir)
    if os.geteuid() == 0:
        for folder in (settings.data_dir, settings.cache_dir):
            atexit.register(hand_back, folder)
    elif settings.data_dir == SERVICE_DATA and not os.access(SERVICE_DATA, os.R_OK | os.X_OK):
        raise not_permitted(settings.data_dir)
    return settings


def reconfigure(settings: Settings, **overrides: Any) -> Settings:
    """Reads the same file again, under the same overrides and then these."""
    wanted = load_settings(settings.origin.file, **settings.origin.overrides | overrides)
    return _with_plugins_checked(wanted, settings.data_dir)  # only a restart changes the folder in use


def _with_plugins_checked(settings: Settings, data_dir: Path) -> Settings:
    file = settings.origin.file

    def checked(kind: Kind, name: str, section: PluginSectionT, where: str) -> PluginSectionT:
        """The section with the plugin's values as it read them, so that relative paths are resolved."""
        try:
            model = plugin_class(kind, name).Options
        except SettingsError as error:
            raise SettingsError(f"{where}: {error}") from None
        options = validated(model, section.options, where, file and file.parent, type(section).model_fields)
        return section.model_copy(update=options.model_dump(exclude_unset=True, by_alias=True))

    def camera(each: CameraSettings, where: str) -> CameraSettings:
        if each.hardware_decoder == "qsv":
            raise SettingsError(
                f'{where}.hardware_decoder: PyAV cannot decode with "qsv": remove the line, or use "cuda"'
            )
        if each.substream:
            checked("sources", Address.parse(each.substream.get_secret_value()).scheme, each, where)
        each = checked("sources", Address.parse(each.url.get_secret_value()).scheme, each, where)
        return ConfiguredCamera.of(each, data_dir)

    def model(kind: Kind, key: str) -> object:
        choice = getattr(settings, key)
        return checked(kind, choice.type, choice, key) if isinstance(choice, ModelChoice) else choice

    try:
        update = {
            "cameras": tuple(camera(each, f"cameras[{n}]") for n, each in enumerate(settings.cameras, 1)),
            "sinks": tuple(
                checked("sinks", each.type, each, f"sinks[{n}]") for n, each in enumerate(settings.sinks, 1)
            ),
            "detector": model("detectors", "detector"),
            "features": model("features", "features"),
            "bodies": model("bodies", "bodies"),
            "liveness": model("liveness", "liveness"),
        }
    except SettingsError as error:
        raise blamed(error, settings.origin) from None
    return settings.model_copy(update=update)
