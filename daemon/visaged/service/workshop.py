"""What a job in the side process works with."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

from visaged.engine import Engine, load_engine
from visaged.gallery.store import Gallery
from visaged.plugins import Progress
from visaged.settings.root import Settings
from visaged.stills.checker import Checker


class Workshop:
    """Jobs on several threads share it."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.settings = settings
        self.progress = progress
        self.gallery = Gallery(settings.data_dir)
        self._checker: tuple[object, Checker] | None = None
        self._engine_lock, self._checker_lock = threading.Lock(), threading.Lock()

    @property
    def engine(self) -> Engine:
        with self._engine_lock:
            return self._engine

    @cached_property
    def _engine(self) -> Engine:
        return load_engine(self.settings, self.progress)

    @property
    def checker(self) -> Checker:
        """For the gallery as it is now."""
        with self._checker_lock:
            state = self.gallery.version(), self.settings.recognition
            if self._checker is None or self._checker[0] != state:
                self._checker = state, Checker(self.gallery, self.engine, self.settings)
            return self._checker[1]


Job = Callable[[Workshop], Any]
