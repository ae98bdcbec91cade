"""What a viewer may ask for. Any route that is not listed here needs an admin."""

import re
from typing import NamedTuple

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from starlette.types import ASGIApp, Receive, Scope, Send

from visaged.web.guard import caller_of
from visaged.web.problems import problem

FOR_VIEWERS = {
    "GET /",
    "GET /static",
    "GET /api/openapi.json",
    "GET /api/status",
    "POST /api/session",
    "DELETE /api/session",
    "GET /api/cameras",
    "GET /api/cameras/{camera}",
    "GET /api/cameras/{camera}/picture",
    "GET /api/cameras/{camera}/view",
    "GET /api/cameras/{camera}/check",
    "GET /api/visits",
    "GET /api/visits/{visit}",
    "GET /api/visits/{visit}/snapshot",
    "GET /api/visits/{visit}/scene",
    "GET /api/visits/{visit}/clip",
    "GET /api/keeping",
    "GET /api/events",
    "GET /api/events/live",
    "GET /api/people",
    "GET /api/people/{person}",
    "GET /api/pictures/{picture}",
    "POST /api/check",
}


class Operation(NamedTuple):
    """The route that a request is for."""

    method: str
    path: str  # as OpenAPI has it; empty if no route matches
    name: str
    parameters: dict[str, str]

    @property
    def line(self) -> str:
        return f"{self.method} {self.path}"


class Operations:
    """Finds a request's route as the router will, but before any of its body is read."""

    def __init__(self, app: FastAPI) -> None:
        self._routes: list[tuple[set[str], re.Pattern[str], str, str]] = []
        for route in iter_route_contexts(app.routes):
            path = re.sub("^/static/.*", "/static", route.path or "")  # without the files' digest
            self._routes.append((route.methods or {"GET"}, route.path_regex, path, route.name or "other"))

    def of(self, scope: Scope) -> Operation:
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        for methods, pattern, path, name in self._routes:
            if method in methods and (match := pattern.match(scope["path"])):
                return Operation(method, path, name, match.groupdict())
        return Operation(method, "", "other", {})


class Permissions:
    """It stands behind the guard, so a request with no caller is for a public path or has a signature."""

    def __init__(self, app: ASGIApp, operations: Operations) -> None:
        self._app, self._operations = app, operations

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, caller = self._app, caller_of(scope)
        if caller and caller.token.role != "admin" and self._operations.of(scope).line not in FOR_VIEWERS:
            app = problem(403, "that needs an admin's token, and this is a viewer's")
        await app(scope, receive, send)
