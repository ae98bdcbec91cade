"""What the daemon and its clients agree on. docs/events.md specifies it."""

from dataclasses import dataclass
from typing import Literal

import msgpack

from visaged.errors import InputError
from visaged.events import Event

MAX_REQUEST_BYTES = 32 * 2**20
MAX_REPLAY_EVENTS = 1000
ENDPOINTS_FILE = "endpoints.json"  # in the runtime directory, while the daemon runs


@dataclass(frozen=True)
class Gap:
    """Events that will never arrive: those numbered `first` to `last`, both included."""

    first: int
    last: int
    reason: Literal["expired", "lost", "missed", "reset"]

    def __str__(self) -> str:
        fate = {
            "expired": "have expired",
            "lost": "were lost, to a full disk or a restored backup",
            "missed": "were missed, and no request endpoint is known to fetch them from",
            "reset": "are not in the daemon's journal, which was replaced: those numbers will come again",
        }
        return f"events {self.first} to {self.last} {fate[self.reason]}"


def refuse_oversized(request_bytes: int) -> None:
    if request_bytes > MAX_REQUEST_BYTES:
        raise InputError(f"the request is too large: the limit is {MAX_REQUEST_BYTES // 2**20} MiB")


def topic_of(event: Event) -> str:
    return f"{event['type']}/{event['camera'] or ''}/"


def frames_of(event: Event) -> list[bytes]:
    return [topic_of(event).encode(), msgpack.packb(event)]
