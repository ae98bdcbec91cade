"""Settings of the HTTP server."""

from visaged.settings.listener import Listener
from visaged.settings.section import Section


class HttpSettings(Section):
    listen: Listener = "127.0.0.1:9570"
    metrics: Listener | None = None  # a second port, with only /metrics and /healthz
