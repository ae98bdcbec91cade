"""Authentication and origin checks. They run before any route does, and before any body is read."""

import base64
import hashlib
import re
from pathlib import Path
from typing import NamedTuple, cast

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from visaged.access.sessions import Sessions
from visaged.access.tokens import Token, Tokens, digest_of
from visaged.errors import StorageError
from visaged.evidence.links import PREFIX, Links
from visaged.settings.http import HttpSettings
from visaged.web.problems import problem, response_to

PUBLIC_PATHS = ("/metrics", "/healthz")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
# DNS rebinding cannot use these hosts.
_UNBINDABLE_HOST = re.compile(r"localhost|\d+\.\d+\.\d+\.\d+|\[[\da-f:.]+\]")


def _policy(scripts: str, styles: str) -> str:
    return (
        f"default-src 'none'; script-src {scripts}; style-src {styles}; img-src 'self' data:;"
        " media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'"
    )


_HEADERS = {
    "Cache-Control": "no-store",  # or a forgotten face would stay on the viewer's disk
    "Content-Security-Policy": _policy("'self'", "'self'"),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def cookie_name(request: HTTPConnection) -> str:
    """Browsers share cookies among a host's ports, and the demo must not end another daemon's session."""
    return f"visaged_{request.scope['server'][1]}"


class Caller(NamedTuple):
    token: Token
    has_session: bool  # it showed a cookie, and not the token itself


def identify(request: HTTPConnection, tokens: Tokens, sessions: Sessions) -> Caller | None:
    scheme, _, offered = request.headers.get("authorization", "").partition(" ")
    has_session = scheme.lower() != "bearer"  # any other scheme is a proxy's own login
    if has_session:
        token = sessions.token_of(request.cookies.get(cookie_name(request), ""))
    else:
        token = tokens.find(digest_of(offered.strip()))
    return Caller(token, has_session) if token else None


def caller_of(scope: Scope) -> Caller | None:
    """Whom the guard has admitted. None for a public path, a signed link or a refusal."""
    return cast(Caller | None, scope.get("user"))


class Guard:
    def __init__(
        self, app: ASGIApp, http: HttpSettings, tokens: Tokens, sessions: Sessions, links: Links
    ) -> None:
        self._app, self._http, self._links = app, http, links
        self._tokens, self._sessions = tokens, sessions
        self._own_hosts = {
            _without_port(each.rpartition("/")[2]) for each in (http.listen, http.proxy) if each
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            refusal = self._refusal(HTTPConnection(scope))
        except StorageError as error:
            refusal = response_to(error)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        path = request.scope["path"]
        if not self._is_own_host(request.headers.get("host", "")):
            return problem(421, "that is not this daemon's host name: if a proxy uses it, set http.proxy")
        if path.startswith(PREFIX):
            signed = (request.query_params.get(key, "") for key in ("expires", "signature"))
            return (
                None
                if self._links.admit(path, *signed)
                else problem(403, "this link has expired, or was altered")
            )
        if self._is_from_elsewhere(request):
            return problem(403, "requests from other sites are refused: behind a proxy, set http.proxy")
        if path in PUBLIC_PATHS:
            return None
        if caller := identify(request, self._tokens, self._sessions):
            request.scope["user"] = caller
            return None
        if path == "/":
            return _sign_in_page()
        advice = "send `Authorization: Bearer TOKEN`, or open the link that `visaged console` prints"
        return problem(401, f"the token is missing or wrong: {advice}", _CHALLENGE)

    def _is_own_host(self, header: str) -> bool:
        """Under TLS any name is accepted, since the browser checks it against the certificate."""
        host = _without_port(header)
        return bool(self._http.cert_file or host in self._own_hosts or _UNBINDABLE_HOST.fullmatch(host))

    def _is_from_elsewhere(self, request: HTTPConnection) -> bool:
        headers = request.headers
        own_origins = (f"{request.scope['scheme']}://{headers.get('host')}", self._http.proxy)
        if "origin" in headers and headers["origin"] not in own_origins:
            return True
        follows_a_link = request.scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        # Another port of this host is "same-site", and gets the cookie too.
        return headers.get("sec-fetch-site") in ("same-site", "cross-site") and not follows_a_link


def _without_port(host: str) -> str:
    return re.sub(r":\d+$", "", host.lower())


def _sign_in_page() -> Response:
    """It may load nothing, so its script and style are inline, and allowed by their hashes."""
    page = Path(__file__).with_name("sign-in.html").read_text("utf-8")

    def hashed(tag: str) -> str:
        content = page.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0]
        return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"

    policy = _policy(hashed("script"), hashed("style"))
    return HTMLResponse(page, 401, _CHALLENGE | {"Content-Security-Policy": policy})
