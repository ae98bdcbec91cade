"""The capture workers, and which cameras each one serves."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from visaged.processes.child import BusyError
from visaged.processes.messages import Assignment, FittedIndex, FrameRequest, Stop, ViewRequest
from visaged.processes.supervised import Receiver, SupervisedProcess
from visaged.settings.camera import CameraSettings
from visaged.settings.root import Settings

_MODULE = "visaged.worker.worker"
_MOST_WORKERS_BY_DEFAULT = 4
_STOP_SECONDS = 1.2  # for the workers to close their visits


class WorkerPool:
    def __init__(self, enqueue: Receiver) -> None:
        self.processes: tuple[SupervisedProcess, ...] = ()
        self.gallery_index: FittedIndex | None = None
        self.worker_of: dict[str, SupervisedProcess] = {}  # by camera
        self._enqueue = enqueue
        self._assignments: dict[SupervisedProcess, Assignment] = {}

    def have(self, version: int | None) -> bool:
        """Whether the workers were sent the index of that version of the gallery."""
        return self.gallery_index is not None and self.gallery_index.version == version

    def cameras_of(self, worker: SupervisedProcess) -> list[str]:
        return [camera for camera, own in self.worker_of.items() if own is worker]

    def assign(self, settings: Settings, cameras: Sequence[CameraSettings], clips: bool) -> None:
        """A camera stays with its worker, and a new one goes to whichever has the fewest."""
        limit = settings.service.workers or min(len(os.sched_getaffinity(0)), _MOST_WORKERS_BY_DEFAULT)
        while len(self.processes) < min(limit, len(cameras)):
            name = f"worker-{len(self.processes) + 1}"
            self.processes += (SupervisedProcess(name, _MODULE, self._enqueue, self._first_messages),)
        staying = {each.id for each in cameras}
        self.worker_of = {camera: worker for camera, worker in self.worker_of.items() if camera in staying}
        for camera in cameras:
            if camera.id not in self.worker_of:
                self.worker_of[camera.id] = min(self.processes, key=lambda each: len(self.cameras_of(each)))
        for worker in self.processes:
            own = tuple(each for each in cameras if self.worker_of[each.id] is worker)
            self._assignments[worker] = Assignment(settings, own, clips)
            if self.gallery_index:
                worker.send(self._assignments[worker])

    def adopt(self, gallery_index: FittedIndex) -> None:
        """Workers start on their cameras once they have a gallery index."""
        first, self.gallery_index = self.gallery_index is None, gallery_index
        for worker in self.processes:
            for message in self._first_messages(worker) if first else [gallery_index]:
                worker.send(message)

    def ask(self, request: FrameRequest | ViewRequest) -> Future[Any]:
        worker = self.worker_of.get(request.camera)
        if worker is None or not worker.working:
            raise BusyError(f"camera {request.camera} is starting")
        return worker.ask(request)

    def stop(self, others: Sequence[SupervisedProcess]) -> None:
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
        return [self.gallery_index, self._assignments[worker]] if self.gallery_index else []
