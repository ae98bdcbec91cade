"""A joined worker, as its supervisor knows it."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from visaged.cluster.protocol import WIRE, Hello, Share, Status
from visaged.processes.questions import Questions

MARK = "worker:"  # in the journal's marks, before a worker's name

# "silent" is neither heard nor known to have lost its lease, so it may still be watching its free cameras.
Presence = Literal["joined", "silent", "gone"]


class Session:
    """Any thread may call it."""

    def __init__(self, name: str, hello: Hello, post: Callable[[bytes], object]) -> None:
        self.id, self.name, self.hello, self.post = secrets.token_hex(12), name, hello, post
        self.began, self.heard = time.time(), time.monotonic()
        self.status: Status | None = None
        self.confirmed = 0
        self.has_ended = False
        self.questions = Questions(self.send, WIRE.loads)

    def send(self, message: object) -> None:
        self.post(WIRE.dumps(message))

    def end(self) -> None:
        self.has_ended = True
        self.questions.abandon(f"worker {self.name} is out of reach")


@dataclass
class Member:
    """Only the supervisor's loop changes it."""

    name: str
    taken: int = 0  # the number of the last letter that was dealt with
    presence: Presence = "silent"
    since: float = field(default_factory=time.monotonic)  # when its presence changed
    session: Session | None = None  # the latest
    share: Share | None = None  # as it was last sent in that session
    claims: frozenset[str] = frozenset()  # the visits that it was to end when it joined
    open_visits: dict[str, str] = field(default_factory=dict)  # the camera of each, as this session has seen
    is_abandoned: bool = False  # it has been gone so long that its pinned cameras' visits were closed

    @property
    def live_session(self) -> Session | None:
        return self.session if self.session and not self.session.has_ended else None


@dataclass(frozen=True)
class WorkerSummary:
    name: str
    up: bool
    cores: int | None  # None until it has joined
    load: float  # the share of those cores that the analysis of its cameras takes
    cameras: list[str]
    gallery_current: bool
    held: int
    dropped: int
    skew: float
