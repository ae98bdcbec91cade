"""Finds what a broker retains of a person under prefixes that are no longer in use."""

import json

from visaged_plugins.sinks.broker import BrokerConnection, Message
from visaged_plugins.sinks.homeassistant import FACES, NO_ONE

_DEEPEST_PREFIX = 5  # levels; each takes its own patterns, since # would fetch all that the broker holds


def erasures(connection: BrokerConnection, person_id: str, own_prefix: str) -> list[Message]:
    """The messages that erase the person. A prefix that is online is left to the sink that uses it."""
    last_seen = f"/person/{person_id}/last_seen"
    configs = tuple(f"/person_{person_id}_{entity}/config" for entity in ("last_seen", "last_camera"))
    tails = ["/status", "/camera/+/last_person", last_seen, *(f"/sensor/+{each}" for each in configs)]
    retained = connection.retained(
        ["/".join("+" * depth) + tail for depth in range(1, _DEEPEST_PREFIX + 1) for tail in tails]
    )

    traces: list[tuple[str, Message]] = []  # each with its prefix
    for topic, payload in retained.items():
        if topic.endswith(configs):
            prefix = json.loads(payload)["availability_topic"].removesuffix("/status")
            traces.insert(0, (prefix, Message(topic, b"")))  # before the state that the entity reads
        elif topic.endswith(last_seen):
            traces.append((topic.removesuffix(last_seen), Message(topic, b"")))
        elif topic.endswith("/last_person") and f'"id": "{person_id}"'.encode() in payload:
            traces.append((topic.rsplit("/", 3)[0], Message(topic, json.dumps(NO_ONE).encode())))

    # Its own prefix may have configs under an earlier discovery prefix.
    unused = {prefix for prefix, _ in traces if retained.get(f"{prefix}/status") != b"online"} | {own_prefix}
    faces = [
        Message(topic.removesuffix("last_person") + leaf, b"")
        for topic in retained
        if topic.endswith("/last_person") and topic.rsplit("/", 3)[0] in unused - {own_prefix}
        for leaf in FACES
    ]
    return [message for prefix, message in traces if prefix in unused] + faces
