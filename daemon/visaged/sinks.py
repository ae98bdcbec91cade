"""What a sink plugin provides. docs/plugins.md is the guide."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from visaged.errors import VisagedError
from visaged.events import Event, LastSeen, Person, Query, VisitSummary


class Unavailable(VisagedError):
    """The receiver cannot be reached just now: the same event is retried, without limit."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after  # seconds for which the sink is not called; math.inf for good


class Rejected(VisagedError):
    """The receiver will never take this event: it is logged, counted and skipped."""


class ReadOnlyJournal(Protocol):
    """Pages are newest first. For the next page, pass the `seq` of the last item as `after`."""

    def search(self, query: Query = ..., limit: int = ..., after: int | None = ...) -> list[Event]: ...
    def visits(self, query: Query = ..., limit: int = ..., after: int | None = ...) -> list[VisitSummary]: ...
    def visit(self, visit_id: str) -> VisitSummary | None: ...
    def last_seen(
        self, people: Sequence[str] | None, cameras: Sequence[str] | None
    ) -> dict[str, LastSeen]: ...
    def last_written(self) -> int: ...


@dataclass(frozen=True)
class SinkContext:
    name: str
    cameras: tuple[str, ...]  # the ids of the cameras whose events this sink gets
    is_up: Callable[[str], bool]  # whether a camera is up now
    people: Callable[[], Sequence[Person]]  # everyone who is enrolled now
    snapshot: Callable[[str], bytes | None]  # a visit's best face as a JPEG, while it is held
    scene: Callable[[str], bytes | None]  # likewise the whole picture at its best moment
    journal: ReadOnlyJournal
    max_age: float  # its setting, for a sink that holds events back


class Sink(Protocol):
    """Its methods run on a thread of its own, so they may block. Subclass it to inherit the optional ones."""

    def deliver(self, event: Event) -> None:
        """Returns once the receiver has the event. Only events that pass the sink's filters come here."""

    def observe(self, event: Event) -> None:
        """For a sink that keeps state: called first, with all events of its cameras and each `forgotten`."""
        return

    def refresh(self) -> None:
        """Called before the first event, and every few seconds after."""
        return

    def test(self) -> None:
        """Sends something harmless, or raises why it cannot. Called on a new sink, beside the running one."""
        raise Rejected("this type of sink has no test")

    def close(self) -> None:
        return


class Notifier(Sink):
    """A sink whose messages people read. Its receivers get one event a visit, and then its corrections."""

    @abstractmethod
    def receivers(self) -> Mapping[str, Sink]:
        """Each is fed in its place, at its own pace, and keeps its position in the journal under its key."""
