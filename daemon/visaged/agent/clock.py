"""The supervisor's clock, as seen from a machine whose own may be wrong, or may step."""

import time
from dataclasses import replace

from visaged.journal.clock import uptime
from visaged.media import Media
from visaged.processes.messages import ConnectionChange, Heartbeat, Reported

_OLDEST = 7200  # seconds by which an event may follow its capture: more than any `visit_gap`


class SupervisorClock:
    def __init__(self) -> None:
        self._offset: float | None = None  # from `uptime` to the supervisor's Unix time
        # By camera and id, the time of each open visit's latest event.
        self._latest: dict[tuple[str | None, str], float] = {}

    def observe(self, asked: float, reading: float) -> None:
        """Takes a reading that was asked for at that `uptime`, and has just come.

        It was made at some moment between the two, so the offset moves only if that contradicts it.
        """
        least, most = reading - uptime(), reading - asked
        self._offset = least if self._offset is None else min(max(self._offset, least), most)

    def now(self) -> float:
        return time.time() if self._offset is None else uptime() + self._offset

    @property
    def skew(self) -> float:
        """By how much this machine's clock is ahead."""
        return time.time() - self.now()

    def restamped(self, message: object) -> object:
        """A capture worker's message, with its times by the supervisor's clock."""
        skew = self.skew
        match message:
            case Reported(event):
                visit, moment, now = (event["camera"], event["visit"]), event["time"] - skew, self.now()
                if not now - _OLDEST < moment < now:  # this machine's clock has stepped since the capture
                    moment = now
                # A correction of the offset must not put a visit's events out of order.
                moment = max(round(moment, 3), self._latest.pop(visit, 0))
                if event["type"] != "left":
                    self._latest[visit] = moment
                return replace(message, event={**event, "time": moment})
            case ConnectionChange(failure=str(), substream=False):
                # Its process may have died with visits open.
                self._latest = {key: each for key, each in self._latest.items() if key[0] != message.camera}
            case Media(span=span):
                return message._replace(span=span._replace(start=span.start - skew, end=span.end - skew))
            case Heartbeat(cameras):
                shifted = {
                    name: replace(each, newest=each.newest and each.newest - skew)
                    for name, each in cameras.items()
                }
                return replace(message, cameras=shifted)
        return message
