"""An address to listen on."""

import re
from typing import Annotated

from pydantic import AfterValidator

_HOST_AND_PORT = re.compile(r"(?:\[(?P<v6>[\w:.%]+)\]|(?P<host>[\w.-]+)):(?P<port>\d{1,5})")


def host_and_port(text: str) -> tuple[str, int]:
    parts = _HOST_AND_PORT.fullmatch(text)
    if parts is None or int(parts["port"]) > 65535:
        raise ValueError("write it as HOST:PORT, such as 127.0.0.1:9570")
    return parts["v6"] or parts["host"], int(parts["port"])


def _checked(text: str) -> str:
    host_and_port(text)
    return text


Listener = Annotated[str, AfterValidator(_checked)]
