"""Keeps what is typed in the console to the network, and away from the daemon's own files and devices.

It is checked before any plugin sees it, so that not even an error says what is on this machine.
"""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import unquote

from visaged.errors import SettingsError
from visaged.settings.address import Address
from visaged.settings.root import EntryKind, Settings
from visaged.settings.service import SetupSettings
from visaged.setup.store import Table

SOURCE_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "http", "https")
SINK_TYPES = ("notify", "mqtt", "webhook")
# Apprise also has services on this machine, such as D-Bus and syslog. "https" is a service's own webhook.
APPRISE_SCHEMES = (
    *("discord", "gchat", "gotify", "gotifys", "hassio", "hassios", "https", "json", "jsons", "mailto"),
    *("mailtos", "matrix", "matrixs", "mmost", "mmosts", "ntfy", "ntfys", "pbul", "pover", "signal"),
    *("signals", "slack", "tgram", "twilio", "workflow", "workflows"),
)
# Others, such as `template` and `pgpprv`, name files.
APPRISE_OPTIONS = (
    *("api-version", "auth", "bcc", "botname", "cc", "channel", "cto", "email", "expire", "format", "from"),
    *("image", "key", "method", "mode", "name", "pass", "password", "port", "priority", "reply", "rto"),
    *("sig", "silent", "smtp", "sound", "sp", "sv", "tags", "thread", "to", "token", "topic", "user"),
    "verify",
)
_LOCAL_SCHEMES = ("file", "v4l2")


def enforce_limits(kind: EntryKind, table: Table, settings: Settings) -> None:
    allowed = settings.setup
    for key, value in table.items():
        if key.endswith("_file"):
            _check_path(key, str(value), settings)
        elif key.endswith("_env"):
            _check_listed(key, value, allowed.variables, "variables")
        elif key.endswith("_credential"):
            _check_listed(key, value, allowed.credentials, "credentials")
        elif key == "hardware_decoder":
            _check_listed(key, value, allowed.hardware_decoders, "hardware_decoders")
        elif kind == "cameras" and key in ("url", "substream"):
            _check_source(key, str(value), settings)
    if kind == "sinks":
        _check_listed("type", table.get("type"), (*SINK_TYPES, *allowed.sink_types), "sink_types")
        if table["type"] == "notify":
            for url in _texts([table.get("url", []), table.get("urls", [])]):
                _check_apprise(url.strip(), allowed)


def _check_listed(subject: str, value: object, allowed: Collection[str], setting: str) -> None:
    if value not in allowed:
        raise SettingsError(f"{subject}: the console may not use it unless setup.{setting} lists it")


def _check_source(key: str, url: str, settings: Settings) -> None:
    address = Address.parse(url)
    if address.scheme not in _LOCAL_SCHEMES:
        schemes = (*SOURCE_SCHEMES, *settings.setup.source_schemes)
        _check_listed(f"{key} ({address.scheme}://)", address.scheme, schemes, "source_schemes")
    elif not address.path.startswith("/"):
        raise SettingsError(f"{key}: begin it with rtsp://, http:// or rtmp://")
    else:
        _check_path(key, address.path, settings)


def _check_path(key: str, text: str, settings: Settings) -> None:
    """Links are followed. The data directory holds every secret, so no setting opens it."""
    if text.startswith("/") and "\0" not in text:
        path = Path(os.path.realpath(text))  # `resolve` raises on a loop of links
        is_listed = any(path.is_relative_to(each.resolve()) for each in settings.setup.paths)
        if is_listed and not path.is_relative_to(settings.data_dir.resolve()):
            return
    raise SettingsError(f"{key}: the console may use only files and devices that setup.paths lists")


def _check_apprise(url: str, allowed: SetupSettings) -> None:
    """Apprise splits a text at spaces and commas, and takes options in any case and with escapes."""
    scheme, found, rest = url.partition("://")
    if not (found and re.fullmatch(r"\w{1,30}", scheme)) or re.search(r"[\s\0-\x1f]|://", rest):
        raise SettingsError("url: give one address with no spaces, such as ntfy://TOPIC")
    schemes = (*APPRISE_SCHEMES, *allowed.apprise_schemes)
    _check_listed(f"url ({scheme}://)", scheme.lower(), schemes, "apprise_schemes")
    for option in re.split("[?&;]", rest)[1:] if "?" in rest else ():
        name, given, _ = option.partition("=")
        if given and not name.startswith(("+", "-", ":")):  # those are headers and fields of the message
            name = unquote(name).strip().lower()
            subject = f"url ({name}=)" if re.fullmatch("[a-z_]{1,12}", name) else "url (an option)"
            _check_listed(subject, name, (*APPRISE_OPTIONS, *allowed.apprise_options), "apprise_options")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    else:
        yield str(value)
