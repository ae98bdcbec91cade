"""Limits on the rate and size of requests. docs/api.md states them."""

import time
from collections import Counter, defaultdict

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from visaged.settings.http import HttpSettings
from visaged.web.guard import caller_of
from visaged.web.problems import RETRY_SOON, problem, response_to

MEGABYTE = 10**6
MAX_UPLOADS = 4  # at once, since each is held in memory; as many again for checks
BURST_SECONDS = 5  # a page asks for all its pictures together


class Allowance:
    """A token bucket."""

    def __init__(self, rate: float, now: float) -> None:
        self._rate, self._left, self._counted = rate, rate * BURST_SECONDS, now

    def take(self, now: float) -> bool:
        self._left = min(self._left + (now - self._counted) * self._rate, self._rate * BURST_SECONDS)
        self._counted = now
        granted = self._left >= 1
        self._left -= granted
        return granted


class Limits:
    def __init__(self, app: ASGIApp, http: HttpSettings) -> None:
        self._app, self._http = app, http
        # One for each token, so that a viewer cannot shut an admin out.
        self._allowances = defaultdict[str, Allowance](lambda: Allowance(http.request_rate, time.monotonic()))
        self._uploads: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        is_upload = headers.get("content-type", "").lower().startswith("multipart/form-data")
        megabytes = self._http.max_upload_mb if is_upload else 1
        # Counted apart, so that long enrolments cannot shut checks out.
        kind = "checks" if scope["path"] == "/api/check" else "uploads"
        app, caller = self._app, caller_of(scope)
        # Anyone may ask for the public paths, so counting them would let anyone shut the operator out.
        if caller is None:
            is_upload = False
        elif not self._allowances[caller.token.digest].take(time.monotonic()):
            rate = self._http.request_rate
            app = problem(429, f"too many requests: the limit is {rate:g} a second", RETRY_SOON)
        elif float(headers.get("content-length", 0)) > megabytes * MEGABYTE:
            app = response_to(_too_large(megabytes))
        elif is_upload and self._uploads[kind] >= MAX_UPLOADS:
            app = problem(429, f"{MAX_UPLOADS} {kind} are under way already", RETRY_SOON)
        self._uploads[kind] += is_upload
        try:
            await app(scope, _capped(receive, megabytes), send)
        finally:
            self._uploads[kind] -= is_upload


def _too_large(megabytes: int) -> HTTPException:
    return HTTPException(413, f"the request is over the limit of {megabytes} MB: send less at a time")


def _capped(receive: Receive, megabytes: int) -> Receive:
    """For a body that does not declare its length."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > megabytes * MEGABYTE:
            raise _too_large(megabytes)
        return message

    return counting
