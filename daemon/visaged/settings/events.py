"""Settings of the journal and the ZeroMQ sockets."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from visaged.settings.section import Location, Section

# For how long an event's signed links open. At 0 it has none.
LinkHours = Annotated[float, Field(ge=0, le=24 * 365)]


class EventSettings(Section):
    # By default, events.sock and requests.sock in the runtime directory.
    endpoint: str | None = None
    requests: str | None = None
    keep_days: float = Field(30, gt=0, le=36500)
    # CURVE, which an endpoint beyond loopback needs. `visaged keygen` makes the files.
    server_key: Location | None = None
    client_keys: tuple[Location, ...] = ()
    request_rate: float = Field(200, ge=1, le=100_000)  # a second, on each connection
    link_hours: LinkHours = 0

    def events_endpoint(self, runtime_dir: Path) -> str:
        return self.endpoint or f"ipc://{runtime_dir}/events.sock"

    def requests_endpoint(self, runtime_dir: Path) -> str:
        return self.requests or f"ipc://{runtime_dir}/requests.sock"
