"""Keeps a worker's delay from building up, by analysing all of its cameras less often."""

import math

PERIOD = 0.5  # seconds between adjustments
TOLERATED_LAG = 0.1  # seconds
SHED_LAG = 2.0  # a packet that has waited this long is dropped, and so are the rest up to a keyframe
SLOWEST = 5.0


class Pacer:
    def __init__(self, now: float) -> None:
        self.pace = 1.0  # by how much the time between analysed frames is stretched
        self._since = now
        self._least_lag = self._previous_lag = math.inf

    def observe(self, lag: float, now: float) -> None:
        """Takes how long a packet waited. Bursts drain unaided, so only a period's least lag counts."""
        if lag > SHED_LAG:
            self.pace = SLOWEST
        self._least_lag = min(self._least_lag, lag)
        if now - self._since < PERIOD:
            return
        if self._least_lag <= TOLERATED_LAG:
            self.pace = max(1.0, self.pace * 0.9)
        elif self._least_lag > 0.8 * self._previous_lag:  # it is not draining
            self.pace = min(SLOWEST, self.pace * 1.5)
        self._since, self._previous_lag, self._least_lag = now, self._least_lag, math.inf
