"""Questions to another process, and their answers."""

import itertools
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from visaged.errors import VisagedError

log = logging.getLogger(__name__)


class BusyError(VisagedError):
    """The process that would answer is down or busy. It is worth asking again."""


@dataclass(frozen=True)
class Question:
    number: int
    subject: Any


@dataclass(frozen=True)
class Answer:
    number: int
    packed: bytes  # the value, or the exception


def answer_of(number: int, work: Callable[[], object], dumps: Callable[[Any], bytes]) -> Answer:
    try:
        return Answer(number, dumps(work()))
    except VisagedError as error:
        return Answer(number, dumps(error))
    except Exception:
        log.exception("a job failed")
        return Answer(number, dumps(RuntimeError("a job failed: the daemon's log says why")))


class Questions:
    """Those that wait for their answers. Any thread may call it."""

    def __init__(self, send: Callable[[Question], None], loads: Callable[[bytes], Any]) -> None:
        self._send, self._loads = send, loads
        self._numbers = itertools.count()
        self._unanswered: dict[int, Future[Any]] = {}
        self._refusal: str | None = None
        self._lock = threading.Lock()

    def ask(self, subject: object) -> Future[Any]:
        question, answer = Question(next(self._numbers), subject), Future[Any]()
        answer.set_running_or_notify_cancel()
        with self._lock:
            if self._refusal:
                raise BusyError(self._refusal)
            self._send(question)
            self._unanswered[question.number] = answer
        return answer

    def settle(self, answer: Answer) -> None:
        with self._lock:
            future = self._unanswered.pop(answer.number, None)
        if future is None:
            return
        try:
            value = self._loads(answer.packed)
        except Exception as error:  # noqa: BLE001 - it is raised to whoever asked
            value = error
        if isinstance(value, Exception):
            future.set_exception(value)
        else:
            future.set_result(value)

    def abandon(self, why: str) -> None:
        """Fails those that wait, and any that is asked later."""
        with self._lock:
            self._refusal, unanswered, self._unanswered = why, self._unanswered, {}
        for future in unanswered.values():
            future.set_exception(BusyError(why))
