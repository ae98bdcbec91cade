"""The supervisor's end of the job runner: jobs, and refits whenever the gallery changes."""

import itertools
import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from visaged.jobs import actions
from visaged.processes.child import BusyError
from visaged.processes.messages import Cancel, FittedIndex, JobRequest, Lane, Overdue
from visaged.processes.supervised import Receiver, SupervisedProcess
from visaged.settings.root import Settings

if TYPE_CHECKING:
    from visaged.jobs.context import JobContext

T = TypeVar("T")
U = TypeVar("U")
MAX_WAITING_JOBS = 16  # in each lane
# Seconds from a job's start. A refit's deadline restarts whenever it makes progress.
DEADLINES: dict[Lane, float] = {"checks": 60, "uploads": 600, "refits": 600}
# Seconds for which a job may run on after it is told to stop. The gap between the two must stay under
# systemd's WatchdogSec, since a daemon with a fault does not feed the watchdog.
FAULT_AFTER, REPLACE_AFTER = 5.0, 30.0
_REFIT_RETRY = 5.0  # seconds
_MODULE = "visaged.jobs.runner"


class JobClient:
    def __init__(self, settings: Settings, enqueue: Receiver, wake: Callable[[], None]) -> None:
        self.process = SupervisedProcess("side", _MODULE, self._receive, lambda _: [self._settings])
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

        Cancelling the future stops the job at its next call of `context.progress`, as its deadline does.
        """
        number, pickled = next(self._numbers), pickle.dumps(job)
        room = self._room.setdefault(lane, threading.Semaphore(MAX_WAITING_JOBS))
        if not room.acquire(blocking=False):
            raise BusyError(f"{MAX_WAITING_JOBS} {lane} are waiting already")
        try:
            result = self.process.ask(JobRequest(number, lane, pickled, DEADLINES[lane]))
        except BusyError:
            room.release()
            raise
        result.add_done_callback(lambda _: room.release())
        result.add_done_callback(lambda _: self._wake())  # the job may have changed the gallery
        return _follow(result, Future(), lambda: self.process.send(Cancel(number)))

    def faults(self) -> list[str]:
        stuck = [lane for lane, seconds in self._overdue.items() if seconds > FAULT_AFTER]
        return [f"one of the {lane} does not stop, so process side will be replaced" for lane in stuck]

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self.process.send(settings)

    def fresh_gallery_index(self, version: int) -> FittedIndex | None:
        """Starts a refit if the index is out of date, and returns each new index once."""
        gallery_index = self._collect(self._refit) if self._refit and self._refit.done() else None
        wanted = version, self._settings.recognition.false_name_rate
        if self._refit is None and wanted != self._asked_for and time.monotonic() >= self._not_before:
            with suppress(BusyError):
                self._refit, self._asked_for = self.submit(actions.refit, "refits"), wanted
        return gallery_index

    def _receive(self, process: SupervisedProcess, message: object) -> None:
        if isinstance(message, Overdue):
            self._overdue = message.seconds
            for lane, seconds in message.seconds.items():
                if seconds > REPLACE_AFTER and (child := process.child):
                    child.kill(f"was stuck in one of the {lane}")
        self._enqueue(process, message)

    def _collect(self, refit: Future[FittedIndex]) -> FittedIndex | None:
        self._refit, self.refit_failure = None, refit.exception()
        if self.refit_failure is None:
            with suppress(BusyError):
                self.submit(actions.prepare_checks, "checks")
            return refit.result()
        pause = 0 if isinstance(self.refit_failure, BusyError) else _REFIT_RETRY
        self._asked_for, self._not_before = None, time.monotonic() + pause
        return None


def chained(first: Future[T], then: Callable[[T], Future[U]]) -> Future[U]:
    """The result of `then(first.result())`, or the failure of either. Cancelling it cancels the second."""
    outcome: Future[U] = Future()

    def start_second(_: object) -> None:
        try:
            second = then(first.result())
        except Exception as failure:  # noqa: BLE001 - it is raised to whoever waits
            second = Future()
            second.set_exception(failure)
        _follow(second, outcome, second.cancel)

    first.add_done_callback(start_second)
    return outcome


def _follow(source: Future[T], outcome: Future[T], stop: Callable[[], object]) -> Future[T]:
    """Makes `outcome` end as `source` does, and returns it. Cancelling it first calls `stop`."""

    def finish(done: Future[T]) -> None:
        with suppress(InvalidStateError):  # the outcome was cancelled meanwhile
            if done.cancelled():
                outcome.cancel()
            elif failure := done.exception():
                outcome.set_exception(failure)
            else:
                outcome.set_result(done.result())

    source.add_done_callback(finish)
    outcome.add_done_callback(lambda done: done.cancelled() and stop())
    return outcome
