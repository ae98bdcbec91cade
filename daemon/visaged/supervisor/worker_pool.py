"""One machine's capture workers, and which cameras each one serves."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from visaged.processes.messages import (
    WORKER_WIRE,
    Assignment,
    FrameRequest,
    ModelSettings,
    PackedIndex,
    Stop,
    ViewRequest,
)
from visaged.processes.questions import BusyError
from visaged.processes.supervised import Receiver, SupervisedProcess
from visaged.settings.root import Settings

_MODULE = "visaged.worker.worker"
_MOST_WORKERS_BY_DEFAULT = 4
_STOP_SECONDS = 1.2  # for the workers to close their visits


def most_workers(settings: Settings) -> int:
    chosen = settings.service.workers
    return min(len(os.sched_getaffinity(0)), _MOST_WORKERS_BY_DEFAULT) if chosen is None else chosen


class WorkerPool:
    def __init__(self, enqueue: Receiver) -> None:
        self.processes: tuple[SupervisedProcess, ...] = ()
        self.worker_of: dict[str, SupervisedProcess] = {}  # by camera
        self.index: PackedIndex | None = None
        self._enqueue = enqueue
        self._models: ModelSettings | None = None
        self._assignments: dict[SupervisedProcess, Assignment] = {}

    def cameras_of(self, worker: SupervisedProcess) -> list[str]:
        return [camera for camera, own in self.worker_of.items() if own is worker]

    def grow(self, size: int) -> None:
        while len(self.processes) < size:
            name = f"worker-{len(self.processes) + 1}"
            self.processes += (
                SupervisedProcess(name, _MODULE, WORKER_WIRE, self._enqueue, self._first_messages),
            )

    def load(self, models: ModelSettings) -> None:
        """Call it once, before `adopt`."""
        self._models = models
        for worker in self.processes:
            worker.send(models)

    def adopt(self, index: PackedIndex) -> None:
        """Workers start on their cameras once they have a gallery index."""
        is_first, self.index = self.index is None, index
        for worker in self.processes:
            worker.send(index)
            if is_first and worker in self._assignments:
                worker.send(self._assignments[worker])

    def assign(self, assignment: Assignment, limit: int) -> None:
        """A camera stays with its worker, and a new one goes to whichever has the fewest."""
        cameras = assignment.cameras
        self.grow(min(max(limit, 1), len(cameras)))
        staying = {each.id for each in cameras}
        self.worker_of = {camera: worker for camera, worker in self.worker_of.items() if camera in staying}
        for camera in cameras:
            if camera.id not in self.worker_of:
                self.worker_of[camera.id] = min(self.processes, key=lambda each: len(self.cameras_of(each)))
        for worker in self.processes:
            own = tuple(each for each in cameras if self.worker_of[each.id] is worker)
            self._assignments[worker] = replace(assignment, cameras=own)
            if self.index:
                worker.send(self._assignments[worker])

    def ask(self, request: FrameRequest | ViewRequest) -> Future[Any]:
        worker = self.worker_of.get(request.camera)
        if worker is None or not worker.working:
            raise BusyError(f"camera {request.camera} is starting")
        return worker.ask(request)

    def stop(self, others: Sequence[SupervisedProcess] = ()) -> None:
        """Workers get a moment to close their visits. The `others` are killed meanwhile."""
        deadline = time.monotonic() + _STOP_SECONDS
        children = {process: process.child for process in (*others, *self.processes) if process.child}
        for process, child in children.items():
            if process in self.processes and process.working:
                child.send(Stop())
            else:
                child.kill()
        for child in children.values():
            child.join(deadline)

    def _first_messages(self, worker: SupervisedProcess) -> list[object]:
        assignment = self._assignments.get(worker) if self.index else None
        return [each for each in (self._models, self.index, assignment) if each]
