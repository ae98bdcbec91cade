"""Fetches one file, through the environment's proxy and trusting the system's authorities."""

import ssl
from collections.abc import Callable
from time import monotonic, sleep

import httpx
from socksio import SOCKSError

from visaged.errors import ModelError
from visaged_plugins.retry_after import retry_seconds

_BUSY = {429, 502, 503, 504}
_PAUSES = (1, 2, 4, 8)  # seconds before each further attempt, unless Retry-After asks for more
_LONGEST_PAUSE = 60
_TIMEOUT, _BRIEF_TIMEOUT = 30, 4  # seconds
_SLOWEST = 50_000  # bytes a second


def download(url: str, size: int, progress: Callable[[int], None], patient: bool = True) -> bytes:
    """Stops reading once it has more than `size` bytes. `progress` is told how many it has.

    Unless `patient`, it asks once, and soon gives up on a server that is silent or slow.
    """
    pauses = list(_PAUSES) if patient else []
    try:
        with _client(_TIMEOUT if patient else _BRIEF_TIMEOUT) as client:
            while True:
                with client.stream("GET", url) as response:
                    if not response.is_error:
                        return _body(response, size, progress, patient)
                asked = retry_seconds(response.headers.get("retry-after", ""))
                if response.status_code not in _BUSY or not pauses or asked > _LONGEST_PAUSE:
                    raise ModelError(f"the download was refused with HTTP {response.status_code}")
                sleep(max(asked, pauses.pop(0)))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ModelError(f"the download failed ({error})") from None
    except SOCKSError as error:  # httpx lets these through
        raise ModelError(f"the download failed (the SOCKS proxy: {error})") from None


def _client(timeout: float) -> httpx.Client:
    try:
        # By itself httpx trusts only certifi's authorities, which lack a company's own.
        return httpx.Client(verify=ssl.create_default_context(), follow_redirects=True, timeout=timeout)
    except (ValueError, httpx.InvalidURL):  # their text may hold the proxy's password
        raise ModelError(
            "the download cannot use the proxy: ALL_PROXY, HTTPS_PROXY and HTTP_PROXY take an "
            "http://, https://, socks5:// or socks5h:// address"
        ) from None


def _body(response: httpx.Response, size: int, progress: Callable[[int], None], patient: bool) -> bytes:
    content, started = bytearray(), monotonic()
    for chunk in response.iter_bytes():
        content += chunk
        progress(len(content))
        if len(content) > size:
            break
        if not patient and monotonic() - started > _BRIEF_TIMEOUT + len(content) / _SLOWEST:
            raise ModelError("the download is too slow")
    return bytes(content)
