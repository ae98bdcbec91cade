"""A job, and the steps that come back. Paths are absolute, and quoted since not all are UTF-8."""

from dataclasses import dataclass
from urllib.parse import quote, unquote

from visaged.detection.mounting import FaultSigns
from visaged.events import Event
from visaged.media import MediaKind
from visaged.processes.messages import PackedIndex
from visaged.processes.wire import Wire
from visaged.recordings.findings import ScanProblem
from visaged.recordings.parts import HandedOver, Passed, Start
from visaged.recordings.playback import Place
from visaged.recordings.segment import Segment, TimeSource
from visaged.settings.camera import CameraSettings
from visaged.settings.recognition import RecognitionSettings
from visaged.settings.section import as_typed


@dataclass(frozen=True)
class ScanJob:
    stream: list[Segment]
    starts: list[Start]  # this and the next as in `Part`
    number: int
    models: dict[str, str]  # as in `Engine`
    recognition: RecognitionSettings
    camera: CameraSettings | None  # with no address or password
    index: PackedIndex | None  # in place of the supervisor's
    evidence: bool


@dataclass(frozen=True)
class PlacedFinding:
    place: Place
    event: Event
    time_source: TimeSource | None
    # Only with `left`:
    appeared: Event | None
    media: dict[MediaKind, bytes]
    lesson: bytes | None
    camera_id: str


@dataclass(frozen=True)
class JobDone:
    pass


SCAN_WIRE = Wire(ScanJob, Passed, HandedOver, ScanProblem, FaultSigns, PlacedFinding, JobDone)


def quoted(path: str) -> str:
    return quote(bytes(as_typed(path)))


def unquoted(path: str) -> str:
    return unquote(path, errors="surrogateescape")
