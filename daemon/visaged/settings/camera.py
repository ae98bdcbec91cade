"""Settings of one camera. Other keys, such as `transport`, belong to its source plugin."""

import itertools
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationInfo

from visaged.errors import SettingsError
from visaged.settings.address import Address
from visaged.settings.password import PasswordSection
from visaged.settings.recognition import Polygon
from visaged.settings.section import PluginSection, Section, located


def _checked(url: SecretStr, info: ValidationInfo) -> SecretStr:
    try:
        address = Address.parse(url.get_secret_value())
    except SettingsError as error:
        raise ValueError(str(error)) from None
    if address.scheme != "file":
        return SecretStr(url.get_secret_value().strip())
    return SecretStr(str(located(Path(address.path), info))) if info.context else url


Url = Annotated[SecretStr, Field(min_length=1), AfterValidator(_checked)]


def _ratio(text: object) -> object:
    if not isinstance(text, str):
        return text
    sides = re.fullmatch(r"\s*(\d{1,5}(?:\.\d+)?)\s*(?:[:/xX]\s*([1-9]\d{0,4}(?:\.\d+)?)\s*)?", text)
    if sides is None:
        raise ValueError('write it as WIDTH:HEIGHT, such as "16:9"')
    return float(sides[1]) / float(sides[2] or 1)


Aspect = Annotated[float, BeforeValidator(_ratio), Field(ge=0.2, le=5)]


NAME_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"  # of a worker
LOCAL = "local"  # the worker that is the supervisor's own machine


class Regions(Section):
    zones: tuple[Polygon, ...] = Field((), max_length=50)
    masks: tuple[Polygon, ...] = Field((), max_length=50)


class CameraSettings(Regions, PasswordSection, PluginSection):
    id: str = Field(pattern=r"^[A-Za-z0-9_-]+$", max_length=64)
    url: Url
    substream: Url | None = None
    username: str | None = None
    hardware_decoder: str | None = None
    rotate: float = Field(0, ge=-360, le=360)  # degrees clockwise that set its picture upright
    aspect: Aspect | None = None  # of its view, before `rotate`, where its pixels are not square
    loop: bool = False  # whether a recording starts again when it ends
    worker: str | None = Field(None, pattern=NAME_PATTERN)  # the one machine of a cluster that may watch it

    def connects_like(self, other: "CameraSettings") -> bool:
        keys = {*CameraSettings.model_fields, *self.options, *other.options} - {
            *Regions.model_fields,
            "worker",
        }
        return self.model_dump(include=keys) == other.model_dump(include=keys)

    def address(self, substream: bool = False) -> Address:
        """With the login filled in. A substream that has none of its own shares the main stream's."""
        main = Address.parse(self.url.get_secret_value())
        password = self.read_password()
        main = replace(
            main,
            user=self.username or main.user,
            passwords=main.passwords if password is None else (password,),
        )
        if not substream or self.substream is None:
            return main
        small = Address.parse(self.substream.get_secret_value())
        return replace(small, user=small.user or main.user, passwords=small.passwords or main.passwords)


def _named(cameras: Any) -> Any:
    """A camera with no id is called after its place in the list, or the next number that is free."""
    if not isinstance(cameras, list):
        return cameras
    taken = [camera.get("id") for camera in cameras if isinstance(camera, dict)]
    named = []
    for place, camera in enumerate(cameras, 1):
        if isinstance(camera, dict) and "id" not in camera:
            taken.append(next(f"cam{n}" for n in itertools.count(place) if f"cam{n}" not in taken))
            camera = camera | {"id": taken[-1]}
        named.append(camera)
    return named


def _distinct(cameras: tuple[CameraSettings, ...]) -> tuple[CameraSettings, ...]:
    if repeated := [name for name, count in Counter(camera.id for camera in cameras).items() if count > 1]:
        raise ValueError(f"more than one has the id {repeated[0]!r}")
    return cameras


Cameras = Annotated[tuple[CameraSettings, ...], BeforeValidator(_named), AfterValidator(_distinct)]
