"""Settings of one camera. Other keys, such as `transport`, belong to its source plugin."""

from pydantic import Field, SecretStr

from visaged.settings.recognition import Polygon
from visaged.settings.section import PluginSection


class CameraSettings(PluginSection):
    id: str = Field(pattern=r"^[A-Za-z0-9_-]+$", max_length=64)
    url: SecretStr
    substream: SecretStr | None = None
    hardware_decoder: str | None = None
    zones: tuple[Polygon, ...] = ()
    masks: tuple[Polygon, ...] = ()
