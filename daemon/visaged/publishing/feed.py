"""Feeds a receiver from the journal on its own thread, so that an outage loses no event and delays no one."""

import logging
import math
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass

from visaged.errors import StorageError, VisagedError
from visaged.events import Event
from visaged.evidence.links import Links
from visaged.journal.sequencer import Sequencer
from visaged.publishing.company import TooEarly
from visaged.publishing.filters import Filters
from visaged.settings.sinks import SinkSettings
from visaged.sinks import Rejected, Sink, Unavailable

log = logging.getLogger(__name__)

REFRESH_SECONDS = 2.0
HELD_SECONDS = 0.5  # between looks at an event that its filters hold back
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.25, 8.0


@dataclass
class SinkStatistics:
    up: bool = True
    backlog: int = 0  # events not yet looked at
    delivered: int = 0
    failures: int = 0  # attempts that will be made again
    dropped: int = 0  # rejected by the receiver, or gone from the journal before their turn


class Feed:
    """Delivers in order and at least once: a crash may repeat the event that was under way."""

    def __init__(
        self,
        settings: SinkSettings,
        key: str,
        sink: Sink,
        filters: Filters,
        sequencer: Sequencer,
        links: Links,
    ) -> None:
        """`key` tells apart the receivers of one sink, and is empty if the sink is its own receiver."""
        self._filters, self._links = filters, links
        self._settings, self._sink, self._sequencer = settings, sink, sequencer
        # Positions only rise, so the sink's is its furthest receiver's. A new receiver starts from there,
        # and a new sink from now.
        shared, positions = f"sink:{settings.name}", sequencer.journal.positions()
        own = f"{shared}/{key}" if key else shared
        self._position_names = {own, shared}
        self._position = positions.get(own, positions.get(shared, sequencer.latest))
        self._statistics = SinkStatistics()
        self._next_refresh = 0.0
        self._pause = FIRST_RETRY_SECONDS
        self._wakeup, self._stopping = threading.Event(), threading.Event()
        self._abandoned = threading.Event()
        self._thread = threading.Thread(target=self._run, name=own, daemon=True)

    def start(self) -> None:
        self._save()
        self._thread.start()

    def statistics(self) -> SinkStatistics:
        self._statistics.backlog = self._sequencer.latest - self._position
        return self._statistics

    def wake(self) -> None:
        self._wakeup.set()

    def stop(self) -> None:
        """Asks the thread to deliver its backlog and end."""
        self._stopping.set()
        self._wakeup.set()

    def join(self, deadline: float) -> None:
        """Whatever is undelivered at the (monotonic) deadline waits in the journal."""
        self._thread.join(deadline - time.monotonic())
        self._abandoned.set()

    def _run(self) -> None:
        with closing(self._sink):
            while not self._abandoned.is_set():
                self._wakeup.clear()
                last_round = self._stopping.is_set()
                try:
                    self._catch_up()
                except TooEarly:
                    self._wakeup.wait(0 if last_round else HELD_SECONDS)
                except Exception as error:  # noqa: BLE001 - a plugin's bug must not end its deliveries
                    retry_after = error.retry_after if isinstance(error, Unavailable) else 0
                    self._failed(error, retry_after)
                    wait = None if retry_after == math.inf else max(retry_after, self._pause)
                    if self._stopping.wait(wait) and retry_after:
                        return  # a last round would come sooner than the receiver asked
                    self._pause = min(2 * self._pause, LAST_RETRY_SECONDS)
                else:
                    self._succeeded()
                    self._wakeup.wait(0 if last_round else REFRESH_SECONDS)
                if last_round:
                    return

    def _catch_up(self) -> None:
        if time.monotonic() >= self._next_refresh:
            self._filters.people.warn_of_unknown()
            self._sink.refresh()
            self._next_refresh = time.monotonic() + REFRESH_SECONDS
        while self._position < self._sequencer.latest and not self._abandoned.is_set():
            # One at a time, so that a slow sink is never handed a name that has been forgotten meanwhile.
            replay = self._sequencer.replay(self._position, limit=1)
            delivered = any(self._deliver(event) for event in replay.events)
            for gap in replay.gaps:
                log.warning("sink %s: %s", self._settings.name, gap)
                self._statistics.dropped += gap.last - gap.first + 1
            self._position = replay.through
            if delivered or self._position == self._sequencer.latest:
                self._save()

    def _deliver(self, event: Event) -> bool:
        if not self._filters.covers_camera(event):
            return False
        admitted = self._filters.admit(event)  # first, so that an event that is held is observed once
        if time.time() - self._filters.due(event) > self._settings.max_age:
            event["replayed"] = True
        event = self._links.added_to(event, self._settings.link_hours)
        try:
            self._sink.observe(event)
            if not admitted:
                return False
            self._sink.deliver(event)
        except Rejected as error:
            log.warning("sink %s: event %d is skipped: %s", self._settings.name, event["seq"], error)
            self._statistics.dropped += 1
            return False
        self._filters.start_cooldown(event)
        self._statistics.delivered += 1
        self._succeeded()
        return True

    def _save(self) -> None:
        # On a full disk the position is kept in memory alone, and a restart repeats some events.
        with suppress(StorageError):
            for name in self._position_names:
                self._sequencer.journal.advance(name, self._position)

    def _failed(self, error: Exception, retry_after: float) -> None:
        if retry_after == math.inf:
            log.error("sink %s: %s", self._settings.name, error)
        elif self._statistics.up and not self._abandoned.is_set():
            expected = isinstance(error, VisagedError | OSError)
            log.warning("sink %s: %s; retrying", self._settings.name, error, exc_info=not expected)
        self._statistics.up = False
        self._statistics.failures += 1
        self._next_refresh = 0

    def _succeeded(self) -> None:
        if not self._statistics.up:
            log.info("sink %s works again", self._settings.name)
        self._statistics.up = True
        self._pause = FIRST_RETRY_SECONDS
