"""The job runner: a process in which checks, uploads, lessons and refits run without delaying the streams."""

import math
import os
import pickle
import time
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from typing import NoReturn, get_args

from visaged.errors import InputError
from visaged.jobs.context import JobContext
from visaged.processes.child import HEARTBEAT_SECONDS, Parent, run_child
from visaged.processes.messages import Advance, Cancel, JobRequest, Lane, Overdue
from visaged.processes.questions import BusyError, Question
from visaged.settings.root import Settings


@dataclass
class _Task:
    """A job that waits or runs."""

    question: int  # its number alone, so that only `pickled` holds an upload
    lane: Lane
    pickled: bytes
    seconds: float
    deadline: float = math.inf  # monotonic; it is set when the job starts
    cancelled: float = math.inf  # monotonic; it is set when the job is cancelled
    queued: Future[None] | None = None

    @property
    def overdue(self) -> float:
        """Seconds since it should have stopped; negative before that."""
        return time.monotonic() - min(self.deadline, self.cancelled)

    def fail(self) -> NoReturn:
        if self.cancelled < math.inf:
            raise BusyError("the job was cancelled")
        if self.lane == "uploads":
            raise InputError(f"it took over {self.seconds:g} s: send a shorter clip, or fewer files")
        raise BusyError(f"one of the {self.lane} was not finished within {self.seconds:g} s")


_running: ContextVar[_Task] = ContextVar("running")


class JobRunner:
    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._lanes = {lane: ThreadPoolExecutor(1, lane) for lane in get_args(Lane)}
        self._tasks: dict[int, _Task] = {}  # by the job's number
        self._context: JobContext | None = None

    def receive(self, message: object) -> None:
        match message:
            case Settings() if self._context:
                self._context.settings = message
            case Settings():
                self._context = JobContext(message, self._progress, _checkpoint)
            case Question(asked, JobRequest(number, lane, pickled, seconds)):
                task = self._tasks[number] = _Task(asked, lane, pickled, seconds)
                task.queued = self._lanes[lane].submit(self._run, task)
                task.queued.add_done_callback(lambda _: self._remove(number))
            case Cancel(number) if unwanted := self._tasks.get(number):
                unwanted.cancelled = time.monotonic()
                if unwanted.queued and unwanted.queued.cancel():
                    self._parent.answer(unwanted.question, unwanted.fail)

    def heartbeat(self) -> Overdue:
        return Overdue({task.lane: task.overdue for task in self._tasks.copy().values() if task.overdue > 0})

    def _run(self, task: _Task) -> None:
        def work() -> object:
            try:
                return pickle.loads(task.pickled)(self._context)
            except CancelledError:
                task.fail()

        task.deadline = time.monotonic() + task.seconds
        _running.set(task)
        self._parent.answer(task.question, work)

    def _remove(self, number: int) -> None:
        self._tasks.pop(number).pickled = b""  # a cancelled task stays in its lane's queue until its turn

    def _progress(self, what: str, done: int, total: int) -> None:
        _checkpoint()
        task = _running.get(None)
        if task and task.lane == "refits":  # a download or a change of engine can take hours
            task.deadline = time.monotonic() + task.seconds
            self._parent.send(Advance(what, done, total))


def _checkpoint() -> None:
    if (task := _running.get(None)) and task.overdue >= 0:
        raise CancelledError


def main(parent: Parent) -> None:
    os.nice(5)  # when cores are short, the cameras come first
    runner = JobRunner(parent)
    parent.listen(runner.receive)
    while True:
        parent.send(runner.heartbeat())
        time.sleep(HEARTBEAT_SECONDS)


if __name__ == "__main__":
    run_child(main, pickle)
