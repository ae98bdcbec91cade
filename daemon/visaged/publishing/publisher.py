"""Sends each event to the journal, the PUB socket, listeners and sinks, and maintains the journal."""

import json
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self, cast

import msgpack
import zmq

from visaged.client.wire import ENDPOINTS_FILE, topic_of
from visaged.errors import StorageError
from visaged.events import Event, Person, forgotten_event
from visaged.evidence.links import Links
from visaged.journal.clock import ExpiryClock
from visaged.journal.reader import face_seen_by
from visaged.journal.repair import repair
from visaged.journal.sequencer import Sequencer
from visaged.journal.store import Journal, outcome_after
from visaged.plugins import plugin_class, plugin_options
from visaged.publishing.delivery import Delivery
from visaged.publishing.feed import SinkStatistics
from visaged.publishing.requests import SOCKET_OPTIONS, Check, RequestServer
from visaged.publishing.sockets import guarded_context, listening
from visaged.settings.folders import make_runtime_dir
from visaged.settings.root import Settings
from visaged.settings.section import Section
from visaged.settings.sinks import SinkSettings
from visaged.sinks import Sink, SinkContext
from visaged.storage import DamagedError, storage_errors

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 5.0
_FULL_CHECK_SECONDS = 86400  # between readings of the whole journal, in search of damage
_REPAIR_RETRY_SECONDS = 60
_SINK_STOP_SECONDS = 1.5


@dataclass(frozen=True)
class PublisherStatistics:
    seq: int
    journal_writable: bool
    journal_damaged: bool  # until it is repaired, and the file that was set aside is gone
    not_durable: int  # events published while the journal could not be written
    events: dict[str, int]  # by type
    requests: dict[str, int]  # by "ok", "invalid", "busy" or "failed"
    sinks: dict[str, SinkStatistics]


class _SinkPlan(NamedTuple):
    """A sink is rebuilt when any of this changes."""

    settings: SinkSettings
    options: Section
    cameras: tuple[str, ...]
    visit_gap: float


