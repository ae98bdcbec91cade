"""One asynchronous step after another."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def chained(first: Future[T], then: Callable[[T], Future[U]]) -> Future[U]:
    """The result of `then(first.result())`, or the failure of either."""
    outcome: Future[U] = Future()
    outcome.set_running_or_notify_cancel()

    def finish(second: Future[U]) -> None:
        if failure := second.exception():
            outcome.set_exception(failure)
        else:
            outcome.set_result(second.result())

    def go_on(_: object) -> None:
        try:
            then(first.result()).add_done_callback(finish)
        except Exception as failure:  # noqa: BLE001 - it is raised to whoever waits
            outcome.set_exception(failure)

    first.add_done_callback(go_on)
    return outcome
