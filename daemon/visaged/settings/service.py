"""Settings of the daemon's processes, and of the pictures that it holds."""

from pydantic import Field

from visaged.settings.section import Location, Section


class ServiceSettings(Section):
    workers: int | None = Field(None, ge=1, le=256)  # by default, the least of cameras, cores and 4
    hang_timeout: float = Field(15, ge=3, le=600)  # seconds of silence after which a worker is replaced


class SetupSettings(Section):
    """What cameras and sinks from the console may use, beyond what `visaged.setup.limits` allows anyway."""

    paths: tuple[Location, ...] = ()  # files, devices, and folders with all that is in them
    variables: tuple[str, ...] = ()  # of the environment
    credentials: tuple[str, ...] = ()  # of the systemd unit
    hardware_decoders: tuple[str, ...] = ()
    source_schemes: tuple[str, ...] = ()
    sink_types: tuple[str, ...] = ()
    apprise_schemes: tuple[str, ...] = ()
    apprise_options: tuple[str, ...] = ()


class SnapshotSettings(Section):
    visits: int = Field(500, ge=0, le=100_000)  # how many visits' pictures are held
    hours: float = Field(24, gt=0, le=24 * 3650)
    max_mb: float = Field(2000, ge=1, le=1e9)  # in memory and on the disk together
    keep: bool = False  # on disk, so that they outlast a restart, and with a clip


class AuditSettings(Section):
    keep_days: float = Field(90, gt=0, le=36500)
