"""Settings that are ready for a command: found, read, checked by their plugins, and in folders it may use."""

import atexit
import os
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from visaged.errors import SettingsError, StorageError
from visaged.plugins import Kind, plugin_class
from visaged.settings.address import Address
from visaged.settings.camera import CameraSettings
from visaged.settings.folders import SERVICE_DATA, hand_back
from visaged.settings.loading import blamed, load_settings, not_permitted
from visaged.settings.recognition import ModelChoice
from visaged.settings.root import Entry, EntryKind, Settings, Stored
from visaged.settings.section import PluginSection, validated
from visaged.settings.sinks import SinkSettings
from visaged.setup.limits import enforce_limits
from visaged.setup.store import SetupStore, Table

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
    return with_stored(settings)


def reconfigure(settings: Settings, **overrides: Any) -> Settings:
    """Reads the same file again, under the same overrides and then these."""
    wanted = load_settings(settings.origin.file, **settings.origin.overrides | overrides)
    data_dir = settings.data_dir  # only a restart changes the folder in use
    return with_stored(_with_plugins_checked(wanted, data_dir), data_dir)


def with_stored(settings: Settings, data_dir: Path | None = None) -> Settings:
    """With the cameras and sinks that the console has stored by now. One that is wrong is set aside."""
    settings, data_dir = settings.without_stored(), data_dir or settings.data_dir
    try:
        tables = SetupStore(data_dir).read()
    except StorageError as error:
        return settings.noting(Stored(frozenset(), {}, str(error)))
    in_use = settings.model_copy(update={"data_dir": data_dir})
    taken: dict[tuple[EntryKind, str], Entry] = {}
    set_aside: dict[tuple[EntryKind, str], str] = {}
    for kind in filter(partial(takes_stored, settings), tables):
        for name, table in tables[kind].items():
            try:
                taken[kind, name] = stored_entry(kind, name, table, in_use)
            except SettingsError as error:
                set_aside[kind, name] = str(error)
    update: dict[str, Any] = {
        kind: (*getattr(settings, kind), *(entry for (own, _), entry in taken.items() if own == kind))
        for kind in tables
    }
    return settings.model_copy(update=update).noting(Stored(frozenset(taken), set_aside))


def takes_stored(settings: Settings, kind: EntryKind) -> bool:
    """An option such as --source replaces the stored entries, as it does the file's."""
    return settings.origin.overrides.get(kind) is None


def stored_entry(kind: EntryKind, name: str, table: Table, settings: Settings) -> Entry:
    if name in settings.entries(kind) and (kind, name) not in settings.stored.in_force:
        raise SettingsError(f"the settings file has a {kind[:-1]} of this id")
    enforce_limits(kind, table, settings)
    if kind == "sinks":
        sink = validated(SinkSettings, table | {"id": name})
        return _checked("sinks", sink.type, sink, "", None)
    camera = _checked_camera(validated(CameraSettings, table | {"id": name}), "", None, settings.data_dir)
    camera.read_password()
    if "file" in (camera.address().scheme, camera.address(substream=True).scheme):
        camera = _checked_camera(camera.model_copy(update={"playlists": False}), "", None, settings.data_dir)
    return camera


def _checked(
    kind: Kind, name: str, section: PluginSectionT, where: str, folder: Path | None
) -> PluginSectionT:
    """The section with the plugin's values as it read them, so that relative paths are resolved."""
    try:
        model = plugin_class(kind, name).Options
    except SettingsError as error:
        raise SettingsError(f"{where}: {error}".removeprefix(": ")) from None
    options = validated(model, section.options, where, folder, type(section).model_fields)
    return section.model_copy(update=options.model_dump(exclude_unset=True, by_alias=True))


def _checked_camera(
    camera: CameraSettings, where: str, folder: Path | None, data_dir: Path
) -> CameraSettings:
    if camera.hardware_decoder == "qsv":
        key = f"{where}.hardware_decoder".lstrip(".")
        raise SettingsError(f'{key}: PyAV cannot decode with "qsv": remove the line, or use "cuda"')
    if camera.substream:
        _checked("sources", Address.parse(camera.substream.get_secret_value()).scheme, camera, where, folder)
    camera = _checked("sources", Address.parse(camera.url.get_secret_value()).scheme, camera, where, folder)
    return ConfiguredCamera.of(camera, data_dir)


def _with_plugins_checked(settings: Settings, data_dir: Path) -> Settings:
    folder = settings.origin.file and settings.origin.file.parent

    def model(kind: Kind, key: str) -> object:
        choice = getattr(settings, key)
        return _checked(kind, choice.type, choice, key, folder) if isinstance(choice, ModelChoice) else choice

    cameras, sinks = enumerate(settings.cameras, 1), enumerate(settings.sinks, 1)
    try:
        update = {
            "cameras": tuple(_checked_camera(each, f"cameras[{n}]", folder, data_dir) for n, each in cameras),
            "sinks": tuple(_checked("sinks", each.type, each, f"sinks[{n}]", folder) for n, each in sinks),
            "detector": model("detectors", "detector"),
            "features": model("features", "features"),
            "bodies": model("bodies", "bodies"),
            "liveness": model("liveness", "liveness"),
        }
    except SettingsError as error:
        raise blamed(error, settings.origin) from None
    return settings.model_copy(update=update)
