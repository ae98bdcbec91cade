"""What the supervisor and its processes say to each other. Nothing here needs numpy to be read."""

from dataclasses import dataclass
from typing import Literal

from visaged.events import Event, Outcome
from visaged.faults import CameraFault, OptionalModel
from visaged.settings.camera import CameraSettings
from visaged.settings.root import Settings
from visaged.stats import PipelineStats

# To a worker.


@dataclass(frozen=True)
class Assignment:
    settings: Settings
    cameras: tuple[CameraSettings, ...]  # this worker's share
    clips: bool  # whether to cut one of each visit


@dataclass(frozen=True)
class FittedIndex:
    version: int  # of the gallery
    pickled: bytes
    warning: str | None
    missing: dict[OptionalModel, str]  # as in `Engine`
    tightening: float


@dataclass(frozen=True)
class FrameRequest:
    """Asks for a camera's current frame, as JPEG."""

    camera: str
    annotated: bool
    max_width: int | None
    quality: int


@dataclass(frozen=True)
class ViewRequest:
    """Asks for a camera's `View`."""

    camera: str
    max_width: int | None


@dataclass(frozen=True)
class Stop:
    """Asks the worker to end its open visits and exit."""


# From a worker.


@dataclass(frozen=True)
class Reported:
    event: Event
    portraits: tuple[bytes, ...]  # as JPEG, best first


@dataclass(frozen=True)
class OfferedLesson:
    """The supervisor passes it on to the job runner unopened."""

    visit: str
    camera: str
    version: int  # of the gallery by which the visit was first judged
    pickled: bytes  # a `Lesson`


@dataclass(frozen=True)
class ViewMark:
    box: list[float]  # x, y, width and height, in shares of the picture's width and height
    name: str | None
    outcome: Outcome
    flaw: str | None


@dataclass(frozen=True)
class View:
    """A frame with nothing drawn on it, and who is where in that very frame."""

    jpeg: bytes
    marks: list[ViewMark]


@dataclass(frozen=True)
class ConnectionChange:
    camera: str
    failure: str | None  # None once packets flow
    substream: bool = False


@dataclass(frozen=True)
class CameraProgress:
    stats: PipelineStats  # since the last heartbeat
    newest: float | None  # when the last packet that was dealt with was captured, in Unix seconds
    faults: list[CameraFault]
    tightening: float  # of its thresholds, by what it has seen of different people


@dataclass(frozen=True)
class Heartbeat:
    cameras: dict[str, CameraProgress]
    pace: float
    lag: float  # the longest that a packet waited, in seconds


# To and from the job runner.

# Each runs its jobs one at a time, and waits for no other lane.
Lane = Literal["refits", "checks", "uploads", "lessons", "probes"]


@dataclass(frozen=True)
class JobRequest:
    number: int
    lane: Lane
    pickled: bytes  # a function of a `JobContext`
    seconds: float  # for which it may run


@dataclass(frozen=True)
class Cancel:
    number: int  # of a job


@dataclass(frozen=True)
class Overdue:
    """The job runner's heartbeat."""

    seconds: dict[Lane, float]  # for which each lane's job has run on since it was told to stop


@dataclass(frozen=True)
class Advance:
    """The progress of a download or a long refit."""

    task: str
    done: int
    total: int
