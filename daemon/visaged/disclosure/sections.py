"""What is held about one person, as tables. They show or name no other visitor."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from visaged.access.audit import entries_about
from visaged.errors import StorageError
from visaged.events import PERSON_KEYS, Event, Person, Query, VisitSummary
from visaged.evidence.store import EvidenceStore
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.media import SUFFIXES


class Attachment(NamedTuple):
    """A picture: a file in the ZIP, shown in its cell."""

    path: str
    content: bytes


class DisclosureSection(NamedTuple):
    title: str
    explanation: str
    rows: Sequence[Mapping[str, object]]  # values are plain, or a time, an `Attachment`, or a list of these


def held_about(
    person: Person, gallery: Gallery, journal: Journal, evidence: EvidenceStore
) -> list[DisclosureSection]:
    return [
        _record(person, gallery),
        _pictures(person, gallery),
        _visits(person, journal, evidence),
        _events(person, journal),
        _audit(person, gallery),
    ]


def local_time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds).astimezone()


def _record(person: Person, gallery: Gallery) -> DisclosureSection:
    row = {
        "name": person.name,
        "external_id": person.external_id,
        "groups": list(person.groups),
        "end_date": person.end_date and person.end_date.isoformat(),
        "enrolled": local_time(gallery.added(person)),
        "former_names": [name for owner, name in gallery.former_names() if owner == person.id],
        "former_external_ids": gallery.former_external_ids(person),
        "id": person.id,
    }
    return DisclosureSection(
        "Record", "Who you are to the system. After the end date, if any, it stops naming you.", [row]
    )


def _pictures(person: Person, gallery: Gallery) -> DisclosureSection:
    with gallery.read_transaction():
        stored = gallery.pictures(person)
        rows = [
            {
                "picture": Attachment(f"pictures/{each.id}.png", gallery.png(each.id)),
                "added": local_time(each.added),
                "how": "kept from one of your visits" if each.learned else "enrolled",
                "from": each.camera or each.source,
            }
            for each in stored
            if not each.impostor
        ]
    explanation = (
        "The system recognises you by these. It also holds a list of numbers that it works out from each, "
        "to compare faces by."
    )
    if others := len(stored) - len(rows):
        explanation += f" Left out, as they show other people who were mistaken for you: {others}."
    return DisclosureSection("Pictures", explanation, rows)


def _visits(person: Person, journal: Journal, evidence: EvidenceStore) -> DisclosureSection:
    """Only those that bear their name now: one whose name was withdrawn shows someone else."""

    def row(visit: VisitSummary) -> dict[str, object]:
        name = visit["visit"]
        faces = enumerate(evidence.portraits(name), 1)
        return {
            "arrived": local_time(visit["started"]),
            "last_seen": local_time(visit["time"]),
            "camera": visit["camera"],
            "faces": [Attachment(f"visits/{name}-{number}.jpg", jpeg) for number, jpeg in faces],
            "also_held": [kind for kind in SUFFIXES if evidence.has(name, kind)],
            "visit": name,
        }

    explanation = (
        "Each time that a camera saw you, with your face if that is still held. A scene (the camera's whole "
        "picture) or a clip may show other people, so it is listed but not included. You may ask to see it."
    )
    return DisclosureSection(
        "Visits", explanation, list(map(row, journal.visits(Query(person=person.id), limit=-1)[::-1]))
    )


def _events(person: Person, journal: Journal) -> DisclosureSection:
    def row(event: Event) -> dict[str, object]:
        who = {
            key: "you" if named["id"] == person.id else "someone else"
            for key in PERSON_KEYS
            if (named := event.get(key))
        }
        rest = {key: value for key, value in event.items() if key not in ("v", "time", "snapshot")}
        return {"time": local_time(event["time"]), "type": event["type"]} | rest | who

    explanation = (
        "The messages that the system recorded about you, and may have sent to other systems. "
        '"identified" means that it recognised you, "left" that you had gone, "corrected" that a name was '
        'changed, and "spoof" that someone showed a picture of you to a camera. The rest is technical detail.'
    )
    return DisclosureSection(
        "Events", explanation, list(map(row, journal.fetch(journal.matches_by_seq(Query(person=person.id)))))
    )


def _audit(person: Person, gallery: Gallery) -> DisclosureSection:
    explanation = (
        'Each time that someone looked at, changed or exported your data, or tried to. "Actor" is the '
        "account that they used."
    )
    try:
        entries = entries_about(gallery.path.parent, person, gallery.merged())
    except StorageError:
        return DisclosureSection(
            "Audit", f"{explanation} The log could not be read, so they cannot be listed.", []
        )
    keys = ("actor", "via", "action", "operation", "outcome", "count")
    rows = [{"time": local_time(each["time"])} | {key: each[key] for key in keys} for each in entries]
    return DisclosureSection("Audit", explanation, rows)
