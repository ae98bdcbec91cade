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
        self.posts: tuple[SupervisedProcess, ...] = ()
        self.gallery_index: FittedIndex | None = None
        self._enqueue = enqueue
        self._post_of: dict[str, SupervisedProcess] = {}
        self._assignments: dict[SupervisedProcess, Assignment] = {}

    def post_of(self, camera: str) -> SupervisedProcess | None:
        return self._post_of.get(camera)

    def have(self, version: int | None) -> bool:
        """Whether the workers were sent the index of that version of the gallery."""
        return self.gallery_index is not None and self.gallery_index.version == version

    def cameras_of(self, post: SupervisedProcess) -> list[str]:
        return [camera for camera, own in self._post_of.items() if own is post]

    def assign(self, settings: Settings, cameras: Sequence[CameraSettings]) -> None:
        """A camera stays with its worker, and a new one goes to whichever has the fewest."""
        limit = settings.service.workers or min(len(os.sched_getaffinity(0)), _MOST_WORKERS_BY_DEFAULT)
        while len(self.posts) < min(limit, len(cameras)):
            self._spawn()
        staying = {each.id for each in cameras}
        self._post_of = {camera: post for camera, post in self._post_of.items() if camera in staying}
        for camera in cameras:
            if camera.id not in self._post_of:
                self._post_of[camera.id] = min(self.posts, key=lambda post: len(self.cameras_of(post)))
        self._assignments = {
            post: Assignment(settings, tuple(each for each in cameras if self._post_of[each.id] is post))
            for post in self.posts
        }
        if self.gallery_index:
            for post, assignment in self._assignments.items():
                post.send(assignment)

    def adopt(self, gallery_index: FittedIndex) -> None:
        """Workers start on their cameras once they have a roster."""
        first, self.gallery_index = self.gallery_index is None, gallery_index
        for post in self.posts:
            for message in self._briefing(post) if first else [gallery_index]:
                post.send(message)

    def _spawn(self) -> None:
        name = f"worker-{len(self.posts) + 1}"
        post: SupervisedProcess = SupervisedProcess(
            name, "visaged.worker.worker", self._enqueue, lambda: self._briefing(post)
        )
        self.posts += (post,)

    def _briefing(self, post: SupervisedProcess) -> list[object]:
        return [self.gallery_index, self._assignments[post]] if self.gallery_index else []
