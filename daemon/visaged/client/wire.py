"""What the daemon and its clients agree on. docs/events.md specifies it."""

from typing import Any

from visaged.errors import InputError
from visaged.events import Event

Message = dict[str, Any]  # a request or a reply

MAX_REQUEST_BYTES = 32 * 2**20
ENDPOINTS_FILE = "endpoints.json"  # in the runtime directory, while the daemon runs


def refuse_oversized(request_bytes: int) -> None:
    if request_bytes > MAX_REQUEST_BYTES:
        raise InputError(f"the request is too large: the limit is {MAX_REQUEST_BYTES // 2**20} MiB")


def topic_of(event: Event) -> str:
    return f"{event['type']}/{event['camera'] or ''}/"
