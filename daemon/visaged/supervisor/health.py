"""What is known of each camera, for events, metrics and the console."""

import copy
import logging
import threading
import time
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from visaged.events import Event
from visaged.faults import EXPLANATIONS, CameraFault
from visaged.processes.messages import ConnectionChange, Heartbeat

log = logging.getLogger(__name__)


class Distribution:
    def __init__(self, *bounds: float) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)  # up to each bound from the one before, then beyond the last
        self.total = 0.0

    def extend(self, values: Iterable[float]) -> None:
        for value in values:
            self.counts[bisect_left(self.bounds, value)] += 1
            self.total += value


_DELAYS = (0.1, 0.25, 0.5, 1, 2, 5, 10)


@dataclass
class CameraHealth:
    """Counts run from the daemon's start."""

    id: str
    up: bool | None = None  # None until the first attempt has ended
    reason: str | None = None  # why it is down
    reasons: set[str] = field(default_factory=set)  # all those of this outage, each logged once
    since: float = field(default_factory=time.time)  # when it last went up or down
    substream_up: bool | None = None  # None without a substream
    faults: list[CameraFault] = field(default_factory=list)
    tightening: float = 0  # of its thresholds
    ever_up: bool = False
    reconnects: int = 0
    newest: float | None = None  # when its latest frame was captured, in Unix seconds
    pace: float = 1  # above 1, overload has stretched the time between analysed frames
    lag: float = 0  # the longest that a packet lately waited for its worker, in seconds
    counts: Counter[str] = field(default_factory=Counter)  # as in `PipelineStats`, plus counts of packets
    stage_seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    rejected: Counter[str] = field(default_factory=Counter)  # views of faces, by flaw
    visits: Counter[str] = field(default_factory=Counter)  # by outcome
    not_seen: int = 0  # visits that ended with no face seen
    spoofs: int = 0
    face_sizes: Distribution = field(default_factory=lambda: Distribution(20, 30, 40, 60, 80, 120, 200, 400))
    times_to_name: Distribution = field(default_factory=lambda: Distribution(*_DELAYS))
    delays: Distribution = field(default_factory=lambda: Distribution(*_DELAYS))  # of `identified`
    deciding_frames: Distribution = field(default_factory=lambda: Distribution(1, 2, 3, 5, 8, 12))


class Health:
    """The supervisor's loop writes it, and any thread may read it."""

    def __init__(self) -> None:
        self._cameras: dict[str, CameraHealth] = {}
        self._lock = threading.Lock()

    def cameras(self) -> list[CameraHealth]:
        with self._lock:
            return copy.deepcopy(list(self._cameras.values()))

    def keep(self, cameras: Iterable[str]) -> None:
        with self._lock:
            self._cameras = {name: self._cameras.get(name) or CameraHealth(name) for name in cameras}

    def connected(self, change: ConnectionChange) -> Event | None:
        """Returns `camera_up` or `camera_down` if the state changed: one an outage, not one an attempt."""
        with self._lock:
            camera = self._cameras.get(change.camera) or CameraHealth(change.camera, up=True)
            if change.substream:
                _note_substream(camera, change.failure)
                return None
            was_up, camera.up, camera.reason = camera.up, change.failure is None, change.failure
            if change.failure is None:
                camera.reasons.clear()
            elif change.failure not in camera.reasons:
                camera.reasons.add(change.failure)
                log.warning("camera %s is down: %s", camera.id, change.failure)
            if camera.up == was_up:
                return None
            camera.since = time.time()
            if reason := change.failure:
                return {"type": "camera_down", "time": camera.since, "camera": camera.id, "reason": reason}
            log.info("camera %s is up", camera.id)
            camera.reconnects += camera.ever_up
            camera.ever_up = True
            return {"type": "camera_up", "time": camera.since, "camera": camera.id}

    def beat(self, heartbeat: Heartbeat) -> None:
        with self._lock:
            for name in heartbeat.cameras.keys() & self._cameras.keys():
                camera, stats = self._cameras[name], heartbeat.cameras[name].stats
                camera.newest = heartbeat.cameras[name].newest or camera.newest
                camera.pace, camera.lag = heartbeat.pace, heartbeat.lag
                camera.tightening = heartbeat.cameras[name].tightening
                _note_faults(camera, heartbeat.cameras[name].faults)
                camera.counts.update(stats.counts)
                camera.rejected.update(stats.rejected)
                for stage, seconds in stats.stage_seconds.items():
                    camera.stage_seconds[stage] += seconds
                camera.face_sizes.extend(stats.face_sizes)
                camera.times_to_name.extend(stats.times_to_name)
                camera.deciding_frames.extend(stats.deciding_frames)

    def published(self, event: Event) -> None:
        with self._lock:
            if camera := self._cameras.get(event["camera"] or ""):
                if event["type"] == "left":
                    camera.visits[event["outcome"]] += 1
                    camera.not_seen += event.get("face_seen") is False
                elif event["type"] == "spoof":
                    camera.spoofs += 1
                elif event["type"] == "identified":
                    camera.delays.extend([max(0, time.time() - event["time"])])


def _note_faults(camera: CameraHealth, faults: list[CameraFault]) -> None:
    for fault in faults:
        if fault not in camera.faults:
            log.warning("camera %s: %s", camera.id, EXPLANATIONS[fault])
    camera.faults = faults


def _note_substream(camera: CameraHealth, failure: str | None) -> None:
    if failure and camera.substream_up is not False:
        log.warning("camera %s: its substream is down, so more is decoded: %s", camera.id, failure)
    elif not failure and camera.substream_up is False:
        log.info("camera %s: its substream is up", camera.id)
    camera.substream_up = failure is None
