"""The supervisor's end of the job runner: jobs, and refits whenever the gallery changes."""

import itertools
import logging
import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from visaged.jobs import actions
from visaged.processes.messages import Cancel, FittedIndex, JobRequest, Lane, OfferedLesson, Overdue
from visaged.processes.questions import BusyError
from visaged.processes.supervised import Receiver, SupervisedProcess
from visaged.settings.root import Settings

if TYPE_CHECKING:
    from visaged.jobs.context import JobContext

log = logging.getLogger(__name__)

T = TypeVar("T")
U = TypeVar("U")
MAX_WAITING_JOBS = 16  # in each lane
# Seconds from a job's start. A refit's deadline restarts whenever it makes progress.
DEADLINES: dict[Lane, float] = {"checks": 60, "uploads": 600, "refits": 600, "lessons": 60, "probes": 90}
# Seconds for which a job may run on after it is told to stop. The gap between the two must stay under
# systemd's WatchdogSec, since a daemon with a fault does not feed the watchdog.
FAULT_AFTER, REPLACE_AFTER = 5.0, 30.0
_REFIT_RETRY = 5.0  # seconds
# Seconds for each enrolled person, from the end of a refit until learning may cause the next. A refit's
# cost grows with the gallery too, so learning takes the same small share of a core at any size.
LEARNING_PAUSE = 0.1
_MODULE = "visaged.jobs.runner"


class JobClient:
    def __init__(self, settings: Settings, enqueue: Receiver, wake: Callable[[], None]) -> None:
        self.process = SupervisedProcess("side", _MODULE, pickle, self._receive, lambda _: [self._settings])
        self.refit_failure: BaseException | None = None
        self._settings, self._enqueue, self._wake = settings, enqueue, wake
        self._numbers = itertools.count()
        self._overdue: dict[Lane, float] = {}
        self._room: dict[Lane, threading.Semaphore] = {}
        self._refit: Future[FittedIndex] | None = None
        self._asked_for: object = None
        self._learned_asked_for = 0
        self._not_before = self._refitted = 0.0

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

    def learn(self, offer: OfferedLesson) -> None:
        """Never waits. A lesson for which there is no room is dropped, since the person will come again."""
        with suppress(BusyError):
            self.submit(partial(actions.learn, offer), "lessons").add_done_callback(_log_failed_lesson)

    def faults(self) -> list[str]:
        stuck = [lane for lane, seconds in self._overdue.items() if seconds > FAULT_AFTER]
        return [f"one of the {lane} does not stop, so process side will be replaced" for lane in stuck]

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self.process.send(settings)

    def fresh_gallery_index(self, version: int, last_learned: int, people: int) -> FittedIndex | None:
        """Starts a refit if the index is out of date, and returns each new index once.

        A new version is fitted at once. What is learned waits, the longer the more people there are.
        """
        gallery_index = self._collect(self._refit) if self._refit and self._refit.done() else None
        wanted = version, self._settings.recognition.false_name_rate
        now = time.monotonic()
        has_rested = now >= self._refitted + LEARNING_PAUSE * people
        is_due = wanted != self._asked_for or (last_learned != self._learned_asked_for and has_rested)
        if self._refit is None and is_due and now >= self._not_before:
            with suppress(BusyError):
                self._refit, self._asked_for = self.submit(actions.refit, "refits"), wanted
                self._learned_asked_for = last_learned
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
        self._refitted = time.monotonic()
        if self.refit_failure is None:
            with suppress(BusyError):
                self.submit(actions.prepare_checks, "checks")
            return refit.result()
        pause = 0 if isinstance(self.refit_failure, BusyError) else _REFIT_RETRY
        self._asked_for, self._not_before = None, time.monotonic() + pause
        return None


def _log_failed_lesson(done: Future[int]) -> None:
    if (failure := done.exception()) and not isinstance(failure, BusyError):
        log.warning("nothing was learned from a visit: %s", failure)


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