class Publisher:
    """A context manager. Any thread may call it."""

    def __init__(
        self,
        settings: Settings,
        check: Check,
        snapshot: Callable[[str], bytes | None],
        scene: Callable[[str], bytes | None],
        people: Callable[[], Sequence[Person]],
    ) -> None:
        self._settings, self._check, self._people = settings, check, people
        self._pictures = snapshot, scene
        self.links = Links(settings.data_dir, settings.http.address())
        self._lock = threading.RLock()  # so that events are published in the order of their numbers
        self._listeners: list[Callable[[Event], None]] = []
        self._sinks: dict[str, tuple[_SinkPlan, Delivery]] = {}
        self._emitted: Counter[str] = Counter()
        self._up: set[str | None] = set()  # cameras
        # The visits to close: of which camera, which of them, and up to which seq.
        self._interrupted: list[tuple[str | None, Collection[str] | None, int]] = []
        self._closing = threading.Event()
        self._names_checked = False  # against the gallery, at the start and after a repair
        self._next_full_check = self._next_repair = 0.0

    def __enter__(self) -> Self:
        data_dir = self._settings.data_dir
        self._clock = ExpiryClock(data_dir)
        with ExitStack() as stack:
            self.journal = stack.enter_context(_open_journal(data_dir))
            self._sequencer = Sequencer(self.journal)
            stack.callback(self._sequencer.close)
            self._open_sockets(stack)
            stack.callback(lambda: self._stop_sinks(list(self._sinks)))
            self.reload(self._settings)
            if not self._settings.cluster.url:  # joined workers may still be at theirs
                self.close_visits()
            upkeep = threading.Thread(target=self._run_upkeep, name="journal upkeep", daemon=True)
            upkeep.start()
            stack.callback(upkeep.join)
            stack.callback(self._closing.set)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def emit(self, event: Event) -> Event:
        """Numbers, journals and publishes an event, and returns it as it was published."""
        return self.emit_all([event])[0]

    def emit_all(self, events: Sequence[Event], positions: Mapping[str, int] | None = None) -> list[Event]:
        """As `Sequencer.record_all` takes them."""
        if not events:
            return []
        with self._lock:
            published = self._sequencer.record_all(list(map(_with_snapshot, events)), positions)
            for event in published:
                self._publish(event)
        for _, delivery in tuple(self._sinks.values()):
            delivery.wake()
        return published

    @property
    def is_durable(self) -> bool:
        """Whether all that was published is in the journal."""
        return self._sequencer.failure is None

    def unwritten(self) -> list[Event]:
        return self._sequencer.unwritten()

    def open_visits(self) -> list[Event]:
        """The latest event of each."""
        return self._sequencer.open_visits()

    def close_visits(self, camera: str | None = None, visits: Collection[str] | None = None) -> None:
        """Emits `left` for the open visits of one camera, or for those listed, or for all, after a crash."""
        with self._lock:
            self._interrupted.append((camera, visits, self._sequencer.latest))
            self._close_interrupted()

    def forget(self, person_id: str, survivor: str | None = None) -> None:
        """Redacts a person, or merges them, and publishes `forgotten`. A second call does nothing."""
        with self._lock:
            if self._sequencer.forget(person_id, survivor):
                self.emit(forgotten_event(person_id, survivor))

    def repair_journal(self) -> None:
        """Checks every page and repairs any damage, for a caller whose own connection has met some."""
        with suppress(DamagedError):
            self.journal.verify(every_page=True)
        self._sequencer.repair()
        self._names_checked = False

    def listen(self, listener: Callable[[Event], None]) -> Callable[[], None]:
        """Calls `listener`, which must neither block nor raise, with each event. Returns what removes it."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def reload(self, settings: Settings) -> None:
        """Restarts the sinks that changed. If one's settings are wrong, it raises and changes nothing."""
        plans = {sink.name: _plan(sink, settings) for sink in settings.sinks}
        kept = {name for name, (plan, _) in self._sinks.items() if plans.get(name) == plan}
        built = {name: self._build_sink(plan) for name, plan in plans.items() if name not in kept}
        self._stop_sinks(self._sinks.keys() - kept)
        for name, sink in built.items():
            plan = plans[name]
            self._sinks[name] = (
                plan,
                Delivery(plan.settings, sink, self._sequencer, self.links, plan.visit_gap, self._people),
            )
        self._requests.rate = settings.events.request_rate
        self._settings = settings

    def spare_sink(self, sink: SinkSettings, settings: Settings) -> Sink:
        """One that is fed nothing, to check or test. The caller closes it."""
        return self._build_sink(_plan(sink, settings))

    def statistics(self) -> PublisherStatistics:
        return PublisherStatistics(
            seq=self._sequencer.latest,
            journal_writable=self.is_durable,
            journal_damaged=bool(self.journal.damage or self.journal.set_aside()),
            not_durable=self._sequencer.not_durable,
            events=dict(self._emitted),
            requests=dict(self._requests.answered),
            sinks={name: delivery.statistics() for name, (_, delivery) in tuple(self._sinks.items())},
        )

    def _publish(self, event: Event) -> None:
        if event["type"] == "camera_up":
            self._up.add(event["camera"])
        elif event["type"] == "camera_down":
            self._up.discard(event["camera"])
        self._socket.send_multipart([topic_of(event).encode(), msgpack.packb(self._for_subscribers(event))])
        self._emitted[event["type"]] += 1
        for listener in tuple(self._listeners):
            listener(event)

    def _for_subscribers(self, event: Event) -> Event:
        with suppress(StorageError):  # an event without its links is better than none
            return self.links.added_to(event, self._settings.events.link_hours)
        return event

    def _close_interrupted(self) -> None:
        """If the journal cannot be read, the upkeep calls this again after the repair."""
        with self._lock, suppress(StorageError):
            while self._interrupted:
                camera, visits, through = self._interrupted[0]
                endings = [
                    _interrupted_ending(event)
                    for event in self._sequencer.open_visits()
                    if camera in (None, event["camera"]) and event["seq"] <= through
                    if visits is None or event["visit"] in visits
                ]
                self.emit_all(endings)
                del self._interrupted[0]

    def _open_sockets(self, stack: ExitStack) -> None:
        events, runtime_dir = self._settings.events, self._settings.runtime_dir
        make_runtime_dir(runtime_dir)
        context = stack.enter_context(guarded_context(events))
        self._socket = stack.enter_context(
            listening(context, zmq.PUB, events.events_endpoint(runtime_dir), events, maxmsgsize=1024)
        )
        router = stack.enter_context(
            listening(context, zmq.ROUTER, events.requests_endpoint(runtime_dir), events, **SOCKET_OPTIONS)
        )
        self.endpoints = {
            "events": self._socket.getsockopt_string(zmq.LAST_ENDPOINT),
            "requests": router.getsockopt_string(zmq.LAST_ENDPOINT),
        }
        self._requests = RequestServer(
            router, self._sequencer, self._check, self._for_subscribers, events.request_rate
        )
        stack.callback(self._requests.close)
        endpoints_file = runtime_dir / ENDPOINTS_FILE
        with storage_errors(endpoints_file):
            endpoints_file.touch(0o640)
            endpoints_file.write_text(json.dumps(self.endpoints))
        stack.callback(endpoints_file.unlink, missing_ok=True)

    def _build_sink(self, plan: _SinkPlan) -> Sink:
        name, max_age, is_up = plan.settings.name, plan.settings.max_age, self._up.__contains__
        context = SinkContext(name, plan.cameras, is_up, self._people, *self._pictures, self.journal, max_age)
        return cast(Sink, plugin_class("sinks", plan.settings.type)(plan.options, context))

    def _stop_sinks(self, names: Iterable[str]) -> None:
        deliveries = [self._sinks.pop(name)[1] for name in names]
        for delivery in deliveries:
            delivery.stop()
        deadline = time.monotonic() + _SINK_STOP_SECONDS
        for delivery in deliveries:
            delivery.join(deadline)

    def _run_upkeep(self) -> None:
        pause, last_error = 0.0, None
        while not self._closing.wait(pause):
            with self._lock:
                # Only a call on the socket frees the queues of subscribers that have left.
                self._socket.poll(0)
            try:
                pause, last_error = 0.05 if self._maintain_journal() else UPKEEP_SECONDS, None
            except StorageError as error:
                if str(error) != last_error and not self._closing.is_set():
                    log.warning("the journal's upkeep failed, and will be retried: %s", error)
                repairable = self.journal.damage and time.monotonic() >= self._next_repair
                pause, last_error = 0 if repairable else UPKEEP_SECONDS, str(error)
            self._sequencer.catch_up()
            self._close_interrupted()
        with suppress(StorageError):
            self._sequencer.repair()  # or the events that wait for it would be lost

    def _maintain_journal(self) -> int:
        """Repairs it, keeps its names current, and expires a batch. Returns how many events expired."""
        before = self._clock.now() - self._settings.events.keep_days * 86400
        now = time.monotonic()
        if self.journal.damage and now >= self._next_repair:
            self._next_repair = now + _REPAIR_RETRY_SECONDS
            self._sequencer.repair()
            self._names_checked = False
        if not self._names_checked:
            self.journal.update_stale(self._people())
            self._names_checked = True
        expired = self.journal.expire(before)
        if every_page := now >= self._next_full_check:
            self._next_full_check = now + _FULL_CHECK_SECONDS
        self.journal.verify(every_page, self._closing.is_set)
        return expired


