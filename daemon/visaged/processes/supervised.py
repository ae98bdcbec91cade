"""Keeps a child process running: one that dies or hangs is replaced."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from visaged.processes.child import Child, Ended
from visaged.processes.questions import BusyError
from visaged.processes.wire import Codec

log = logging.getLogger(__name__)

START_TIMEOUT = 120.0  # seconds until the first message; a GPU provider may compile for long
_LONGEST_PAUSE = 30.0
_STEADY = 5.0  # seconds of work after which an exit no longer counts as a crash loop

Receiver = Callable[["SupervisedProcess", object], None]  # takes each message, on another thread
FirstMessages = Callable[["SupervisedProcess"], list[object]]  # gives what each new child is sent at once


class SupervisedProcess:
    """The supervisor's loop drives it. Other threads may read it, and `ask`."""

    def __init__(
        self, name: str, module: str, codec: Codec, enqueue: Receiver, first_messages: FirstMessages
    ) -> None:
        self.name = name
        self.restarts = 0
        self.child: Child | None = None
        self._module, self._codec = module, codec
        self._enqueue, self._first_messages = enqueue, first_messages
        self._working_since: float | None = None
        self._pause = self._due = 0.0

    @property
    def working(self) -> bool:
        return self._working_since is not None

    def keep_running(self, hang_timeout: float) -> None:
        if self.child is None and time.monotonic() >= self._due:
            child = Child(self._module, self._codec, lambda message: self._enqueue(self, message))
            for message in self._first_messages(self):
                child.send(message)
            self.child = child
        elif self.child and self.child.silence > (hang_timeout if self.working else START_TIMEOUT):
            self.child.kill("hung")

    def note_message(self, message: object) -> None:
        now = time.monotonic()
        if not isinstance(message, Ended):
            self._working_since = self._working_since or now
            return
        steady = self._working_since is not None and now - self._working_since > _STEADY
        self._pause = 0 if steady else min(2 * self._pause + 0.25, _LONGEST_PAUSE)
        self.child, self._working_since, self._due = None, None, now + self._pause
        self.restarts += 1
        log.error("process %s %s, and will be replaced", self.name, message.how)

    def send(self, message: object) -> None:
        if child := self.child:
            child.send(message)

    def ask(self, subject: object) -> Future[Any]:
        if child := self.child:
            return child.ask(subject)
        raise BusyError(f"process {self.name} is being restarted")
