"""What a scan gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from visaged.events import Event
from visaged.media import MediaKind
from visaged.recordings.segment import TimeSource
from visaged.visits.visit import Lesson


class ScanProblem(NamedTuple):
    message: str
    is_failure: bool = True  # or else only a warning


@dataclass(frozen=True)
class FoundVisit:
    """A whole visit. As in its events, `camera` is a file and `stream_time` the place in it."""

    appeared: Event
    left: Event
    time_source: TimeSource | None
    files: dict[MediaKind, Path] = field(default_factory=dict)  # its evidence

    @property
    def duration(self) -> float:
        return max(0.0, round(self.left["time"] - self.appeared["time"], 3))


class ScanEvent(NamedTuple):
    event: Event
    time_source: TimeSource | None
    # Only with `left`:
    visit: FoundVisit | None = None
    lesson: Lesson | None = None
    camera_id: str = ""  # of the configured camera that made the recording, if one did
