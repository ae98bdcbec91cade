"""Publishes events to an MQTT broker, and keeps what it retains in step with the cameras and people."""

import json
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from visaged.events import Event, Person
from visaged.journal.search import Query, Sighting
from visaged.sinks import Sink, SinkContext
from visaged_plugins.sinks.broker import BrokerOptions, Connection, Message
from visaged_plugins.sinks.homeassistant import Topics, camera_entities, person_entities
from visaged_plugins.sinks.tls import tls_context

Prefix = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+(/[A-Za-z0-9_-]+)*$", max_length=100)]

_UNKNOWN = b"?"  # a payload that is never wanted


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
        self._connection: Connection | None = None
        self._retained: dict[str, bytes] = {}  # what the broker is known to hold
        self._people: dict[str, Person] = {}
        self._forgotten: set[str] = set()
        self._in_step = False
        self._unwritten = 0  # the seq of an event that last-seen will show once the disk has room for it

    def refresh(self) -> None:
        """Brings all retained topics in step, clearing those of people and cameras that are gone."""
        if any(message.payload == b"online" for message in self._connect().take_heard()):
            # Home Assistant has started, so all is sent again.
            self._retained, self._in_step = dict.fromkeys(self._retained, _UNKNOWN), False
        if 0 < self._unwritten <= self._context.journal.mark("written"):
            self._unwritten, self._in_step = 0, False
        people = {each.id: each for each in self._context.people() if each.id not in self._forgotten}
        if self._in_step and people == self._people:
            return
        self._people, self._in_step = people, False
        cameras = self._context.cameras
        wanted = self._discovery() | self._last_seen(people)
        for camera in cameras:
            wanted |= self._camera_state(camera)
        faces = {self._topics.camera(camera, "face") for camera in cameras if self._options.picture}
        self._retain(wanted | dict.fromkeys(self._retained.keys() - wanted.keys() - faces, b""))
        self._in_step = True

    def observe(self, event: Event) -> None:
        concerned = [person["id"] for person in (event.get("person"), event.get("previous")) if person]
        if event.get("durable") is False:
            self._unwritten = event["seq"]
        if event["type"] == "forgotten":
            self._forget(concerned[0])
        elif event["camera"] in self._context.cameras:
            if not self._people.keys() >= {*concerned} - self._forgotten:
                self.refresh()
            self._retain(self._camera_state(event["camera"]) | self._last_seen(concerned))

    def deliver(self, event: Event) -> None:
        kind, camera = event["type"], event["camera"]
        messages = []
        if camera in self._context.cameras and "visit" in event and not event.get("replayed"):
            # The face goes first, so that an automation which the event triggers finds it.
            if self._options.picture and (face := self._context.snapshot(event["visit"])):
                messages.append(Message(self._topics.camera(camera, "face"), face))
            person = event.get("person")
            entity_event = {"event_type": kind, "name": person and person["name"], **event}
            messages.append(Message(self._topics.camera(camera, "event"), _json(entity_event), retain=False))
        topic = "/".join(filter(None, (self._options.prefix, "events", kind, camera)))
        self._connect().publish([*messages, Message(topic, _json(event), retain=False)])

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _connect(self) -> Connection:
        if self._connection and not self._connection.alive:
            self._connection.drop()
            self._connection = None
        if self._connection is None:
            status = self._topics.status
            self._connection = Connection(self._options, self._tls, Message(status, b"offline"))
            self._retained, self._in_step = self._connection.retained(self._topics.retained), False
            self._connection.subscribe(self._topics.birth)
            self._connection.publish([Message(status, b"online")])
        return self._connection

    def _forget(self, person_id: str) -> None:
        self._forgotten.add(person_id)
        self.refresh()
        # By name, since a broker may leave some out when it lists many thousands.
        theirs = [self._topics.last_seen(person_id), *person_entities(self._topics, Person(person_id, ""))]
        # A face may have been shown as a stranger's before they were enrolled, so all go.
        faces = [self._topics.camera(camera, "face") for camera in self._context.cameras]
        self._connect().publish([Message(topic, b"") for topic in theirs + faces])

    def _retain(self, wanted: dict[str, bytes]) -> None:
        connection = self._connect()
        changes = {
            topic: payload for topic, payload in wanted.items() if self._retained.get(topic, b"") != payload
        }
        connection.publish([Message(*change) for change in changes.items()])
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
        # Nulls stand for no one, since Home Assistant would keep showing a name whose topic was only cleared.
        last: dict[str, str | None] = {"id": None, "name": None, "time": None}
        for visit in self._context.journal.visits(Query(camera=camera, outcome="known"), limit=1):
            if visit["person"] and (person := self._people.get(visit["person"]["id"])):
                last = {"id": person.id, "name": person.name, "time": _iso(visit["time"])}
        return {
            self._topics.camera(camera, "availability"): b"online"
            if self._context.is_up(camera)
            else b"offline",
            self._topics.camera(camera, "last_person"): _json(last),
        }

    def _last_seen(self, people: Collection[str]) -> dict[str, bytes]:
        enrolled = [each for each in people if each in self._people and self._options.people]
        sightings = self._context.journal.last_seen(enrolled, self._context.cameras)
        return {self._topics.last_seen(each): _sighting(sightings.get(each)) for each in enrolled}


def _sighting(sighting: Sighting | None) -> bytes:
    return _json({"camera": sighting and sighting.camera, "time": sighting and _iso(sighting.time)})


def _iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")


def _json(value: object) -> bytes:
    return json.dumps(value).encode()
