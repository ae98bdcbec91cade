"""The capture workers, and which cameras each one serves."""

import os
from collections.abc import Callable, Sequence

from visaged.processes.messages import Assignment, FittedRoster
from visaged.processes.supervised import Post
from visaged.settings.camera import CameraSettings
from visaged.settings.root import Settings

_MOST_WORKERS_BY_DEFAULT = 4


class Crew:
    def __init__(self, enqueue: Callable[[Post, object], None]) -> None:
        self.posts: tuple[Post, ...] = ()
        self.roster: FittedRoster | None = None
        self._enqueue = enqueue
        self._post_of: dict[str, Post] = {}
        self._assignments: dict[Post, Assignment] = {}

    def post_of(self, camera: str) -> Post | None:
        return self._post_of.get(camera)

    def cameras_of(self, post: Post) -> list[str]:
        return [camera for camera, own in self._post_of.items() if own is post]

    def assign(self, settings: Settings, cameras: Sequence[CameraSettings]) -> None:
        """A camera stays with its worker, and a new one goes to whichever has the fewest."""
        limit = settings.service.workers or min(len(os.sched_getaffinity(0)), _MOST_WORKERS_BY_DEFAULT)
        while len(self.posts) < min(limit, len(cameras)):
            self._hire()
        staying = {each.id for each in cameras}
        self._post_of = {camera: post for camera, post in self._post_of.items() if camera in staying}
        for camera in cameras:
            if camera.id not in self._post_of:
                self._post_of[camera.id] = min(self.posts, key=lambda post: len(self.cameras_of(post)))
        self._assignments = {
            post: Assignment(settings, tuple(each for each in cameras if self._post_of[each.id] is post))
            for post in self.posts
        }
        if self.roster:
            for post, assignment in self._assignments.items():
                post.send(assignment)

    def adopt(self, roster: FittedRoster) -> None:
        """Workers start on their cameras once they have a roster."""
        first, self.roster = self.roster is None, roster
        for post in self.posts:
            for message in self._briefing(post) if first else [roster]:
                post.send(message)

    def _hire(self) -> None:
        name = f"worker-{len(self.posts) + 1}"
        post: Post = Post(name, "visaged.worker.worker", self._enqueue, lambda: self._briefing(post))
        self.posts += (post,)

    def _briefing(self, post: Post) -> list[object]:
        return [self.roster, self._assignments[post]] if self.roster else []
