"""An entry of the audit log, and how the code that does something says whom it concerned.

An entry holds a person's id and never their name, nor any other text that a request brought along: no
file's name, query or error message. So once the gallery has forgotten someone, the log has too.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Action = Literal["enrol", "change", "erase", "export", "view", "check", "sign_in", "sign_out"]
AuditOutcome = Literal["done", "refused", "failed"]
Via = Literal["console", "api", "link", "command"]

PERIOD_SECONDS = 15 * 60  # repeats within one quarter of an hour share an entry
_NEVER_SHARED: tuple[Action, ...] = ("enrol", "change", "erase", "export")


class Subject(NamedTuple):
    kind: str  # "person", "visit", "picture", "camera", "sink" or "token"
    id: str


class Attempt(NamedTuple):
    """Who tried what, and what came of it."""

    actor: str | None  # a token's name or a system user's; None if no valid token was shown
    via: Via
    action: Action
    operation: str  # the route's operationId, or the command
    outcome: AuditOutcome
    status: int  # of HTTP, or the command's exit status
    address: str | None = None  # the client's
    sudo_user: str | None = None


@dataclass
class Entry:
    attempt: Attempt
    subjects: set[Subject] = field(default_factory=set)
    time: float = field(default_factory=lambda: round(time.time(), 3))
    last: float = 0  # of the latest repeat
    count: int = 1

    def __post_init__(self) -> None:
        self.last = self.last or self.time

    @property
    def period(self) -> int | None:
        """Entries of one attempt and one period are merged. None for a change, which always stands alone."""
        if self.attempt.outcome == "done" and self.attempt.action in _NEVER_SHARED:
            return None
        return int(self.time // PERIOD_SECONDS)

    def absorb(self, repeat: "Entry") -> None:
        self.subjects |= repeat.subjects
        self.last, self.count = max(self.last, repeat.last), self.count + repeat.count


_subjects: ContextVar[set[Subject]] = ContextVar("subjects")


@contextmanager
def gathering_subjects() -> Iterator[set[Subject]]:
    """Gives the set that `concerns` adds to, in this block and in the tasks that it starts."""
    subjects: set[Subject] = set()
    earlier = _subjects.set(subjects)
    try:
        yield subjects
    finally:
        _subjects.reset(earlier)


def concerns(*ids: str, kind: str = "person") -> None:
    """Adds to the audit entry of the request or command that is under way, if there is one."""
    _subjects.get(set()).update(Subject(kind, each) for each in ids)
