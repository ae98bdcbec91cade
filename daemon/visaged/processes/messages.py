"""What the supervisor and its processes say to each other. Nothing here needs numpy to be read."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta

from visaged.events import Event, Outcome
from visaged.faults import WITHOUT, CameraFault, OptionalModel
from visaged.media import Media
from visaged.processes.assigned import AssignedCamera
from visaged.processes.wire import Amount, Finite, Wire
from visaged.settings.recognition import ModelChoice, RecognitionSettings
from visaged.settings.root import Settings

# To a worker: first `ModelSettings`, then a `PackedIndex`, and then any of these.


@dataclass(frozen=True)
class ModelSettings:
    """What a worker needs of the settings to load its models. The calibration comes with the index."""

    models: Path | None
    cache_dir: Path
    engine: Literal["neural", "classic"]
    provider: str
    choices: dict[str, ModelChoice]  # of "detector", "features", "bodies" and "liveness", where one was made
    optional: list[OptionalModel]  # those to load

    @classmethod
    def of(cls, settings: Settings, without: Collection[OptionalModel] = ()) -> Self:
        choices = {key: each for key, each in settings if isinstance(each, ModelChoice)}
        optional = [kind for kind in WITHOUT if getattr(settings, kind) and kind not in without]
        return cls(settings.models, settings.cache_dir, settings.engine, settings.provider, choices, optional)

    def as_settings(self) -> Settings:
        values: dict[str, Any] = {
            key: getattr(self, key) for key in ("models", "cache_dir", "engine", "provider")
        }
        values |= {**self.choices, "data_dir": None, "runtime_dir": None}  # so that no code can reach them
        return Settings.model_construct(**values)


@dataclass(frozen=True)
class PackedIndex:
    """A `GalleryIndex`, as `packing.py` writes it."""

    digest: str
    head: bytes  # all that belongs to no one person
    rows: dict[str, bytes]  # by the person's id


@dataclass(frozen=True)
class Assignment:
    recognition: RecognitionSettings
    cameras: tuple[AssignedCamera, ...]  # this worker's share
    clips: bool  # whether to cut one of each visit


@dataclass(frozen=True)
class FrameRequest:
    """Asks for a camera's current frame, as JPEG."""

    camera: str
    annotated: bool
    max_width: int | None
    quality: int


@dataclass(frozen=True)
class ViewRequest:
    """Asks for a camera's `LiveView`."""

    camera: str
    max_width: int | None


@dataclass(frozen=True)
class Stop:
    """Asks the worker to end its open visits and exit."""


# From a worker.

REMOVED = "it was removed from the settings"  # the failure of a camera that is no longer assigned


@dataclass(frozen=True)
class Loaded:
    models: dict[str, str]  # as in `Engine`


@dataclass(frozen=True)
class FirstCertificate:
    """Asks the supervisor to pin it."""

    camera: str
    server: str  # HOST_PORT
    certificate: Annotated[bytes, Meta(max_length=100_000)]  # as DER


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
    packed: bytes  # a `Lesson`, as `packing.py` writes it


@dataclass(frozen=True)
class ViewMark:
    box: list[Finite]  # x, y, width and height, in shares of the picture's width and height
    name: str | None
    outcome: Outcome
    flaw: str | None


@dataclass(frozen=True)
class LiveView:
    """A frame with nothing drawn on it, and who is where in that very frame."""

    jpeg: bytes
    marks: list[ViewMark]


@dataclass(frozen=True)
class ConnectionChange:
    camera: str
    failure: str | None  # None once packets flow
    substream: bool = False


@dataclass(frozen=True)
class SentStats:
    """A `PipelineStats` in plain types, which are read several times faster."""

    counts: Annotated[dict[str, int], Meta(max_length=50)]
    stage_seconds: Annotated[dict[str, Amount], Meta(max_length=50)]
    rejected: Annotated[dict[str, int], Meta(max_length=50)]
    face_sizes: list[Finite]
    times_to_name: list[Finite]
    deciding_frames: list[int]


@dataclass(frozen=True)
class CameraProgress:
    stats: SentStats  # since the last heartbeat
    newest: Amount | None  # when the last packet that was dealt with was captured, in Unix seconds
    faults: list[CameraFault]
    tightening: Amount  # of its thresholds, by what it has seen of different people


@dataclass(frozen=True)
class Heartbeat:
    cameras: dict[str, CameraProgress]
    pace: Annotated[float, Meta(ge=1, le=1000)]
    lag: Amount  # the longest that a packet waited, in seconds


WORKER_MESSAGES = (
    *(ModelSettings, PackedIndex, Assignment, FrameRequest, ViewRequest, Stop),
    *(Loaded, FirstCertificate, Reported, Media, OfferedLesson, LiveView, ConnectionChange, Heartbeat),
)
WORKER_WIRE = Wire(*WORKER_MESSAGES)


# To and from the job runner. Its jobs are functions, so these are pickled. It never leaves this machine.

# Each runs its jobs one at a time, and waits for no other lane.
Lane = Literal["refits", "checks", "uploads", "lessons", "probes"]


@dataclass(frozen=True)
class FittedIndex:
    version: int  # of the gallery
    packed: PackedIndex
    warning: str | None
    models: dict[str, str]  # this and the next as in `Engine`
    missing: dict[OptionalModel, str]
    tightening: float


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
