"""Puts requests in the audit log, with no line in their routes. Only what is listed here is left out."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address

from starlette.datastructures import Headers, QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from visaged.access.entries import Action, Attempt, AuditOutcome, Entry, Via, concerns, gathering_subjects
from visaged.access.recorder import Recorder
from visaged.errors import VisagedError
from visaged.evidence.links import PREFIX
from visaged.settings.http import HttpSettings
from visaged.web.backend import Backend
from visaged.web.guard import caller_of
from visaged.web.permissions import Operation, Operations

# They show no one, so only a refusal is recorded.
_IMPERSONAL = {
    "GET /",
    "GET /static",
    "GET /metrics",
    "GET /healthz",
    "GET /api/openapi.json",
    "GET /api/status",
    "GET /api/cameras",
    "GET /api/cameras/{camera}",
    "GET /api/keeping",
    "GET /api/setup",
}
# Any other GET is a view, a download is an export, and the rest are changes.
_ACTIONS: dict[str, Action] = {
    "POST /api/session": "sign_in",
    "DELETE /api/session": "sign_out",
    "POST /api/check": "check",
    "GET /api/cameras/{camera}/check": "check",
    "POST /api/setup/devices": "check",
    "POST /api/setup/channels": "check",
    "POST /api/setup/cameras/test": "check",
    "POST /api/setup/sinks/test": "check",
    "POST /api/people": "enrol",
    "POST /api/people/{person}/pictures": "enrol",
    "POST /api/visits/{visit}/enrol": "enrol",
    "DELETE /api/people/{person}": "erase",
    "DELETE /api/people/{person}/learned": "erase",
    "DELETE /api/pictures/{picture}": "erase",
}
_DENIALS = (401, 403, 421, 429)


class Auditing:
    """It stands before the guard, so as to see every refusal. A change is recorded before it is answered."""

    def __init__(self, app: ASGIApp, operations: Operations, recorder: Recorder, http: HttpSettings) -> None:
        self._app, self._operations, self._recorder, self._http = app, operations, recorder, http

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        operation = self._operations.of(scope)

        async def record_and_send(message: Message) -> None:
            if message["type"] == "http.response.start" and _is_recorded(operation, message["status"]):
                # Only success shows that these are the names of things, and not just any text.
                for kind in ("camera", "sink") if message["status"] < 400 else ():
                    concerns(*filter(None, [operation.parameters.get(kind)]), kind=kind)
                entry = Entry(self._attempt(scope, operation, message), set(subjects))
                self._recorder.note(entry)
                if entry.period is None:
                    await asyncio.to_thread(self._recorder.flush)
            await send(message)

        with gathering_subjects() as subjects:
            await self._app(scope, receive, record_and_send)

    def _attempt(self, scope: Scope, operation: Operation, response: Message) -> Attempt:
        caller, status = caller_of(scope), response["status"]
        action = _ACTIONS.get(operation.line, "view" if operation.method == "GET" else "change")
        if Headers(raw=response.get("headers", [])).get("content-disposition", "").startswith("attachment"):
            action = "export"
        via: Via = "link" if scope["path"].startswith(PREFIX) else "api"
        # Only a browser has a session, or names an origin as it signs in.
        if caller and (caller.has_session or "origin" in Headers(scope=scope)):
            via = "console"
        outcome: AuditOutcome = "done" if status < 400 else "refused" if status < 500 else "failed"
        status = 200 if status == 206 else status  # a clip comes in parts
        actor = caller.token.name if caller else None
        return Attempt(actor, via, action, operation.name, outcome, status, self._address(scope))

    def _address(self, scope: Scope) -> str | None:
        """A declared proxy is believed. It puts its client last, after whatever that client claimed."""
        if self._http.proxy:
            forwarded = ",".join(Headers(scope=scope).getlist("x-forwarded-for")).rpartition(",")[2]
            with suppress(ValueError):
                return str(ip_address(forwarded.strip().partition("%")[0]))
        return str(scope["client"][0]) if scope.get("client") else None


def _is_recorded(operation: Operation, status: int) -> bool:
    if status in _DENIALS:
        return (operation.line, status) != ("GET /", 401)  # that is the sign-in page
    if operation.method == "GET":
        return status < 400 and operation.line not in _IMPERSONAL
    return bool(operation.path)


class SubjectFinder:
    """Looks up whom a request's address names, before the request can erase them.

    It stands behind the guard and the limits, so that no stranger can make it work.
    """

    def __init__(self, app: ASGIApp, operations: Operations, backend: Backend) -> None:
        self._app, self._operations, self._backend = app, operations, backend

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        named = self._operations.of(scope).parameters
        if caller_of(scope) and (person := QueryParams(scope["query_string"]).get("person")):
            named = {"person": person} | named
        if named.keys() & {"person", "picture", "visit"}:
            await asyncio.to_thread(self._find, named)
        await self._app(scope, receive, send)

    def _find(self, named: Mapping[str, str]) -> None:
        """What does not exist is left out: it may be anything, such as a name in place of an id."""
        gallery = self._backend.gallery
        with suppress(VisagedError, ValueError):
            if "picture" in named:
                picture = gallery.picture(int(named["picture"]))
                concerns(str(picture.id), kind="picture")
                concerns(picture.person)
            if "visit" in named and (visit := self._backend.journal.visit(named["visit"])):
                concerns(visit["visit"], kind="visit")
                concerns(*(each["id"] for each in (visit["person"], visit["resembles"]) if each))
            if "person" in named:
                concerns(gallery.person(named["person"]).id)
