"""Futures whose cancellation reaches the work behind them."""

from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")
U = TypeVar("U")


def cancellable(source: Future[T], stop: Callable[[], object]) -> Future[T]:
    """Ends as `source` does, unless it is cancelled first, which calls `stop`."""
    outcome: Future[T] = Future()
    _follow(source, outcome, stop)
    return outcome


def chained(first: Future[T], then: Callable[[T], Future[U]]) -> Future[U]:
    """The result of `then(first.result())`, or the failure of either."""
    outcome: Future[U] = Future()

    def go_on(_: object) -> None:
        try:
            second = then(first.result())
        except Exception as failure:  # noqa: BLE001 - it is raised to whoever waits
            second = Future()
            second.set_exception(failure)
        _follow(second, outcome, second.cancel)

    first.add_done_callback(go_on)
    return outcome


def _follow(source: Future[T], outcome: Future[T], stop: Callable[[], object]) -> None:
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
