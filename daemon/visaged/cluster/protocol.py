"""What a supervisor and a joined worker say to each other, and under which subjects.

A worker may publish only under visaged.from.NAME and subscribe only under visaged.to.NAME, which is how the
server keeps one worker from another's passwords. A session lasts while both keep their connections to NATS.
Each begins afresh: the supervisor sends the whole state, and the worker all that was not yet journalled.
"""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated, Literal, Self

from msgspec import Meta

from visaged.processes.messages import WORKER_MESSAGES, Assignment, Heartbeat, PackedIndex
from visaged.processes.wire import Amount, Finite, Wire

RELEASE = version("visaged")
STATUS_SECONDS = 1.0  # between a worker's statuses, and between renewals of its lease
HOLD_SECONDS = 5.0  # after the last renewal, for which a worker keeps its free cameras
LEASE_SECONDS = 7.0  # after which the server ends the lease, so that they may move

Lane = Literal["reports", "answers", "clips"]  # each is delivered in order, and waits for no other
Number = Annotated[int, Meta(ge=0, le=2**62)]


def from_worker(name: str, *tokens: str) -> str:
    return ".".join(("visaged.from", name, *tokens))


def to_worker(name: str, *tokens: str) -> str:
    return ".".join(("visaged.to", name, *tokens))


def sender_of(subject: str) -> str:
    return subject.split(".")[2]


# Requests from a worker, and their replies.


@dataclass(frozen=True)
class Hello:
    run: Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]  # random, for each start of the worker
    attempt: Number  # in that run; a connection that was given up may still deliver an old one
    release: str
    models: dict[str, str]
    cores: Annotated[int, Meta(ge=1, le=256)]  # that it may use
    index: str | None  # the digest of the gallery index that it has
    cameras: list[str]  # that it is watching
    visits: list[str]  # whose `left` it has yet to deliver

    @property
    def session(self) -> str:
        return f"{self.run}-{self.attempt}"


@dataclass(frozen=True)
class Welcome:
    taken: Number  # the highest number of a report under its name so far
    clock: Amount  # the supervisor's, in Unix seconds


@dataclass(frozen=True)
class Refusal:
    reason: str


@dataclass(frozen=True)
class WorkerStatus:
    session: str
    revision: Number  # of the assignment that it has applied
    index: str | None
    held: Number  # events that are not confirmed yet
    dropped: Number  # events for which it had no room
    skew: Finite  # seconds by which its clock is ahead
    heartbeats: list[Heartbeat]  # of its processes, since the last status
    is_leaving: bool = False  # it has ended its visits, and will send nothing more


@dataclass(frozen=True)
class StatusReply:
    confirmed: Number  # its reports up to this one are journalled
    clock: Amount


@dataclass(frozen=True)
class NoSession:
    """Say `Hello` again."""


# In the lane of reports.


@dataclass(frozen=True)
class NumberedReport:
    """A capture worker's message. It is held until it is confirmed, since NATS has it only in memory."""

    number: Number
    produced: Amount  # by the supervisor's clock
    packed: bytes


@dataclass(frozen=True)
class ReportBatch:
    reports: list[NumberedReport]


# Orders to a worker, beside a `PackedIndex` and questions.


@dataclass(frozen=True)
class ForgottenPeople:
    """The first order of a session. The worker sends no report before it."""

    ids: list[str]  # of all who were ever forgotten


@dataclass(frozen=True)
class AssignmentUpdate:
    revision: Number
    assignment: Assignment


@dataclass(frozen=True)
class IndexDifference:
    base: str  # the digest of the index to which it applies
    changed: PackedIndex  # with only the rows that differ
    removed: list[str]

    @classmethod
    def between(cls, old: PackedIndex, new: PackedIndex) -> Self:
        rows = {person: row for person, row in new.rows.items() if old.rows.get(person) != row}
        return cls(old.digest, PackedIndex(new.digest, new.head, rows), list(old.rows.keys() - new.rows))

    def applied_to(self, old: PackedIndex) -> PackedIndex:
        rows = old.rows | self.changed.rows
        for person in self.removed:
            rows.pop(person, None)
        return PackedIndex(self.changed.digest, self.changed.head, rows)


WIRE = Wire(
    *WORKER_MESSAGES,
    *(Hello, Welcome, Refusal, WorkerStatus, StatusReply, NoSession, ReportBatch),
    *(ForgottenPeople, AssignmentUpdate, IndexDifference),
)
