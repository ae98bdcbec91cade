"""A thread that keeps one stream connected, and hands its packets on without decoding them."""

import logging
import threading
import time
import traceback
from collections.abc import Callable
from typing import NamedTuple

from visaged.capture.stream import LoginRefused, open_stream
from visaged.errors import VisagedError
from visaged.records import Packet
from visaged.settings.camera import CameraSettings

log = logging.getLogger(__name__)

RECORDING_ENDED = "the recording ended"
FIRST_RETRY, LAST_RETRY = 0.5, 3.0  # seconds
LOGIN_RETRY = 60.0  # cameras lock an account that keeps failing
MAX_WAITING_BYTES = 16_000_000
_PACKET_OVERHEAD = 2000  # bytes, so that tiny packets are bounded too
_LONGEST_WAIT = 12.0  # seconds
_STEADY = 10.0  # seconds of streaming after which a failure counts as a first one


class Arrival(NamedTuple):
    reader: "Reader"
    packet: Packet
    at: float  # monotonic
    dropped: int  # packets just before it, for which there was no room


class Failure(NamedTuple):
    reader: "Reader"
    reason: str


class Reader:
    def __init__(
        self,
        camera: CameraSettings,
        substream: bool,
        deliver: Callable[[Arrival | Failure], None],
        delay: float = 0,
    ) -> None:
        self.camera, self.substream = camera, substream
        self._deliver = deliver
        self._handed = self._taken = 0  # bytes; each has one writer, so they need no lock
        self._stopped = False
        self._heard = time.monotonic()
        self._nudged = threading.Event()
        threading.Thread(target=self._run, args=(delay,), name=f"reader {camera.id}", daemon=True).start()

    @property
    def stuck(self) -> bool:
        """Whether it has waited past any timeout, as it can on a driver that knows of none."""
        return time.monotonic() - self._heard > _LONGEST_WAIT

    def took(self, packet: Packet) -> None:
        self._taken += packet.data.size + _PACKET_OVERHEAD

    def retry_now(self) -> None:
        self._nudged.set()

    def stop(self) -> None:
        """Returns at once. The thread ends at its next packet or timeout."""
        self._stopped = True
        self._nudged.set()

    def _run(self, delay: float) -> None:
        backoff = FIRST_RETRY
        self._nudged.wait(delay)
        while not self._stopped:
            self._nudged.clear()
            began = time.monotonic()
            reason, pause = self._attempt()
            lasted = time.monotonic() - began
            backoff = FIRST_RETRY if lasted > _STEADY else min(2 * backoff, LAST_RETRY)
            if self._stopped:
                return
            self._deliver(Failure(self, reason))
            self._nudged.wait(pause or max(FIRST_RETRY, backoff - lasted))

    def _attempt(self) -> tuple[str, float | None]:
        """Streams for as long as it can. Returns why it ended, and any special pause that this calls for."""
        try:
            self._stream()
        except LoginRefused as error:
            return str(error), LOGIN_RETRY
        except VisagedError as error:
            return str(error), None
        except Exception as error:  # noqa: BLE001 - a plugin's own message might hold the password
            log.debug("camera %s:\n%s", self.camera.id, "".join(traceback.format_tb(error.__traceback__)))
            return f"its source plugin raised {type(error).__name__}", None
        return RECORDING_ENDED, None if self.camera.loop else threading.TIMEOUT_MAX

    def _stream(self) -> None:
        dropped = 0
        with open_stream(self.camera, self.substream) as stream:
            to_monotonic = time.monotonic() - time.time()
            for packet in stream.packets():
                self._heard = time.monotonic()
                if not stream.live and (early := packet.clock + to_monotonic - self._heard) > 0:
                    self._heard += early
                    time.sleep(early)
                if self._stopped:
                    return
                if self._handed - self._taken > MAX_WAITING_BYTES:
                    dropped += 1
                    continue
                self._handed += packet.data.size + _PACKET_OVERHEAD
                self._deliver(Arrival(self, packet, time.monotonic(), dropped))
                dropped = 0
