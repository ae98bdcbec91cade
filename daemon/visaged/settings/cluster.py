"""How a supervisor or a worker reaches the NATS server of its cluster."""

from importlib.util import find_spec
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from visaged.errors import SettingsError
from visaged.settings.address import Address
from visaged.settings.camera import LOCAL, NAME_PATTERN
from visaged.settings.http import is_loopback
from visaged.settings.password import PasswordSection
from visaged.settings.section import Location

_URL_FORM = "write it as tls://HOST:PORT, or on loopback as nats://127.0.0.1:PORT"
_USUAL_PORT = 4222


class ClusterSettings(PasswordSection):
    url: SecretStr | None = None  # None on one machine
    name: str | None = Field(None, pattern=NAME_PATTERN)  # a worker's own
    username: str | None = None  # by default a worker's name, or "supervisor"
    ca_file: Location | None = None  # by default, the system's
    clips: bool = True  # whether a worker sends them, while the supervisor keeps evidence

    @field_validator("url")
    @classmethod
    def _is_safe(cls, url: SecretStr | None) -> SecretStr | None:
        if url is None:
            return None
        try:
            address = Address.parse(url.get_secret_value())
            host = urlsplit(str(address)).hostname or ""
        except (SettingsError, ValueError):
            raise ValueError(_URL_FORM) from None
        if address.scheme not in ("nats", "tls") or address.path.strip("/"):
            raise ValueError(_URL_FORM)
        if address.scheme != "tls" and not is_loopback(host):
            raise ValueError(f"{host} is beyond loopback, so it needs TLS: begin the URL with tls://")
        return url

    @field_validator("name")
    @classmethod
    def _is_free(cls, name: str | None) -> str | None:
        if name == LOCAL:
            raise ValueError(f"{LOCAL!r} stands for the supervisor's own machine")
        return name

    @property
    def server(self) -> str:
        """The URL, without any login."""
        address = str(self._address)
        return address if urlsplit(address).port else f"{address}:{_USUAL_PORT}"

    def login(self) -> tuple[str | None, str | None]:
        """The user and the password."""
        address, password = self._address, self.read_password() or None
        password = password or next(iter(address.passwords), None)
        if not password and not is_loopback(urlsplit(self.server).hostname or ""):
            raise SettingsError(f"cluster: {self.server} is beyond loopback, so it needs a `password_file`")
        return self.username or address.user or None, password

    def require_worker(self, name: str | None) -> None:
        """Watching a pinned camera from here would pull its video across the link."""
        if name not in (None, LOCAL) and not self.url:
            raise SettingsError(f"it is pinned to worker {name}, which needs --cluster URL")

    def require_client(self) -> None:
        if find_spec("nats") is None:
            raise SettingsError(
                'a cluster needs nats-py: in the visaged checkout, run pip install ".[cluster]"'
            )

    @property
    def _address(self) -> Address:
        return Address.parse(self.url.get_secret_value() if self.url else "")
