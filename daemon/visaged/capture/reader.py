"""A thread that keeps one stream connected, and hands its packets on without decoding them."""

import logging
import math
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from visaged.capture.stream import FROZEN, open_stream
from visaged.certificates import Trust
from visaged.errors import VisagedError
from visaged.plugins import LoginRefused
from visaged.records import Packet
from visaged.settings.camera import CameraSettings

log = logging.getLogger(__name__)

RECORDING_ENDED = "the recording ended"
FIRST_RETRY, LAST_RETRY = 0.5, 3.0  # seconds
LOGIN_RETRY = 60.0  # cameras lock an account that keeps failing
MAX_WAITING_BYTES = 16_000_000
_PACKET_OVERHEAD = 2000  # bytes, so that tiny packets are bounded too
_LONGEST_WAIT = 12.0  # seconds between packets
_LONGEST_OPENING = 90.0  # seconds to the first packet; more than the sum of the timeouts in opening
_MOST_STUCK = 4  # threads of one reader; Python cannot end them
_STEADY = 10.0  # seconds of streaming after which a failure counts as a first one


class Arrival(NamedTuple):
    reader: "Reader"
    packet: Packet
    at: float  # monotonic
    dropped: int  # packets just before it, for which there was no room


class Failure(NamedTuple):
    reader: "Reader"
    reason: str


@dataclass
class _Attempt:
    """One connection, which is read on a thread of its own so that it can be given up."""

    deadline: float  # monotonic; by then it must have given a packet, or it is stuck
    abandoned: threading.Event = field(default_factory=threading.Event)
    reason: str = FROZEN  # why it ended
    pause: float | None = None  # seconds before the next attempt, in place of the backoff


class Reader:
    def __init__(
        self,
        camera: CameraSettings,
        substream: bool,
        deliver: Callable[[Arrival | Failure], None],
        delay: float = 0,
        trust: Trust | None = None,
    ) -> None:
        self.camera, self.substream = camera, substream
        self._deliver, self._trust = deliver, trust
        self._delivered = self._taken = 0  # bytes; each has one writer, so they need no lock
        self._stopped = False
        self._attempt = _Attempt(math.inf)
        self._threads: list[threading.Thread] = []
        self._wakeup = threading.Event()
        threading.Thread(target=self._run, args=(delay,), name=f"reader {camera.id}", daemon=True).start()

    @property
    def stuck(self) -> bool:
        """Whether it has waited past any timeout, as it can with a driver that has none."""
        return time.monotonic() > self._attempt.deadline

    def took(self, packet: Packet) -> None:
        self._taken += packet.data.size + _PACKET_OVERHEAD

    def retry_now(self) -> None:
        self._wakeup.set()

    def stop(self) -> None:
        """Returns at once. The thread ends at its next packet or timeout."""
        self._stopped = True
        self._attempt.abandoned.set()
        self._wakeup.set()

    def _run(self, delay: float) -> None:
        backoff = FIRST_RETRY
        self._wakeup.wait(delay)
        while not self._stopped:
            self._wakeup.clear()
            began = time.monotonic()
            attempt = self._try()
            lasted = time.monotonic() - began
            backoff = FIRST_RETRY if lasted > _STEADY else min(2 * backoff, LAST_RETRY)
            if self._stopped:
                return
            self._deliver(Failure(self, attempt.reason))
            self._wakeup.wait(attempt.pause or max(FIRST_RETRY, backoff - lasted))

    def _try(self) -> _Attempt:
        """Returns when the connection ends or is stuck. A stuck one is closed if its call ever returns."""
        self._attempt = attempt = _Attempt(time.monotonic() + _LONGEST_OPENING)
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        if len(self._threads) < _MOST_STUCK:
            thread = threading.Thread(
                target=self._read, args=(attempt,), name=f"stream {self.camera.id}", daemon=True
            )
            self._threads.append(thread)
            thread.start()
            while thread.is_alive() and not (self.stuck or self._stopped):
                thread.join(1)
        attempt.abandoned.set()
        return attempt

    def _read(self, attempt: _Attempt) -> None:
        try:
            self._stream(attempt)
        except LoginRefused as error:
            attempt.reason, attempt.pause = str(error), LOGIN_RETRY
        except VisagedError as error:
            attempt.reason = str(error)
        except Exception as error:  # noqa: BLE001 - a plugin's own message might hold the password
            log.debug("camera %s:\n%s", self.camera.id, "".join(traceback.format_tb(error.__traceback__)))
            attempt.reason = f"its source plugin raised {type(error).__name__}"

    def _stream(self, attempt: _Attempt) -> None:
        dropped = 0
        with open_stream(self.camera, self.substream, self._trust) as stream:
            to_monotonic = time.monotonic() - time.time()
            for packet in stream.packets():
                now = time.monotonic()
                early = 0 if stream.live else max(0, packet.clock + to_monotonic - now)
                attempt.deadline = now + early + _LONGEST_WAIT
                if attempt.abandoned.wait(early):
                    return
                if self._delivered - self._taken > MAX_WAITING_BYTES:
                    dropped += 1
                    continue
                self._delivered += packet.data.size + _PACKET_OVERHEAD
                self._deliver(Arrival(self, packet, time.monotonic(), dropped))
                dropped = 0
        attempt.reason, attempt.pause = RECORDING_ENDED, None if self.camera.loop else threading.TIMEOUT_MAX
