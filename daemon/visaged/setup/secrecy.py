"""What may be shown of a camera or a sink, and when a change may keep its secrets."""

from contextlib import suppress
from typing import Any, get_args

from pydantic import SecretStr

from visaged.errors import SettingsError
from visaged.plugins import plugin_class
from visaged.settings.address import Address
from visaged.settings.camera import CameraSettings
from visaged.settings.root import EntryKind
from visaged.settings.sinks import SinkSettings
from visaged.setup.store import Table

# They decide who receives a sink's secrets, and who can read them on the way.
_RECEIVER_KEYS = ("type", "url", "host", "port", "tls", "ca_file")


def public_values(kind: EntryKind, table: Table) -> Table:
    """A URL is a secret as a whole, since any part may hold one. So is a key that no model knows."""
    models = [CameraSettings if kind == "cameras" else SinkSettings]
    with suppress(SettingsError):
        if kind == "cameras":
            models.append(plugin_class("sources", Address.parse(str(table.get("url"))).scheme).Options)
        else:
            models.append(plugin_class("sinks", str(table.get("type"))).Options)
    fields = {field.alias or key: field for model in models for key, field in model.model_fields.items()}
    return {key: table[key] for key in table if key in fields and not _is_secret(fields[key].annotation)}


def secret_keys(kind: EntryKind, table: Table) -> list[str]:
    return sorted(table.keys() - public_values(kind, table).keys())


def shown_address(kind: EntryKind, table: Table) -> str:
    """Enough to tell entries apart. In an Apprise address, even the host may be a token."""
    url = table.get("url")
    text = url.get_secret_value() if isinstance(url, SecretStr) else str(url or "")
    if kind == "cameras" or table.get("type") == "webhook":
        with suppress(SettingsError):
            return str(Address.parse(text))
    scheme, found, _ = text.partition("://")
    return f"{scheme}://" if found and scheme.isalnum() else str(table.get("host", ""))


def changed(kind: EntryKind, old: Table, changes: Table) -> Table:
    """Null removes a key, and one that is left out is kept, unless a secret would go somewhere new."""
    if kind == "cameras" and changes.get("url") and Address.parse(str(changes["url"])).passwords:
        changes = {"username": None, "password": None} | changes  # they would override the URL's own
    new = {key: value for key, value in (old | changes).items() if value is not None}
    kept = [key for key in secret_keys(kind, old) if key not in changes]
    if kept and _leads_elsewhere(kind, old, new):
        raise SettingsError(
            f"a saved secret is never sent to a new address: type again, or remove, {' and '.join(kept)}"
        )
    return new


def _leads_elsewhere(kind: EntryKind, old: Table, new: Table) -> bool:
    if kind == "sinks":  # one host may serve many people's webhooks, so the path counts too
        return any(old.get(key) != new.get(key) for key in _RECEIVER_KEYS)
    # Each stream is compared with its own past or the main one's, whose login a substream shares.
    moved = _server(new.get("url")) != _server(old.get("url"))
    known = (None, _server(old.get("url")), _server(old.get("substream")))
    return moved or _server(new.get("substream")) not in known or old.get("ca_file") != new.get("ca_file")


def _server(url: object) -> tuple[str, str] | None:
    with suppress(SettingsError):
        if url and (address := Address.parse(str(url))).host:
            return address.scheme, address.host.lower()
    return None


def _is_secret(annotation: Any) -> bool:
    return annotation is SecretStr or any(map(_is_secret, get_args(annotation)))
