"""The time by which things expire. Deleting is final, so a clock jump ahead counts only once it lasts."""

import time
from contextlib import suppress
from pathlib import Path

SETTLE_SECONDS = 3600  # for which the system's clock must stay ahead
_TOLERANCE_SECONDS = 60  # a smaller jump is accepted at once


def uptime() -> float:
    """Seconds since boot. Unlike `time.monotonic`, it counts the time that the machine is suspended."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class ExpiryClock:
    """Never ahead of the system's clock. One thread at a time may use it."""

    def __init__(self, data_dir: Path) -> None:
        """Starts from the journal's last change, since a long stop looks just like a jump."""
        known = time.time()
        with suppress(OSError):
            known = (data_dir / "journal.db").stat().st_mtime
        self._offset = known - uptime()  # from uptime to the accepted Unix time
        self._ahead_since: float | None = None

    def now(self) -> float:
        elapsed = uptime()
        offset = time.time() - elapsed
        if self._ahead_since is None:
            self._ahead_since = elapsed
        if offset < self._offset + _TOLERANCE_SECONDS or elapsed - self._ahead_since >= SETTLE_SECONDS:
            self._offset, self._ahead_since = offset, None
        return elapsed + self._offset
