"""Receives each event once and in order, fetching from the journal whatever the live stream skipped."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Self

import msgpack
import zmq

from visaged.client.requests import (
    Client,
    Keys,
    NoAnswerError,
    connected,
    local_endpoints,
    local_settings,
    requests_beside,
)
from visaged.client.wire import Message, topic_of
from visaged.errors import SettingsError
from visaged.events import Event, Gap

if TYPE_CHECKING:
    from visaged.settings.root import Settings

log = logging.getLogger(__name__)

STATUS_SECONDS = 1.0  # how often to ask for the latest seq, which reveals a missed last event
_ANSWER_SECONDS = 2.0
_LIVE_GRACE_SECONDS = 0.25  # for an event that the status counts to arrive live, before it is fetched


def _log_gap(gap: Gap) -> None:
    log.warning("%s", gap)


def _settings_for(events: str | None, requests: str | None) -> "Settings | None":
    try:
        return None if events and requests else local_settings()
    except SettingsError:
        if events:  # the endpoint is enough, for a user who cannot read the service's settings
            return None
        raise


class Subscriber:
    """Iterate over it, from one thread. It waits for a daemon that is not running, and outlasts restarts.

    With no endpoints it finds this machine's daemon. `topics` are prefixes of `TYPE/CAMERA/`. It starts from
    now, or after the event numbered `since`. Events that were fetched, or waited here for over `max_age`
    seconds, carry `replayed: true`. `on_gap` is told of those that can never arrive.
    """

    def __init__(
        self,
        events: str | None = None,
        requests: str | None = None,
        *,
        topics: str | Iterable[str] = (),
        since: int | None = None,
        on_gap: Callable[[Gap], None] = _log_gap,
        max_age: float = 60,
        keys: Keys | None = None,
        settings: "Settings | None" = None,
    ) -> None:
        self._topics = ((topics,) if isinstance(topics, str) else tuple(topics)) or ("",)
        self._on_gap, self._max_age, self._keys = on_gap, max_age, keys
        self._settings = settings or _settings_for(events, requests)
        self._given_events, self._given_requests = events, requests
        self._position = since  # every event up to this seq has been queued
        self._starting = since is None
        self._known_latest = 0
        self._run: str | None = None
        self._ready: deque[Event | Gap] = deque()
        self._ahead: Event | None = None  # a live event that must wait for earlier ones
        self._created = self._last_idle = time.monotonic()
        self._next_status = self._grace_ends = 0.0
        self._live: zmq.Socket[bytes] | None = None
        self._client: Client | None = None
        self.endpoint = ""
        self._locate()
        if since is not None and self._client is None:
            self.close()
            raise SettingsError("past events are fetched from the daemon's request endpoint: name it as well")
        self._ask_status(self._created + _ANSWER_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Event]:
        while event := self.receive():
            yield event

    @property
    def answered(self) -> bool:
        """Whether a daemon has answered on the request endpoint yet."""
        return self._run is not None

    def close(self) -> None:
        for connection in (self._live, self._client):
            if connection:
                connection.close()

    def receive(self, timeout: float | None = None) -> Event | None:
        """The next event, or None once `timeout` seconds have passed."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            progressed = bool(self._ready) or self._advance(deadline)
            while self._ready:
                item = self._ready.popleft()
                if isinstance(item, Gap):
                    self._on_gap(item)
                elif topic_of(item).startswith(self._topics):
                    return item
            if not progressed and time.monotonic() >= deadline:
                return None

    def _advance(self, deadline: float) -> bool:
        """Takes one step, and returns whether it made progress."""
        if self._ahead:
            return self._take_live(self._ahead, deadline)
        behind = self._position is not None and self._position < self._known_latest
        wait_until = self._grace_ends if behind else self._next_status
        if event := self._listen(min(deadline, wait_until)):
            return self._take_live(event, deadline)
        if behind:
            return self._fetch(self._known_latest, deadline)
        if time.monotonic() >= self._next_status:
            self._ask_status(deadline)
        return False

    def _listen(self, until: float) -> Event | None:
        assert self._live is not None
        if not self._live.poll(0):
            self._last_idle = time.monotonic()
            if not self._live.poll(max(0, math.ceil(1000 * (until - self._last_idle)))):
                return None
        event: Event = msgpack.unpackb(self._live.recv_multipart()[1])
        return event

    def _take_live(self, event: Event, deadline: float) -> bool:
        seq = event["seq"]
        if self._position is None:
            self._ask_status(deadline)
        # "Now" is no later than the first event heard, even if the first status came after it.
        if self._position is None or (self._starting and seq <= self._position):
            self._position = seq - 1
        position, self._starting = self._position, False
        if self._client and seq > position + 1:
            self._ahead = event
            return self._fetch(seq - 1, deadline)
        self._ahead = None
        if self._client and seq <= position:  # fetched already, unless the status shows a new journal
            if time.monotonic() >= self._next_status:
                self._ask_status(deadline)
            return True
        if seq != position + 1:
            self._ready.append(
                Gap(position + 1, seq - 1, "missed") if seq > position else Gap(seq, position, "reset")
            )
        # Both must hold: a queue that is never empty may be fresh, and the clocks may differ.
        if time.monotonic() - self._last_idle > self._max_age and time.time() - event["time"] > self._max_age:
            event["replayed"] = True
        self._ready.append(event)
        self._position = seq
        return True

    def _fetch(self, until: int, deadline: float) -> bool:
        reply = self._ask("replay", deadline, since=self._position, until=until)
        if reply is None:
            return False
        if reply["latest"] < until:  # the journal that had those events is gone
            self._ahead = None
            self._ask_status(deadline)
            return False
        items: list[Event | Gap] = [*reply["events"], *(Gap(**gap) for gap in reply["gaps"])]
        self._ready += sorted(items, key=lambda item: item.first if isinstance(item, Gap) else item["seq"])
        self._position, self._starting = reply["through"], False
        return True

    def _ask_status(self, deadline: float) -> None:
        ago = time.monotonic() - self._created if self._position is None else None
        status = self._ask("status", deadline, ago=ago)
        self._next_status = time.monotonic() + STATUS_SECONDS
        if status is None:
            return
        if self._position is None:
            self._position = status["latest"]
            if status["uptime"] < time.monotonic() - self._created:  # it started since, perhaps several times
                self._position = min(status["started_after"], status["latest_then"])
        elif self._position > status["latest"] or (
            self._run != status["run"] and self._known_latest > status["started_after"]
        ):
            self._ready.append(Gap(status["started_after"] + 1, self._position, "reset"))
            self._position = status["started_after"]
        self._run, self._known_latest = status["run"], status["latest"]
        self._grace_ends = time.monotonic() + _LIVE_GRACE_SECONDS

    def _ask(self, op: str, deadline: float, **fields: object) -> Message | None:
        # Even a caller who only polls must leave time for an answer.
        timeout = min(max(deadline - time.monotonic(), _LIVE_GRACE_SECONDS), _ANSWER_SECONDS)
        with suppress(NoAnswerError):
            if self._client:
                return self._client.ask(op, timeout, **fields)
        self._locate()
        return None

    def _locate(self) -> None:
        """Connects to the endpoints, or reconnects if the daemon has restarted on others."""
        events = self._given_events or (self._settings and local_endpoints(self._settings).events)
        assert events
        requests = self._given_requests or requests_beside(events, self._settings)
        if events != self.endpoint:
            if self._live:
                self._live.close()
            self.endpoint, self._live = events, connected(zmq.SUB, events, self._keys)
            # Topics are filtered here, since only the whole sequence shows what is missing.
            self._live.subscribe(b"")
        if requests and (self._client is None or self._client.endpoint != requests):
            if self._client:
                self._client.close()
            self._client = Client(requests, self._keys)
