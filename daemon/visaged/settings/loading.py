"""Finds and reads the settings."""

import re
import shlex
import sys
import tomllib
from pathlib import Path
from typing import Any

from visaged.errors import SettingsError
from visaged.settings.folders import SERVICE_FOLDERS, system_config, user_config
from visaged.settings.root import Origin, Settings
from visaged.settings.section import as_typed, validated

_MAX_CHARACTERS = 2**20
_MAX_DEPTH = 32
# tomllib takes time and memory by the square of a dotted key's parts, so a long one is refused unparsed.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_TOO_DEEP = "its lists or tables are nested too deeply"
_TOO_LARGE = "it holds a number of over 64 bits"


def load_settings(config: Path | None = None, **overrides: Any) -> Settings:
    """The defaults, then the file, then each override that is not None. A dict overrides within its table."""
    file = as_typed(config) if config else next(filter(_is_present, (system_config(), user_config())), None)
    values = _read(file) if file else {}
    try:
        settings = validated(Settings, _overridden(values, overrides), folder=file and file.parent)
    except SettingsError as error:
        raise blamed(error, Origin(file, overrides)) from None
    if _is_present(system_config()):
        settings = _in_service_folders(settings)
    return settings.loaded_from(Origin(file, overrides))


def blamed(error: SettingsError, origin: Origin) -> SettingsError:
    """Names the file, unless the key at fault was set by an option."""
    key = re.split(r"[\[:]", str(error))[0]
    given: Any = origin.overrides
    for part in key.split("."):
        given = given.get(part) if isinstance(given, dict) else given
    from_file = given is None or isinstance(given, dict)
    return SettingsError(f"{origin.file}: {error}" if origin.file and from_file else str(error))


def not_permitted(path: Path) -> SettingsError:
    arguments = ("URL" if "@" in argument or "://" in argument else argument for argument in sys.argv[1:])
    return SettingsError(f"{path} belongs to the system service. Run: sudo visaged {shlex.join(arguments)}")


def _is_present(file: Path) -> bool:
    try:
        return file.exists()
    except PermissionError:
        return file == system_config()


def _read(file: Path) -> dict[str, Any]:
    try:
        with file.open(encoding="utf-8-sig") as opened:
            text = opened.read(_MAX_CHARACTERS + 1)
    except OSError as error:
        if isinstance(error, PermissionError) and file == system_config():
            raise not_permitted(file) from None
        raise SettingsError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise SettingsError(f"{file}: save it as UTF-8") from None
    try:
        return _parsed(text)
    except (tomllib.TOMLDecodeError, SettingsError) as error:
        raise SettingsError(f"{file}: {error}") from None


def _parsed(text: str) -> dict[str, Any]:
    if len(text) > _MAX_CHARACTERS:
        raise SettingsError("it is over the limit of 1 MB")
    if _LONG_KEY.search(text):
        raise SettingsError(_TOO_DEEP)
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        raise
    except RecursionError:
        raise SettingsError(_TOO_DEEP) from None
    except ValueError:  # from `int`, which has a limit of digits
        raise SettingsError(_TOO_LARGE) from None
    _refuse_extremes(values, _MAX_DEPTH)
    return values


def _refuse_extremes(value: object, depth_left: int) -> None:
    if depth_left < 0:
        raise SettingsError(_TOO_DEEP)
    if isinstance(value, int) and value.bit_length() > 63:
        raise SettingsError(_TOO_LARGE)
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            _refuse_extremes(each, depth_left - 1)


def _overridden(values: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    merged = dict(values)
    for key, value in overrides.items():
        if isinstance(value, dict):
            table = values.get(key, {})
            merged[key] = _overridden(table, value) if isinstance(table, dict) else table
        elif isinstance(value, Path):
            merged[key] = as_typed(value)
        elif value is not None:
            merged[key] = value
    return merged


def _in_service_folders(settings: Settings) -> Settings:
    """Defaults to the service's folders, so that no one enrols into a gallery that it never reads."""
    system = system_config()
    chosen = "data_dir" in settings.model_fields_set
    try:
        values = _read(system)
    except SettingsError:
        if chosen:
            return settings
        raise
    folders = {key: values.get(key, default) for key, default in SERVICE_FOLDERS.items()}
    service = validated(Settings, folders, folder=system.parent)
    if chosen and settings.data_dir.resolve() != service.data_dir.resolve():
        return settings
    unset = SERVICE_FOLDERS.keys() - settings.model_fields_set
    return settings.model_copy(update={key: getattr(service, key) for key in unset})
