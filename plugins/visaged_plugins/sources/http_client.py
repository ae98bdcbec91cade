"""GET from a camera, with its login. It uses `http.client`, which tolerates cameras' malformed headers."""

import socket
from collections.abc import Callable
from contextlib import suppress
from http.client import BadStatusLine, HTTPConnection, HTTPException, HTTPResponse, responses

import httpx

from visaged.errors import SourceError
from visaged.plugins import OPEN_TIMEOUT, LoginRefused

_MOST_REQUESTS = 8  # for one GET, counting redirects and challenges
_REASONS = {
    400: "bad request: the camera may have no stream at that path",
    404: "not found: the camera has no stream at that path",
}


class HttpClient:
    def __init__(self, url: str, connect: Callable[[str], socket.socket]) -> None:
        try:
            given = httpx.URL(url.replace("#", "%23"))  # a password in the query may hold one
        except httpx.InvalidURL:
            raise SourceError("the address is malformed") from None
        self._login = (given.username, given.password) if given.userinfo else None
        self._url = given.copy_with(userinfo=b"")
        self._connect = connect
        self._auth = httpx.Auth()  # none, until the camera says which kind it wants
        self._timeout = OPEN_TIMEOUT
        self._connection: HTTPConnection | None = None
        self._socket: socket.socket | None = None
        self._response: HTTPResponse | None = None

    def get(self) -> HTTPResponse:
        challenged = False
        for _ in range(_MOST_REQUESTS):
            response = self._send()
            if response.status == 200:
                return response
            self.close()
            if response.status in (301, 302, 303, 307, 308) and "Location" in response.headers:
                self._redirect(response.headers["Location"])
                challenged = False
            elif response.status == 401 and self._login and not challenged:
                self._auth = _auth_for(response, self._url, self._login)
                challenged = True
            elif response.status in (401, 403):
                raise LoginRefused
            else:
                status = f"it answers HTTP {response.status} {responses.get(response.status, '')}".strip()
                raise SourceError(_REASONS.get(response.status, status))
        raise SourceError("it redirects without end")

    def set_timeout(self, seconds: float) -> None:
        self._timeout = seconds
        if self._socket:
            with suppress(OSError):  # it is closed already if the response has ended
                self._socket.settimeout(seconds)

    def close(self) -> None:
        for each in (self._response, self._connection):
            if each:
                each.close()

    def _send(self) -> HTTPResponse:
        if self._connection and self._connection.sock:
            with suppress(OSError, HTTPException):  # the camera may have closed a keep-alive connection
                return self._request(self._connection)
        self.close()
        self._connection = HTTPConnection(self._url.host, self._url.port or 80)
        self._connection.sock = self._socket = self._connect(str(self._url))
        self.set_timeout(self._timeout)
        try:
            return self._request(self._connection)
        except ConnectionError:
            raise
        except HTTPException as error:
            if isinstance(error, BadStatusLine) and str(error).startswith("RTSP/"):
                raise SourceError("an RTSP server answers there: begin the URL with rtsp://") from None
            raise SourceError("what answers there is no web server: check the scheme and the port") from None

    def _request(self, connection: HTTPConnection) -> HTTPResponse:
        request = httpx.Request("GET", self._url, headers={"User-Agent": "visaged", "Accept": "*/*"})
        request = next(self._auth.auth_flow(request))
        headers = {name.title(): value for name, value in request.headers.items()}
        connection.request("GET", self._url.raw_path.decode(), headers=headers)
        self._response = connection.getresponse()
        return self._response

    def _redirect(self, location: str) -> None:
        try:
            old, new = self._url, self._url.join(location)
        except httpx.InvalidURL:
            raise SourceError("it redirects to a malformed address") from None
        if new.scheme not in ("http", "https"):
            raise SourceError(f"it redirects to {new.scheme}://{new.host}: give that address instead")
        if old.scheme == "https" and (new.scheme, new.netloc) != (old.scheme, old.netloc):
            # The password may be in the query, and the certificate that was trusted is this server's.
            raise SourceError(
                f"it redirects to {new.scheme}://{new.netloc.decode()}: give that address instead"
            )
        if new.host != old.host:
            self._login = None
        self._url, self._auth = new, httpx.Auth()


def _auth_for(refusal: HTTPResponse, url: httpx.URL, login: tuple[str, str]) -> httpx.Auth:
    challenges = refusal.headers.get_all("WWW-Authenticate", [])
    digests = [each for each in challenges if each.lower().startswith("digest ")]
    if not digests:
        return httpx.BasicAuth(*login)
    # httpx remembers the challenge that it is shown here, and signs each later request by it.
    auth = httpx.DigestAuth(*login)
    flow = auth.auth_flow(httpx.Request("GET", url))
    try:
        flow.send(httpx.Response(401, headers={"WWW-Authenticate": digests[0]}, request=next(flow)))
    except (httpx.ProtocolError, KeyError, NotImplementedError, ValueError):
        raise SourceError(
            "it asks for a kind of digest login that is unknown: set it to MD5 or SHA-256"
        ) from None
    return auth
