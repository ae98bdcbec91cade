"""Which settings a running daemon can take."""

import logging

from visaged.configuration import reconfigure
from visaged.errors import SettingsError, VisagedError
from visaged.publishing.publisher import Publisher
from visaged.settings.root import Settings

log = logging.getLogger(__name__)

# What a reload applies. Any other setting needs a restart.
_LIVE = {"cameras", "sinks", "recognition", "snapshots", "service", "setup"}
_LIVE_EVENT_SETTINGS = {"keep_days", "request_rate", "link_hours"}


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
    return taken.noting(wanted.stored)


def start_sinks(publisher: Publisher, settings: Settings) -> Settings:
    """Returns the settings less the stored sinks that cannot start. One from the file raises instead."""
    for sink in settings.sinks:
        if ("sinks", sink.name) in settings.stored.in_force:
            try:
                publisher.spare_sink(sink, settings).close()
            except VisagedError as error:
                settings = settings.setting_aside("sinks", sink.name, str(error))
    publisher.reload(settings)
    for warning in settings.stored.warnings():
        log.warning("%s", warning)
    return settings
