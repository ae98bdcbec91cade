"""Both ends of the socket to a child process. Settings go over it, since arguments are visible in `ps`."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NoReturn

from visaged.errors import VisagedError
from visaged.processes.questions import Answer, BusyError, Questions, answer_of
from visaged.processes.quiet import silence_pillow
from visaged.processes.wire import Codec, MessageError

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 1.0


@dataclass(frozen=True)
class Ended:
    how: str


class Child:
    """Only `join` waits for the process, so a hung one blocks no caller. Any thread may call it."""

    def __init__(self, module: str, codec: Codec, receive: Callable[[object], None]) -> None:
        """Runs `python -m module`. `receive` gets its messages on another thread, and `Ended` last."""
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(theirs.fileno())],
                # glibc would give each camera's thread a heap of its own, which keeps its largest backlog.
                env={"MALLOC_ARENA_MAX": "1", **os.environ},
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard output may be carrying JSON
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for the supervisor, which stops its children in order
            )
        self.pid = self._process.pid
        self._connection = Connection(ours.detach())
        self._last_message = time.monotonic()
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._codec, self._questions = codec, Questions(self.send, codec.loads)
        self._ending: str | None = None
        self._sender = threading.Thread(target=self._send_all, name=f"to {module}", daemon=True)
        self._receiver = threading.Thread(target=self._receive_all, args=(receive,), name=module, daemon=True)
        self._sender.start()
        self._receiver.start()

    @property
    def silence(self) -> float:
        """Seconds since its last message."""
        return time.monotonic() - self._last_message

    def send(self, message: object) -> None:
        self._outbox.put(self._codec.dumps(message))

    def ask(self, subject: object) -> Future[Any]:
        if self._ending:
            raise BusyError("the process that would answer is being restarted")
        return self._questions.ask(subject)

    def kill(self, why: str = "was stopped") -> None:
        self._ending = self._ending or why
        self._process.kill()

    def join(self, deadline: float) -> None:
        """Waits until all its messages are received. At the (monotonic) deadline it is killed."""
        self._receiver.join(deadline - time.monotonic())
        self.kill()
        self._receiver.join(0.5)

    def _send_all(self) -> None:
        with suppress(OSError):
            while (packed := self._outbox.get()) is not None:
                self._connection.send_bytes(packed)

    def _receive_all(self, receive: Callable[[object], None]) -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    packed = self._connection.recv_bytes()
                    self._last_message = time.monotonic()
                    self._pass_on(packed, receive)
        finally:
            receive(Ended(self._reap()))

    def _pass_on(self, packed: bytes, receive: Callable[[object], None]) -> None:
        try:
            message = self._codec.loads(packed)
        except MessageError as error:
            log.error("a message from process %d is ignored: %s", self.pid, error)
            return
        if isinstance(message, Answer):
            self._questions.settle(message)
        else:
            receive(message)

    def _reap(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._process.kill()
        status = self._process.wait()
        how = f"was killed ({signal.strsignal(-status)})" if status < 0 else f"ended with status {status}"
        ending = self._ending = self._ending or how
        self._outbox.put(None)
        self._sender.join()
        self._connection.close()
        self._questions.abandon(f"the process that would answer {ending}")
        return ending


class Parent:
    """The supervisor, as its child sees it."""

    def __init__(self, codec: Codec) -> None:
        self._connection, self._codec = Connection(int(sys.argv[1])), codec
        self._lock = threading.Lock()

    def listen(self, receive: Callable[[object], None]) -> None:
        """Hands each message to `receive`, on another thread. The process ends with the supervisor."""

        def receive_all() -> None:
            try:
                while True:
                    receive(self._codec.loads(self._connection.recv_bytes()))
            except (EOFError, OSError):
                os._exit(0)
            except Exception:
                log.exception("a message from the supervisor could not be read")
                os._exit(1)

        threading.Thread(target=receive_all, name="supervisor", daemon=True).start()

    def send(self, message: object) -> None:
        with self._lock, suppress(OSError):
            self._connection.send_bytes(self._codec.dumps(message))

    def answer(self, number: int, work: Callable[[], object]) -> None:
        self.send(answer_of(number, work, self._codec.dumps))


def start_logging() -> None:
    """One form of log line, for the supervisor and its children."""
    # systemd stamps each line itself.
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(format=f"{stamp}%(levelname)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    # Libraries stay at WARNING: below it, some of them log whole URLs.
    for package in ("visaged", "visaged_plugins"):
        logging.getLogger(package).setLevel(os.environ.get("VISAGED_LOG_LEVEL", "INFO").upper())


def run_child(main: Callable[[Parent], None], codec: Codec) -> NoReturn:
    start_logging()
    silence_pillow()
    status = 1
    try:
        main(Parent(codec))
        status = 0
    except VisagedError as error:
        log.error("%s", error)
    except Exception:
        log.exception("a child process failed")
    finally:
        os._exit(status)  # threads may be deep in FFmpeg, where they cannot be joined
