"""What a job works with: the settings, the gallery, and what is built from them."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from visaged.engine import Engine, load_engine
from visaged.gallery.fitting import load_gallery_index
from visaged.gallery.store import Gallery
from visaged.plugins import Progress
from visaged.recognition.gallery_index import GalleryIndex, SteadyProjection
from visaged.settings.root import Settings
from visaged.stills.checker import Checker

T = TypeVar("T")


class _Derived(Generic[T]):
    """A value that is built once for each state of what it depends on, whichever thread asks first."""

    def __init__(self, build: Callable[[], T], checkpoint: Callable[[], None]) -> None:
        self._build, self._checkpoint = build, checkpoint
        self._latest: tuple[object, T] | None = None
        self._lock = threading.Lock()

    def at(self, state: object) -> T:
        # A job that waits for another's long build must still stop when told, or both would be killed.
        while not self._lock.acquire(timeout=0.2):
            self._checkpoint()
        try:
            if self._latest is None or self._latest[0] != state:
                self._latest = state, self._build()
            return self._latest[1]
        finally:
            self._lock.release()


class JobContext:
    """Jobs on several threads share it. The index and the checker are rebuilt when the gallery changes.

    What is learned does not count as a change until `take_learned`, so that no check waits for it.
    """

    def __init__(self, settings: Settings, progress: Progress, checkpoint: Callable[[], None]) -> None:
        """`progress` and `checkpoint` raise `CancelledError` in a job that is to stop."""
        self.settings = settings
        self.progress = progress
        self.gallery = Gallery(settings.data_dir)
        self._last_learned = 0
        self._engine = _Derived(lambda: load_engine(self.settings, progress), checkpoint)
        steady = SteadyProjection() if settings.cluster.url else None
        self._gallery_index = _Derived(
            lambda: load_gallery_index(self.gallery, self.engine, self.settings, progress, steady), checkpoint
        )
        self._checker = _Derived(self._new_checker, checkpoint)

    @property
    def engine(self) -> Engine:
        return self._engine.at(None)

    @property
    def gallery_index(self) -> GalleryIndex:
        return self._gallery_index.at((self._state, self._last_learned))

    def take_learned(self) -> None:
        self._last_learned = self.gallery.last_learned()

    @property
    def checker(self) -> Checker:
        return self._checker.at(self._state)

    @property
    def _state(self) -> object:
        return self.gallery.version(), self.settings.recognition.false_name_rate

    def _new_checker(self) -> Checker:
        checker = Checker(self.gallery, self.engine, self.settings, self.progress)
        checker.gallery_index = self.gallery_index
        return checker
