"""A joined worker, as its supervisor knows it."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from visaged.cluster.protocol import WIRE, AssignmentUpdate, Hello, WorkerStatus
from visaged.processes.questions import Questions

POSITION = "worker:"  # and then its name, among the journal's positions

# A "silent" worker is not heard, but its lease is not known to have ended: it may still have free cameras.
Presence = Literal["joined", "silent", "gone"]


class WorkerSession:
    """Any thread may call it."""

    def __init__(self, name: str, hello: Hello, post: Callable[[bytes | None], object]) -> None:
        """`post` queues an order, and None after the last."""
        self.name, self.hello, self.post = name, hello, post
        self.began, self.heard = time.time(), time.monotonic()
        self.status: WorkerStatus | None = None
        self.confirmed = 0
        self.has_ended = False
        self.questions = Questions(self.send, WIRE.loads)

    def send(self, order: object) -> None:
        self.post(WIRE.dumps(order))

    def end(self) -> None:
        if not self.has_ended:
            self.has_ended = True
            self.post(None)
            self.questions.abandon(f"worker {self.name} is out of reach")


@dataclass
class JoinedWorker:
    """Only the supervisor's loop changes it."""

    name: str
    taken: int = 0  # the number of its last report to be dealt with
    presence: Presence = "silent"
    since: float = field(default_factory=time.monotonic)  # when its presence changed
    session: WorkerSession | None = None  # the latest; None until it joins this run of the supervisor
    update: AssignmentUpdate | None = None  # the last that was sent in that session

    @property
    def live_session(self) -> WorkerSession | None:
        return self.session if self.session and not self.session.has_ended else None
