"""Settings of the HTTP server."""

import re
import socket
from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, HttpUrl, model_validator

from visaged.errors import SettingsError
from visaged.settings.section import Location, Section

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

Reach = Literal["loopback", "network", "proxy"]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _origin(text: str) -> str:
    """Spelt as a browser spells it in the Origin header."""
    try:
        url = HttpUrl(text)
    except ValueError:
        raise ValueError(
            "write it as the proxy's public address, such as https://faces.example.org"
        ) from None
    if url.path != "/" or url.query or url.fragment or url.username:
        raise ValueError("the console needs a host name or a port of its own, with no path or login")
    if url.scheme != "https" and not is_loopback(url.host or ""):
        raise ValueError("the proxy must serve https, or the token and the faces would travel in the clear")
    return str(url).removesuffix("/")


class HttpSettings(Section):
    listen: Listener = "127.0.0.1:9570"
    metrics: Listener | None = None  # a second port, with only /metrics and /healthz
    cert_file: Location | None = None
    key_file: Location | None = None  # not needed if `cert_file` holds the key too
    proxy: Annotated[str, AfterValidator(_origin)] | None = None
    request_rate: float = Field(200, ge=1, le=1e6)  # a second, for each token
    max_upload_mb: int = Field(200, ge=1, le=2000)

    def address(self, bound_port: int | None = None) -> str:
        """Where a browser finds the console."""
        if self.proxy:
            return self.proxy
        host, port = host_and_port(self.listen)
        host = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        return f"{'https' if self.cert_file else 'http'}://{host}:{bound_port or port}"

    @property
    def reach(self) -> Reach:
        if self.proxy and not is_loopback(HttpUrl(self.proxy).host or ""):
            return "proxy"
        return "network" if self.cert_file and not is_loopback(host_and_port(self.listen)[0]) else "loopback"

    @model_validator(mode="after")
    def _private_or_encrypted(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if not (is_loopback(host_and_port(self.listen)[0]) or self.cert_file or self.proxy):
            raise ValueError(
                f"{self.listen} is beyond loopback, so the console needs TLS (http.cert_file and"
                " http.key_file) or a declared proxy (http.proxy). For Prometheus alone, use --metrics"
            )
        return self
