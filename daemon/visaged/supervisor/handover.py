"""How a command gets the running daemon to do what only it can.

The command leaves an empty file, VERB.ARGUMENT..., in the data directory, and the daemon deletes that file
when it has finished. So whoever may change the data may ask, and no one else.
"""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from visaged.errors import VisagedError
from visaged.storage import storage_errors
from visaged.supervisor.host import is_daemon_running

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


def hand_over(data_dir: Path, words: Sequence[str], patience: float) -> bool:
    """Waits for the daemon. False if there is none, or if it stopped first."""
    request, deadline = data_dir / ".".join(words), time.monotonic() + patience
    with storage_errors(request):
        request.touch(0o600)
    try:
        while request.exists():
            if not is_daemon_running(data_dir):
                return False
            if time.monotonic() > deadline:
                raise VisagedError(f"the daemon has not finished `{words[0]}` yet: try again, or stop it")
            time.sleep(_POLL_SECONDS)
        return True
    finally:
        request.unlink(missing_ok=True)


class HandoverServer:
    """While entered, it serves requests on a thread of its own, and calls `upkeep` between them."""

    def __init__(
        self, data_dir: Path, verbs: Mapping[str, Callable[..., object]], upkeep: Callable[[], None]
    ) -> None:
        self._data_dir, self._verbs, self._upkeep = data_dir, verbs, upkeep
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="handover", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join(1)  # what is cut short is finished by the command that asked for it

    def _serve(self) -> None:
        while not self._closing.wait(2 * _POLL_SECONDS):
            for request in list(self._data_dir.glob("*.*")):
                verb, *arguments = request.name.split(".")
                if verb in self._verbs:
                    self._answer(request, verb, arguments)
            self._upkeep()

    def _answer(self, request: Path, verb: str, arguments: list[str]) -> None:
        try:
            self._verbs[verb](*arguments)
        except Exception as error:
            log.error("`%s` failed: %s", verb, error, exc_info=not isinstance(error, VisagedError))
        if not self._closing.is_set():
            with suppress(OSError):
                request.unlink()
