"""What a pipeline or a worker has done, for metrics and benchmarks."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace


@dataclass
class PipelineStats:
    # Frames "decoded", "analysed" and "damaged", faces "embedded", and "shed_faces" past the limit.
    counts: Counter[str] = field(default_factory=Counter)
    stage_seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    rejected: Counter[str] = field(default_factory=Counter)  # views, by flaw
    face_sizes: list[float] = field(default_factory=list)  # in source pixels
    times_to_name: list[float] = field(default_factory=list)  # seconds from a visit's first view
    deciding_frames: list[int] = field(default_factory=list)  # in each window that gave a name

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.stage_seconds[stage] += time.perf_counter() - start

    def take(self) -> "PipelineStats":
        """All that was counted since the last call."""
        taken = replace(self)
        vars(self).update(vars(PipelineStats()))
        return taken


@dataclass(frozen=True)
class WorkerSummary:
    """A machine of a cluster, for the console and the metrics."""

    name: str
    up: bool
    cores: int | None  # that it may use; None while it is down
    load: float  # the share of those cores that the analysis of its cameras takes
    cameras: list[str]
    gallery_current: bool
    held: int  # events that it has yet to see journalled
    dropped: int  # events for which it had no room
    skew: float  # seconds by which its clock is ahead
