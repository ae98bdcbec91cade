"""Spreads work on pictures over the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from queue import SimpleQueue
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from visaged.plugins import Progress

Job = TypeVar("Job")
Result = TypeVar("Result")

_AHEAD = 4  # jobs a thread, so that one slow job idles no one and results do not pile up
_STREAMED_AHEAD = 32  # since such jobs differ far more in length


def disable_thread_pools() -> None:
    """Call it before numpy or OpenCV is imported. Cores are shared by process, so their pools only spin."""
    for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(pool, "1")


def on_all_cores(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """Like `map`. Decoders and networks release the GIL, so threads do, and they share one loaded engine."""
    cores = len(os.sched_getaffinity(0))
    pool = ThreadPoolExecutor(cores, "gallery")
    pending: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            pending.append(pool.submit(copy_context().run, work, job))  # so that the work can be cancelled
            if len(pending) >= _AHEAD * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def read_ahead(items: Iterator[Result]) -> Iterator[Result]:
    """Another thread makes the next item, which must not be None, while the caller uses this one."""
    with ThreadPoolExecutor(1, "reader") as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            yield item


def streamed(
    work: Callable[[Job], Iterable[Result]], jobs: Iterable[Job]
) -> Iterator[tuple[Job, Iterator[Result]]]:
    """As `on_all_cores`, for generators: it gives the results of the oldest job as they come."""

    def fill(job: Job, queue: "SimpleQueue[Result | None]") -> None:
        try:
            for item in work(job):
                queue.put(item)
        finally:
            queue.put(None)

    def drain(queue: "SimpleQueue[Result | None]", done: Future[None]) -> Iterator[Result]:
        while (item := queue.get()) is not None:
            yield item
        done.result()

    cores = len(os.sched_getaffinity(0))
    pool = ThreadPoolExecutor(cores, "scan")
    pending: deque[tuple[Job, Iterator[Result]]] = deque()
    try:
        for job in jobs:
            queue: SimpleQueue[Result | None] = SimpleQueue()
            pending.append((job, drain(queue, pool.submit(fill, job, queue))))
            if len(pending) >= _STREAMED_AHEAD * cores:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def abandonable(progress: "Progress") -> Iterator["Progress"]:
    """Ends the jobs that report to it when the block ends, or Ctrl-C would wait for a long clip's end."""
    abandoned = threading.Event()

    def report(task: str, done: int, total: int) -> None:
        if abandoned.is_set():
            raise CancelledError
        progress(task, done, total)

    try:
        yield report
    finally:
        abandoned.set()
