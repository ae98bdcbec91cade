"""Which settings can change without a restart."""

import logging

from visaged.configuration import reconfigure
from visaged.errors import SettingsError
from visaged.settings.root import Settings

log = logging.getLogger(__name__)

_LIVE = {"cameras", "sinks", "recognition", "snapshots", "service"}
_LIVE_EVENT_SETTINGS = {"keep_days", "request_rate"}


def check_passwords(settings: Settings) -> None:
    for camera in settings.cameras:
        try:
            camera.read_password()
        except SettingsError as error:
            raise SettingsError(f"camera {camera.id}: {error}") from None


def reloaded(running: Settings) -> Settings:
    """Reads the settings file again. Settings that need a restart keep their running values."""
    wanted = reconfigure(running)
    check_passwords(wanted)
    events = running.events.model_copy(
        update={key: getattr(wanted.events, key) for key in _LIVE_EVENT_SETTINGS}
    )
    taken = running.model_copy(update={key: getattr(wanted, key) for key in _LIVE} | {"events": events})
    if waiting := [key for key, value in wanted if value != getattr(taken, key)]:
        log.warning("only a restart will change these settings: %s", ", ".join(waiting))
    return taken
