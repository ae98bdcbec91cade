"""Work for the supervisor's loop. Any thread, or a signal handler, may add to it."""

from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue


class Tasks(SimpleQueue[Callable[[], object]]):
    def call(self, task: Callable[[], None]) -> Future[None]:
        """Like `put`, for a caller who waits for the task, and gets any error in the loop's place."""
        done = Future[None]()

        def run() -> None:
            try:
                task()
                done.set_result(None)
            except Exception as error:  # noqa: BLE001 - it is raised to whoever waits
                done.set_exception(error)

        self.put(run)
        return done

    def run_next(self, timeout: float) -> None:
        try:
            task = self.get(timeout=timeout)
        except Empty:
            return
        task()

    def drain(self) -> None:
        while not self.empty():
            self.get()()
