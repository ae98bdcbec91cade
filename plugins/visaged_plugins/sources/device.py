"""A USB or built-in camera, through Video4Linux."""

from typing import TYPE_CHECKING

from pydantic import Field

from visaged.plugins import SourceContext
from visaged.settings.section import Section

if TYPE_CHECKING:
    from av.container import InputContainer


class DeviceSource:
    live = True

    class Options(Section):
        """Whatever is left out stays as the driver has it."""

        video_size: str | None = Field(None, pattern=r"^\d+x\d+$")
        framerate: int | None = Field(None, ge=1, le=120)
        input_format: str | None = None  # such as "mjpeg", which most USB cameras need for their full size

    def __init__(self, options: Options, context: SourceContext) -> None:
        self._options = options
        self._context = context

    def open(self) -> "InputContainer":
        options = {key: str(value) for key, value in self._options.model_dump(exclude_none=True).items()}
        return self._context.open(self._context.url, format="v4l2", container_options=options)
