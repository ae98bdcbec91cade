"""What is served: monitoring, the API and the console's files, behind the guard and the limits."""

import hashlib
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.security import HTTPBearer
from starlette.formparsers import MultiPartParser
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Scope

from visaged.web import problems
from visaged.web.api import (
    audit,
    cameras,
    checks,
    enrolling,
    events,
    evidence,
    people,
    session,
    setup,
    tokens,
    visits,
)
from visaged.web.auditing import Auditing, SubjectFinder
from visaged.web.backend import Backend
from visaged.web.guard import Guard
from visaged.web.limits import Limits
from visaged.web.permissions import Operations, Permissions

_STATIC = Path(__file__).with_name("static")

MultiPartParser.spool_max_size = 0  # never spill to the disk: a photo may show people who are not enrolled


def monitoring_routes(backend: Backend) -> list[BaseRoute]:
    def metrics(_: Request) -> Response:
        return Response(backend.metrics(), media_type="text/plain; version=0.0.4; charset=utf-8")

    def health(_: Request) -> Response:
        faults = backend.faults()
        return PlainTextResponse("\n".join(faults or ["ok"]) + "\n", 503 if faults else 200)

    return [Route("/metrics", metrics), Route("/healthz", health)]


class _ImmutableFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "private, max-age=31536000, immutable"
        return response


def _page_routes() -> list[BaseRoute]:
    """The files' address changes whenever one of them does, so a browser may cache them indefinitely."""
    content = b"".join(file.read_bytes() for file in sorted(_STATIC.rglob("*.*")))
    folder = f"/static/{hashlib.sha256(content).hexdigest()[:12]}"
    page = (_STATIC / "index.html").read_text("utf-8").replace('"/static/', f'"{folder}/')
    return [
        Route("/", lambda _: HTMLResponse(page), name="console"),
        Mount(folder, _ImmutableFiles(directory=_STATIC), name="console"),
    ]


def console_app(backend: Backend) -> ASGIApp:
    app = FastAPI(
        title="visaged",
        version=version("visaged"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two pages load their scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        routes=[*monitoring_routes(backend), *_page_routes()],
    )
    app.state.backend = backend
    api = (session, cameras, visits, evidence, events, people, enrolling, checks, setup, tokens, audit)
    for module in api:
        app.include_router(
            module.router,
            prefix="/api",
            dependencies=[Depends(HTTPBearer(auto_error=False))],  # describes what the guard enforces
            responses={"default": problems.DESCRIPTION},
        )
    app.include_router(evidence.linked, responses={"default": problems.DESCRIPTION})
    problems.add_error_handlers(app)
    return _protected(app, backend)


def _protected(routes: FastAPI, backend: Backend) -> ASGIApp:
    """A request meets these from the last to the first."""
    http, operations = backend.settings().http, Operations(routes)
    app: ASGIApp = Permissions(routes, operations)
    app = SubjectFinder(app, operations, backend)
    app = Limits(app, http)
    app = Guard(app, http, backend.tokens, backend.sessions, backend.links)
    return Auditing(app, operations, backend.recorder, http)
