"""This machine's cameras and the processes that analyse them. A free camera is watched only under a lease."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from visaged.cluster.lease import Lease
from visaged.cluster.protocol import HOLD_SECONDS, LEASE_SECONDS
from visaged.errors import ModelError
from visaged.journal.clock import uptime
from visaged.media import Media
from visaged.processes.child import Ended
from visaged.processes.messages import (
    REMOVED,
    Assignment,
    ConnectionChange,
    FrameRequest,
    Loaded,
    ModelSettings,
    PackedIndex,
    Reported,
    ViewRequest,
)
from visaged.processes.supervised import Receiver, SupervisedProcess
from visaged.settings.root import Settings
from visaged.supervisor.worker_pool import WorkerPool, most_workers

log = logging.getLogger(__name__)

CUT_OFF = "its worker was cut off, and gave it up"
_MARGIN = LEASE_SECONDS - HOLD_SECONDS  # after a lease has lapsed here, before another worker may begin


class AgentCameras:
    """One thread drives it. `enqueue` must bring each process's message to `receive`, on that thread."""

    def __init__(
        self, settings: Settings, lease: Lease, enqueue: Receiver, report: Callable[[object], None]
    ) -> None:
        self.cores = most_workers(settings) or 1
        self.model_settings = ModelSettings.of(settings)
        self.models: dict[str, str] | None = None  # once a process has loaded them
        self.visits: dict[str, str] = {}  # the camera of each that is open
        self.pool = WorkerPool(enqueue)
        self.pool.grow(1)
        self.pool.load(self.model_settings)
        self._settings, self._lease, self._report = settings, lease, report
        self._assignment: Assignment | None = None
        self._term: int | None = None  # of the lease under which it was given
        self._given_up: dict[str, float] = {}  # when each camera ceased to be this machine's, in Unix seconds
        self._cut_off: set[str] = set()
        self._states: dict[tuple[str, bool], ConnectionChange] = {}  # by camera, and whether of its substream

    @property
    def index(self) -> PackedIndex | None:
        return self.pool.index

    def watched(self) -> list[str]:
        self._enforce_lease()
        return list(self.pool.worker_of)

    def assign(self, assignment: Assignment, term: int) -> None:
        self._enforce_lease()
        self._term = term
        self._apply(replace(assignment, clips=assignment.clips and self._settings.cluster.clips), time.time())
        self._enforce_lease()

    def adopt(self, index: PackedIndex) -> None:
        self.pool.adopt(index)

    def ask(self, request: FrameRequest | ViewRequest) -> Future[Any]:
        return self.pool.ask(request)

    def repeat_states(self) -> None:
        for change in self._states.values():
            self._report(change)

    def tick(self) -> None:
        self._enforce_lease()
        for process in self.pool.processes:
            process.keep_running(self._settings.service.hang_timeout)
            if self.models is None and process.restarts > 1:
                raise ModelError("the capture worker cannot start: the log says why")

    def receive(self, process: SupervisedProcess, message: object, is_stopping: bool) -> None:
        if not is_stopping:
            process.note_message(message)
        self._enforce_lease()
        match message:
            case Loaded(models):
                if self.models not in (None, models) and process.child:
                    process.child.kill("loaded other models than the supervisor was told of")
                self.models = self.models or models
            case Ended(how):
                for camera in [] if is_stopping else self.pool.cameras_of(process):
                    self._connected(ConnectionChange(camera, f"its capture worker {how}"))
            case ConnectionChange():
                self._connected(message)
            case Reported(event):
                visit, camera = event["visit"], event["camera"] or ""
                if event["type"] == "appeared" and self._was_ours(camera, event["time"]):
                    self.visits[visit] = camera
                if visit in self.visits:  # or else it is another worker's to report
                    self._report(message)
                if event["type"] == "left":
                    self.visits.pop(visit, None)
            case Media(visit, span=span) if visit not in self.visits and not self._was_ours(
                span.camera, span.start
            ):
                pass
            case _:
                self._report(message)

    def _was_ours(self, camera: str, moment: float) -> bool:
        return moment < self._given_up.get(camera, math.inf) + _MARGIN

    def _enforce_lease(self) -> None:
        assignment = self._assignment
        if assignment is None or self._lease.term == self._term:
            return
        if free := [camera.id for camera in assignment.cameras if not camera.worker]:
            log.warning("the lease has lapsed, so these cameras are given up: %s", ", ".join(free))
            lapsed = time.time() - max(0, uptime() - self._lease.lapsed)  # a suspended process learns it late
            self._apply(
                replace(assignment, cameras=tuple(each for each in assignment.cameras if each.worker)), lapsed
            )
            self._cut_off.update(free)

    def _apply(self, assignment: Assignment, now: float) -> None:
        cameras = {camera.id for camera in assignment.cameras}
        self._given_up |= dict.fromkeys(self.pool.worker_of.keys() - cameras, now)
        self._given_up = {camera: when for camera, when in self._given_up.items() if camera not in cameras}
        self._states = {key: change for key, change in self._states.items() if key[0] in cameras}
        self._assignment = assignment
        self.pool.assign(assignment, self.cores)

    def _connected(self, change: ConnectionChange) -> None:
        """A camera that keeps failing would fill the outbox, so only what is new is reported."""
        if change.failure and not change.substream:
            self.visits = {visit: camera for visit, camera in self.visits.items() if camera != change.camera}
        if change.failure == REMOVED and change.camera in self._cut_off:
            self._cut_off.remove(change.camera)
            change = replace(change, failure=CUT_OFF)
        if self._states.get(key := (change.camera, change.substream)) != change:
            self._report(change)
        if change.camera in self.pool.worker_of:
            self._states[key] = change
