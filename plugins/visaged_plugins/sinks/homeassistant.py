"""The MQTT topics, and the discovery messages that make Home Assistant entities of them."""

import json
import re
from dataclasses import dataclass
from typing import Any

from visaged.events import Person

EVENT_TYPES = ("appeared", "identified", "stranger", "spoof", "corrected", "left", "forgotten")
FACES = {"face": "Last face", "stranger_face": "Last stranger"}  # a camera's image entities, by topic
# Home Assistant would keep showing a last person whose topic was only cleared.
NO_ONE: dict[str, str | None] = {"id": None, "name": None, "time": None}


@dataclass(frozen=True)
class Topics:
    prefix: str
    discovery_prefix: str

    @property
    def status(self) -> str:
        return f"{self.prefix}/status"

    @property
    def birth(self) -> str:
        """Where Home Assistant says `online` once it listens, and `offline` when it stops."""
        return f"{self.discovery_prefix}/status"

    @property
    def node(self) -> str:
        return re.sub(r"[^A-Za-z0-9_-]", "_", self.prefix)

    @property
    def retained(self) -> list[str]:
        """Patterns that cover all that is ever retained about a camera or a person."""
        return [self.camera("+", "+"), self.last_seen("+"), self.config("+", "+")]

    def camera(self, camera: str, leaf: str) -> str:
        return f"{self.prefix}/camera/{camera}/{leaf}"

    def last_seen(self, person_id: str) -> str:
        return f"{self.prefix}/person/{person_id}/last_seen"

    def config(self, component: str, entity: str) -> str:
        return f"{self.discovery_prefix}/{component}/{self.node}/{entity}/config"


def camera_entities(topics: Topics, camera: str, with_face: bool) -> dict[str, bytes]:
    device = _Device(topics, f"camera_{camera}", camera, "Camera")
    availability, last_person = topics.camera(camera, "availability"), topics.camera(camera, "last_person")
    entities = [
        device.entity(
            "binary_sensor",
            "Connected",
            state_topic=availability,
            payload_on="online",
            payload_off="offline",
            device_class="connectivity",
        ),
        device.entity(
            "sensor",
            "Last person",
            state_topic=last_person,
            value_template="{{ value_json.name }}",
            json_attributes_topic=last_person,
            icon="mdi:face-recognition",
        ),
        device.entity("event", "Visit", state_topic=topics.camera(camera, "event"), event_types=EVENT_TYPES),
    ]
    for leaf, name in FACES.items() if with_face else ():
        face = topics.camera(camera, leaf)
        entities.append(device.entity("image", name, image_topic=face, content_type="image/jpeg"))
    return dict(entities)


def person_entities(topics: Topics, person: Person) -> dict[str, bytes]:
    device, state = _Device(topics, f"person_{person.id}", person.name, "Person"), topics.last_seen(person.id)
    when = device.entity(
        "sensor",
        "Last seen",
        state_topic=state,
        value_template="{{ value_json.time }}",
        device_class="timestamp",
    )
    where = device.entity(
        "sensor", "Last camera", state_topic=state, value_template="{{ value_json.camera }}", icon="mdi:cctv"
    )
    return dict([when, where])


@dataclass(frozen=True)
class _Device:
    topics: Topics
    id: str
    name: str
    model: str

    def entity(self, component: str, name: str, **config: Any) -> tuple[str, bytes]:
        node, entity = self.topics.node, f"{self.id}_{name.lower().replace(' ', '_')}"
        config |= {
            "name": name,
            "unique_id": f"{node}_{entity}",
            "availability_topic": self.topics.status,
            "device": {
                "identifiers": [f"{node}_{self.id}"],
                "name": self.name,
                "manufacturer": "visaged",
                "model": self.model,
            },
            "origin": {"name": "visaged"},
        }
        return self.topics.config(component, entity), json.dumps(config).encode()
