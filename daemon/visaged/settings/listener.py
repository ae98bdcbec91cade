"""An address to listen on."""

import re
import socket
from typing import Annotated

from pydantic import AfterValidator

from visaged.errors import SettingsError

_HOST_AND_PORT = re.compile(r"(?:\[(?P<v6>[\w:.%]+)\]|(?P<host>[\w.-]+)):(?P<port>\d{1,5})")


def host_and_port(text: str) -> tuple[str, int]:
    parts = _HOST_AND_PORT.fullmatch(text)
    if parts is None or int(parts["port"]) > 65535:
        raise ValueError("write it as HOST:PORT, such as 127.0.0.1:9570")
    return parts["v6"] or parts["host"], int(parts["port"])


def listening_socket(address: str) -> socket.socket:
    host, port = host_and_port(address)
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SettingsError(f"cannot listen on {address}: {cause}") from None


def _checked(text: str) -> str:
    host_and_port(text)
    return text


Listener = Annotated[str, AfterValidator(_checked)]
