"""`run`."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from typer import Option

from visaged.cli.output import progress_bars, remarks
from visaged.errors import SourceError

if TYPE_CHECKING:
    from visaged.settings.root import Settings
    from visaged.supervisor.supervisor import Supervisor

log = logging.getLogger(__name__)


Sources = Annotated[
    list[str] | None,
    Option(metavar="URL", help="A camera or recording, in place of the settings' cameras. May be repeated."),
]
Http = Annotated[str | None, Option(metavar="HOST:PORT", help="Where the console and /metrics are served.")]


def run(
    settings: "Settings",
    source: Sources = None,
    events: Annotated[str | None, Option(metavar="ENDPOINT", help="Where events are published.")] = None,
    requests: Annotated[
        str | None, Option(metavar="ENDPOINT", help="Where replays and checks are answered.")
    ] = None,
    http: Http = None,
    metrics: Annotated[
        str | None, Option(metavar="HOST:PORT", help="A second port, with only /metrics and /healthz.")
    ] = None,
) -> None:
    """Watch the cameras and publish who arrives."""
    from visaged.configuration import reconfigure

    settings = reconfigure(
        settings,
        cameras=cameras_at(source),
        events={"endpoint": events, "requests": requests},
        http={"listen": http, "metrics": metrics},
    )
    with daemon(settings) as (supervisor, link):
        with progress_bars() as progress:
            if not supervisor.start(progress):
                return
        endpoints = supervisor.publisher.endpoints
        log.info("ready: events on %s, requests on %s", endpoints["events"], endpoints["requests"])
        address = link.partition("#")[0].partition("?")[0]  # without the token
        log.info("metrics and console on %s (run `visaged console` to sign in)", address)
        if index := supervisor.workers.gallery_index:
            for warning in filter(None, [index.warning, *index.missing.values()]):
                log.warning("%s", warning)
        if not settings.cameras:
            log.warning("there is no camera: add one in the console, or give --source URL")
            _welcome(link)
        supervisor.run()


def _welcome(link: str) -> None:
    """The link holds the token, so it is for a person at a terminal alone, and bypasses the log."""
    if os.isatty(0) and os.isatty(2):
        remarks.print(f"\nTo add a camera and enrol someone, open this in a browser:\n\n    {link}\n")


@contextmanager
def daemon(settings: "Settings") -> Iterator[tuple["Supervisor", str]]:
    """A supervisor that has yet to be started, with its HTTP server, and the console's link."""
    from visaged.processes.child import start_logging
    from visaged.supervisor.supervisor import Supervisor
    from visaged.web.server import serving

    start_logging()
    supervisor = Supervisor(settings)
    supervisor.obey_signals()
    with supervisor, serving(supervisor) as link:
        yield supervisor, link


def cameras_at(sources: list[str] | None) -> list[dict[str, str]] | None:
    return [{"url": _absolute(source)} for source in sources] if sources else None


def _absolute(source: str) -> str:
    """A recording's path is relative to the working directory, not to the settings file."""
    from visaged.settings.address import Address
    from visaged.settings.section import as_typed

    address = Address.parse(source)
    if address.scheme != "file":
        return source
    if not (path := as_typed(address.path)).exists():
        raise SourceError(f"{address}: no such file. A camera's URL starts with rtsp:// or http://")
    return str(path)
