"""The capture workers, and which cameras each one serves."""

import os
from collections.abc import Callable, Sequence

from visaged.processes.messages import Assignment, FittedIndex
from visaged.processes.supervised import SupervisedProcess
from visaged.settings.camera import CameraSettings
from visaged.settings.root import Settings

_MOST_WORKERS_BY_DEFAULT = 4


class WorkerPool:
    def __init__(self, enqueue: Callable[[SupervisedProcess, object], None]) -> None:
        self.processes: tuple[SupervisedProcess, ...] = ()
        self.gallery_index: FittedIndex | None = None
        self._enqueue = enqueue
        self._worker_of: dict[str, SupervisedProcess] = {}
        self._assignments: dict[SupervisedProcess, Assignment] = {}

    def worker_of(self, camera: str) -> SupervisedProcess | None:
        return self._worker_of.get(camera)

    def have(self, version: int | None) -> bool:
        """Whether the workers were sent the index of that version of the gallery."""
        return self.gallery_index is not None and self.gallery_index.version == version

    def cameras_of(self, worker: SupervisedProcess) -> list[str]:
        return [camera for camera, own in self._worker_of.items() if own is worker]

    def assign(self, settings: Settings, cameras: Sequence[CameraSettings]) -> None:
        """A camera stays with its worker, and a new one goes to whichever has the fewest."""
        limit = settings.service.workers or min(len(os.sched_getaffinity(0)), _MOST_WORKERS_BY_DEFAULT)
        while len(self.processes) < min(limit, len(cameras)):
            self._spawn()
        staying = {each.id for each in cameras}
        self._worker_of = {camera: worker for camera, worker in self._worker_of.items() if camera in staying}
        for camera in cameras:
            if camera.id not in self._worker_of:
                self._worker_of[camera.id] = min(
                    self.processes, key=lambda worker: len(self.cameras_of(worker))
                )
        self._assignments = {
            worker: Assignment(
                settings, tuple(each for each in cameras if self._worker_of[each.id] is worker)
            )
            for worker in self.processes
        }
        if self.gallery_index:
            for worker, assignment in self._assignments.items():
                worker.send(assignment)

    def adopt(self, gallery_index: FittedIndex) -> None:
        """Workers start on their cameras once they have a gallery index."""
        first, self.gallery_index = self.gallery_index is None, gallery_index
        for worker in self.processes:
            for message in self._first_messages(worker) if first else [gallery_index]:
                worker.send(message)

    def _spawn(self) -> None:
        name = f"worker-{len(self.processes) + 1}"
        worker: SupervisedProcess = SupervisedProcess(
            name, "visaged.worker.worker", self._enqueue, lambda: self._first_messages(worker)
        )
        self.processes += (worker,)

    def _first_messages(self, worker: SupervisedProcess) -> list[object]:
        return [self.gallery_index, self._assignments[worker]] if self.gallery_index else []
