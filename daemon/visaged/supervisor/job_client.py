"""The supervisor's end of the side process: jobs, and refits whenever the gallery changes."""

import itertools
import logging
import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from visaged.jobs import jobs
from visaged.processes.child import BusyError
from visaged.processes.messages import FittedIndex, Job, Lane
from visaged.processes.supervised import SupervisedProcess
from visaged.settings.root import Settings
from visaged.supervisor.futures import cancellable

if TYPE_CHECKING:
    from visaged.jobs.context import JobContext

log = logging.getLogger(__name__)

T = TypeVar("T")
MAX_WAITING_JOBS = 16  # in each lane
# Seconds from a job's start. A refit's start again whenever it makes progress.
DEADLINES: dict[Lane, float] = {"checks": 60, "uploads": 600, "refits": 600}
# Seconds for which a job may ignore being stopped. The gap between them must stay under systemd's
# WatchdogSec, since a daemon with a fault does not feed the watchdog.
FAULT_AFTER, REPLACE_AFTER = 5.0, 30.0
_REFIT_RETRY = 5.0  # seconds


class JobClient:
    def __init__(
        self,
        settings: Settings,
        enqueue: Callable[[SupervisedProcess, object], None],
        wake: Callable[[], None],
    ) -> None:
        self.post = SupervisedProcess("side", "visaged.jobs.runner", self._receive, lambda: [self._settings])
        self.refit_failure: BaseException | None = None
        self._settings, self._enqueue, self._wake = settings, enqueue, wake
        self._numbers = itertools.count()
        self._overdue: dict[Lane, float] = {}
        self._room: dict[Lane, threading.Semaphore] = {}
        self._refit: Future[FittedIndex] | None = None
        self._asked_for: object = None
        self._not_before = 0.0

    def submit(self, job: Callable[["JobContext"], T], lane: Lane = "uploads") -> Future[T]:
        """Runs a job, which must pickle, as must its result. Any thread may call it. Raises `BusyError`.

        Cancelling the future stops the job at its next call of `workshop.progress`, as its deadline does.
        """
        message = jobs.JobRequest(
            number := next(self._numbers), Job(lane, pickle.dumps(job)), DEADLINES[lane]
        )
        room = self._room.setdefault(lane, threading.Semaphore(MAX_WAITING_JOBS))
        if not room.acquire(blocking=False):
            raise BusyError(f"{MAX_WAITING_JOBS} {lane} are waiting already")
        try:
            result = self.post.ask(message)
        except BusyError:
            room.release()
            raise
        result.add_done_callback(lambda _: room.release())
        result.add_done_callback(lambda _: self._wake())  # the job may have changed the gallery
        return cancellable(result, lambda: self.post.send(jobs.Cancel(number)))

    def faults(self) -> list[str]:
        stuck = [lane for lane, seconds in self._overdue.items() if seconds > FAULT_AFTER]
        return [f"one of the {lane} does not stop, so process side will be replaced" for lane in stuck]

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self.post.send(settings)

    def fresh_gallery_index(self, version: int) -> FittedIndex | None:
        """Keeps a refit going while the gallery is ahead of the roster, and returns each result once."""
        gallery_index = self._collect() if self._refit and self._refit.done() else None
        wanted = version, self._settings.recognition.false_name_rate
        if self._refit is None and wanted != self._asked_for and time.monotonic() >= self._not_before:
            with suppress(BusyError):
                self._refit, self._asked_for = self.submit(jobs.refit, "refits"), wanted
        return gallery_index

    def _receive(self, post: SupervisedProcess, message: object) -> None:
        if isinstance(message, jobs.Overdue):
            self._overdue = message.seconds
            for lane, seconds in message.seconds.items():
                if seconds > REPLACE_AFTER and (child := post.child):
                    child.kill(f"was stuck in one of the {lane}")
        self._enqueue(post, message)

    def _collect(self) -> FittedIndex | None:
        assert self._refit
        refit, self._refit = self._refit, None
        self.refit_failure = refit.exception()
        if self.refit_failure is None:
            with suppress(BusyError):
                self.submit(jobs.prepare_checks, "checks")
            return refit.result()
        self._asked_for = None
        self._not_before = time.monotonic() + (
            0 if isinstance(self.refit_failure, BusyError) else _REFIT_RETRY
        )
        return None