def _with_snapshot(event: Event) -> Event:
    return {**event, "snapshot": f"/api/visits/{event['visit']}/snapshot"} if "visit" in event else event


def _interrupted_ending(latest: Event) -> Event:
    passing = ("seq", "previous", "resembles", "corrected_at", "past", "replayed")
    kept = {key: value for key, value in latest.items() if key not in passing}
    ending = {"outcome": outcome_after(latest), "face_seen": face_seen_by(latest), "reason": "interrupted"}
    return cast(Event, kept | {"type": "left"} | ending)


def _open_journal(data_dir: Path) -> Journal:
    """Repairs it first if the tables read at the start are damaged. The upkeep finds other damage."""
    with suppress(DamagedError), ExitStack() as stack:
        journal = stack.enter_context(Journal(data_dir))
        for read in (journal.positions, journal.published_as_forgotten, journal.open_visits):
            read()
        stack.pop_all()
        return journal
    repair(data_dir)
    return Journal(data_dir)


def _plan(sink: SinkSettings, settings: Settings) -> _SinkPlan:
    options = plugin_options("sinks", sink.type, sink.options, f"sinks.{sink.name}")
    known = [camera.id for camera in settings.cameras]
    for camera in sink.cameras:
        if camera not in known:
            log.warning("sink %s lists camera %r, but there is none of that id", sink.name, camera)
    cameras = tuple(camera for camera in known if camera in sink.cameras or not sink.cameras)
    return _SinkPlan(sink, options, cameras, settings.recognition.visit_gap)
