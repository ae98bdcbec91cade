"""The HTTP listeners, each a uvicorn server on a thread of its own."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from visaged.service.metrics import exposition
from visaged.service.supervisor import Supervisor
from visaged.settings.listener import listening_socket


def monitoring_routes(supervisor: Supervisor) -> list[Route]:
    def metrics(_: Request) -> Response:
        return Response(exposition(supervisor), media_type="text/plain; version=0.0.4; charset=utf-8")

    def health(_: Request) -> Response:
        faults = supervisor.faults()
        return PlainTextResponse("\n".join(faults or ["ok"]) + "\n", 503 if faults else 200)

    return [Route("/metrics", metrics), Route("/healthz", health)]


@contextmanager
def serving(supervisor: Supervisor) -> Iterator[str]:
    """Serves until the block ends, and gives the link that opens the console."""
    http = supervisor.settings.http
    monitoring = Starlette(routes=monitoring_routes(supervisor))
    with ExitStack() as stack:
        port = stack.enter_context(_listening(monitoring, http.listen))
        if http.metrics:
            stack.enter_context(_listening(monitoring, http.metrics))
        yield f"http://{http.listen.rpartition(':')[0]}:{port}/"


class _Server(uvicorn.Server):
    """Sleeps until it is told to stop, where uvicorn's own loop looks ten times a second."""

    def __init__(self, config: uvicorn.Config, stop: threading.Event) -> None:
        super().__init__(config)
        self._stop = stop

    async def main_loop(self) -> None:
        await asyncio.to_thread(self._stop.wait)


@contextmanager
def _listening(app: ASGIApp, address: str) -> Iterator[int]:
    listener = listening_socket(address)
    config = uvicorn.Config(
        app, log_config=None, access_log=False, lifespan="off", date_header=False, timeout_graceful_shutdown=0
    )
    stop = threading.Event()
    thread = threading.Thread(target=_Server(config, stop).run, args=([listener],), name="http", daemon=True)
    with listener:
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            stop.set()
            thread.join(0.5)
