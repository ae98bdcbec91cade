"""Turns a source's timestamps, which may be missing or jump, into stream time and time of capture."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

REORDERING = 1.0  # seconds by which B-frames may step back
JITTER = 2.0  # seconds by which a live stream's timestamps may run ahead of their arrival
LONGEST_PAUSE = 31 * 86400.0  # a recording that is triggered by motion has real gaps
LOOKAHEAD = 50  # packets after a recording's jump, which show whether its timestamps come back
MEMORY = 10.0  # seconds for which the quickest delivery is remembered

T = TypeVar("T")


class Timeline:
    def __init__(self, origin: float | None = None) -> None:
        """`origin` is the timestamp of time zero; by default, the first."""
        self._stamp = self._origin = origin
        self._time = 0.0
        self._started = False

    def advance(self, stamp: float | None, usual_step: float, waited: float | None = None) -> float:
        """The time of the next packet. `waited` is how long a live one came after the last."""
        step = None if stamp is None or self._stamp is None else stamp - self._stamp
        longest = LONGEST_PAUSE if waited is None else waited + JITTER
        returned = False  # whether the timestamps are where they would be had they never jumped
        if stamp is not None:
            self._origin = stamp - self._time if self._origin is None else self._origin
            returned = abs(stamp - self._origin - self._time) <= JITTER
        if not step or not -REORDERING <= step <= longest or (step > JITTER and returned):
            # Packets come in bursts, so a short wait is a poor measure of the step.
            step = (usual_step if waited is None else max(waited, 0.001)) if self._started else 0
        self._started = True
        self._time += step
        if stamp is not None:
            self._stamp = stamp
        elif self._stamp is not None:
            self._stamp += step
        return self._time


def without_strays(stamped: Iterator[tuple[T, float | None]]) -> Iterator[tuple[T, float | None]]:
    """Drops a recording's timestamps that leap ahead and come back. After a real pause they stay ahead."""
    ahead: deque[tuple[T, float | None]] = deque()
    previous = None
    while entry := (ahead.popleft() if ahead else next(stamped, None)):
        item, stamp = entry
        if stamp is not None and previous is not None and stamp - previous > JITTER:
            ahead.extend(islice(stamped, LOOKAHEAD - len(ahead)))
            midway = (previous + stamp) / 2
            if any(later is not None and previous - REORDERING <= later < midway for _, later in ahead):
                stamp = None
        previous = previous if stamp is None else stamp
        yield item, stamp


class Delay:
    """How much later than the quickest recent packet each one arrives.

    Arrival less this delay is the best guess at the time of capture: it ignores bursts and stalls, and it
    follows a camera whose clock drifts.
    """

    def __init__(self) -> None:
        self._quickest: deque[tuple[float, float]] = deque()  # (arrival, offset), with offsets rising

    def of(self, time: float, arrival: float) -> float:
        offset = arrival - time
        while self._quickest and self._quickest[-1][1] >= offset:
            self._quickest.pop()
        self._quickest.append((arrival, offset))
        while self._quickest[0][0] < arrival - MEMORY:
            self._quickest.popleft()
        return offset - self._quickest[0][1]
