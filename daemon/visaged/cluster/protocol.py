"""What a supervisor and a joined worker say to each other, and under which subjects.

A worker may publish only under visaged.from.NAME and subscribe only under visaged.to.NAME, which is how the
server keeps one worker from another's passwords. A session lasts while both keep their connections to NATS.
"""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Annotated, Literal

from msgspec import Meta

from visaged.processes.messages import FOR_WORKERS, Assignment, Heartbeat, PackedIndex
from visaged.processes.wire import Amount, Wire

RELEASE = version("visaged")
BEAT_SECONDS = 1.0
# After its last renewal of its lease, a worker keeps its free cameras for the first, and others wait for the
# second.
HOLD_SECONDS, LEASE_SECONDS = 5.0, 7.0

# Each is delivered in order, and waits for no other.
UpLane = Literal["reports", "answers", "clips"]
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
    """Asks for a new session."""

    release: str
    models: dict[str, str]
    cores: Annotated[int, Meta(ge=1, le=256)]  # that it may use
    index: str | None  # the digest of the gallery index that it has
    cameras: list[str]  # that it is watching
    visits: list[str]  # whose `left` it has yet to deliver


@dataclass(frozen=True)
class Welcome:
    session: str
    taken: Number  # the highest number of its letters so far, in this run or an earlier one
    clock: Amount  # the supervisor's, in Unix seconds


@dataclass(frozen=True)
class Refusal:
    reason: str


@dataclass(frozen=True)
class Status:
    session: str
    share: Number  # the revision that it has applied
    index: str | None
    held: Number  # events that are not confirmed yet
    dropped: Number  # events for which it had no room
    skew: Annotated[float, Meta(ge=-1e12, le=1e12)]  # seconds by which its clock is ahead
    heartbeats: list[Heartbeat]  # of its processes, since the last status


@dataclass(frozen=True)
class Receipt:
    confirmed: Number  # its letters up to this one are journalled
    clock: Amount


@dataclass(frozen=True)
class NoSession:
    """Say `Hello` again."""


# In the lane of reports.


@dataclass(frozen=True)
class Letter:
    """A message that its worker holds until it is confirmed, since NATS has it only in memory."""

    number: Number
    produced: Amount  # by the supervisor's clock
    packed: bytes


@dataclass(frozen=True)
class Letters:
    erasures: Number  # the revision that they were checked against
    letters: list[Letter]


@dataclass(frozen=True)
class Leaving:
    """A worker's last letter. It has ended its visits."""


# To a worker.


@dataclass(frozen=True)
class Erasures:
    """The first message of a session. The worker sends no letter before it."""

    revision: Number
    people: list[str]  # the ids of all who were ever forgotten
    confirmed: Number


@dataclass(frozen=True)
class Share:
    revision: Number
    assignment: Assignment


@dataclass(frozen=True)
class IndexChange:
    base: str  # the digest of the index to which it applies
    changed: PackedIndex  # with only the rows that differ
    removed: list[str]

    @classmethod
    def between(cls, old: PackedIndex, new: PackedIndex) -> "IndexChange":
        rows = {person: row for person, row in new.rows.items() if old.rows.get(person) != row}
        return cls(old.digest, PackedIndex(new.digest, new.head, rows), list(old.rows.keys() - new.rows))

    def applied_to(self, old: PackedIndex) -> PackedIndex:
        rows = old.rows | self.changed.rows
        for person in self.removed:
            rows.pop(person, None)
        return PackedIndex(self.changed.digest, self.changed.head, rows)


WIRE = Wire(
    *FOR_WORKERS,
    *(Hello, Welcome, Refusal, Status, Receipt, NoSession, Letters, Leaving, Erasures, Share, IndexChange),
)
