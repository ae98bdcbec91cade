"""Publishes events to an MQTT broker, and keeps what it retains in step with the cameras and people."""

import json
import logging
from collections.abc import Collection
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from visaged.events import Event, LastSeen, Person, Query, people_in
from visaged.sinks import Sink, SinkContext, Unavailable
from visaged_plugins.sinks.broker import BrokerConnection, BrokerOptions, Message
from visaged_plugins.sinks.earlier_prefixes import erasures
from visaged_plugins.sinks.held_events import RECONNECT_SECONDS, RESTART_SECONDS, HeldEvents
from visaged_plugins.sinks.homeassistant import FACES, NO_ONE, Topics, camera_entities, person_entities
from visaged_plugins.sinks.tls import tls_context

log = logging.getLogger(__name__)

Prefix = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*$", max_length=100)]

_UNKNOWN = b"?"  # equals no real payload, so its topic is sent again


class MqttSink(Sink):
    class Options(BrokerOptions):
        prefix: Prefix = "visaged"
        discovery: bool = True
        discovery_prefix: Prefix = "homeassistant"
        people: bool = True  # a last-seen topic and a device for each
        picture: bool = False

    def __init__(self, options: Options, context: SinkContext) -> None:
        self._options, self._context = options, context
        self._topics = Topics(options.prefix, options.discovery_prefix)
        self._tls = tls_context(options.ca_file, options.cert_file, options.key_file) if options.tls else None
        options.read_password()
        self._connection: BrokerConnection | None = None
        self._retained: dict[str, bytes] = {}  # what the broker is known to hold
        self._people: dict[str, Person] = {}
        self._forgotten: set[str] = set()
        self._held = HeldEvents(context.max_age)
        self._tried_connecting = False
        self._last_erasure: dict[str | None, Event] = {}  # by camera, while its last event is `forgotten`
        self._last_stranger: dict[str, str] = {}  # by camera, the visit whose face that image shows
        self._synced = False
        self._unwritten = 0  # the seq of an event that last-seen will show once the disk has room for it

    def refresh(self) -> None:
        """Brings all retained topics in step, clearing those of people and cameras that are gone."""
        self._follow_home_assistant()
        if 0 < self._unwritten <= self._context.journal.last_written():
            self._unwritten, self._synced = 0, False
        people = {each.id: each for each in self._context.people() if each.id not in self._forgotten}
        if self._synced and people == self._people:
            return
        self._people, self._synced = people, False
        cameras = self._context.cameras
        wanted = self._discovery() | self._last_seen(people)
        for camera in cameras:
            wanted |= self._camera_state(camera)
        faces = set(self._faces() if self._options.picture else ())
        self._retain(wanted | dict.fromkeys(self._retained.keys() - wanted.keys() - faces, b""))
        self._synced = True

    def observe(self, event: Event) -> None:
        concerned = people_in(event)
        if event.get("durable") is False:
            self._unwritten = event["seq"]
        if event["type"] == "forgotten":
            self._forget(event, concerned[0])
        elif event["camera"] in self._context.cameras:
            if not self._people.keys() >= {*concerned} - self._forgotten:
                self.refresh()
            self._retain(self._camera_state(event["camera"]) | self._last_seen(concerned))
            if event.get("person") and self._last_stranger.get(event["camera"]) == event["visit"]:
                self._connect().publish([Message(self._topics.camera(event["camera"], "stranger_face"), b"")])
                del self._last_stranger[event["camera"]]

    def deliver(self, event: Event) -> None:
        self._follow_home_assistant()
        kind, camera = event["type"], event["camera"]
        topic = "/".join(filter(None, (self._options.prefix, "events", kind, camera)))
        # Automations take the Visit entity to mean that someone is there now.
        is_news = not event.get("replayed") and not event.get("past")
        fires = camera in self._context.cameras and "visit" in event and is_news
        waits = fires and self._held.holding
        if fires and not waits:
            self._fire(event)
        self._connect().publish([Message(topic, _json(event), retain=False)])
        if waits:
            self._held.add(event)

    def test(self) -> None:
        with closing(BrokerConnection(self._options, self._tls, will=None)) as connection:
            connection.publish([Message(f"{self._options.prefix}/test", b"test", retain=False)])

    def close(self) -> None:
        if self._connection and self._connection.alive:
            self._held.stop_holding()
            with suppress(Unavailable):
                self._held.release(self._fire)
        if self._connection:
            self._connection.close()

    def _connect(self) -> BrokerConnection:
        if self._connection and not self._connection.alive:
            self._connection.drop()
            self._connection = None
        if self._connection is None:
            after_outage, self._tried_connecting = self._tried_connecting, True
            status = self._topics.status
            self._connection = BrokerConnection(self._options, self._tls, Message(status, b"offline"))
            self._retained, self._synced = self._connection.retained(self._topics.retained), False
            self._connection.subscribe(self._topics.birth)
            self._connection.publish([Message(status, b"online")])
            if after_outage:
                self._held.hold_for(RECONNECT_SECONDS)
        return self._connection

    def _follow_home_assistant(self) -> None:
        """Holds Visit events while Home Assistant is offline, and resends everything when it returns."""
        for topic, payload, _ in self._connect().take_received():
            if (topic, payload) == (self._topics.birth, b"offline"):
                self._held.hold_for(RESTART_SECONDS)
            elif (topic, payload) == (self._topics.birth, b"online"):
                self._retained, self._synced = dict.fromkeys(self._retained, _UNKNOWN), False
                self._held.stop_holding()
                # It restores the attributes that it had when it stopped, which may hold a forgotten name.
                while self._last_erasure:
                    self._held.add(self._last_erasure.popitem()[1])
        self._held.release(self._fire)

    def _fire(self, event: Event) -> None:
        """Fires a camera's Visit entity."""
        kind, camera, person = event["type"], str(event["camera"]), event.get("person")
        messages = []
        # The face goes first, so that an automation which the event triggers finds it.
        if self._options.picture and "visit" in event and (face := self._context.snapshot(event["visit"])):
            messages.append(Message(self._topics.camera(camera, "face"), face))
            if kind == "stranger" or (kind == "corrected" and event.get("outcome") == "stranger"):
                messages.append(Message(self._topics.camera(camera, "stranger_face"), face))
                self._last_stranger[camera] = event["visit"]
        attributes = {"event_type": kind, "name": person and person.get("name"), **event}
        messages.append(Message(self._topics.camera(camera, "event"), _json(attributes), retain=False))
        self._connect().publish(messages)
        self._last_erasure.pop(camera, None)
        if kind == "forgotten":
            self._last_erasure[camera] = event

    def _forget(self, event: Event, person_id: str) -> None:
        self._forgotten.add(person_id)
        self._held.forget(person_id)
        self._synced = False  # a merge changes when its survivor was last seen
        self.refresh()
        # Each topic is cleared explicitly, since a broker may leave some out when it lists many thousands.
        theirs = [*person_entities(self._topics, Person(person_id, "")), self._topics.last_seen(person_id)]
        # A face may have been shown as a stranger's before they were enrolled, so all faces are cleared.
        connection = self._connect()
        connection.publish([Message(topic, b"") for topic in theirs + self._faces()])
        try:
            connection.publish(erasures(connection, person_id, self._options.prefix))
        except Unavailable as error:
            # Some brokers disconnect on a topic that the account may not use, so a retry could fail for good.
            log.warning(
                "sink %s: a forgotten name may remain under an earlier prefix: %s", self._context.name, error
            )
        # A Visit entity keeps the attributes of its last event, and only another event replaces them.
        for camera in self._context.cameras:
            self._held.add({**event, "camera": camera})
        self._held.release(self._fire)

    def _faces(self) -> list[str]:
        return [self._topics.camera(camera, leaf) for camera in self._context.cameras for leaf in FACES]

    def _retain(self, wanted: dict[str, bytes]) -> None:
        connection = self._connect()
        changes = {
            topic: payload for topic, payload in wanted.items() if self._retained.get(topic, b"") != payload
        }
        # Configs go first: an entity that still exists logs an error when its state is cleared.
        topics = sorted(changes, key=lambda topic: not topic.endswith("/config"))
        connection.publish([Message(topic, changes[topic]) for topic in topics])
        self._retained |= changes

    def _discovery(self) -> dict[str, bytes]:
        configs: dict[str, bytes] = {}
        if self._options.discovery:
            for camera in self._context.cameras:
                configs |= camera_entities(self._topics, camera, self._options.picture)
            for person in self._people.values() if self._options.people else ():
                configs |= person_entities(self._topics, person)
        return configs

    def _camera_state(self, camera: str) -> dict[str, bytes]:
        last = NO_ONE
        for visit in self._context.journal.visits(Query(camera=camera, outcome="known"), limit=1):
            if visit["person"] and (person := self._people.get(visit["person"]["id"])):
                last = {"id": person.id, "name": person.name, "time": _iso(visit["time"])}
        availability = b"online" if self._context.is_up(camera) else b"offline"
        return {
            self._topics.camera(camera, "availability"): availability,
            self._topics.camera(camera, "last_person"): _json(last),
        }

    def _last_seen(self, people: Collection[str]) -> dict[str, bytes]:
        enrolled = [each for each in people if each in self._people and self._options.people]
        latest = self._context.journal.last_seen(enrolled, self._context.cameras)
        return {self._topics.last_seen(each): _last_seen_payload(latest.get(each)) for each in enrolled}


def _last_seen_payload(seen: LastSeen | None) -> bytes:
    return _json({"camera": seen and seen.camera, "time": seen and _iso(seen.time)})


def _iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")


def _json(value: object) -> bytes:
    return json.dumps(value).encode()
