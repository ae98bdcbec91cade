"""Reads events and visits from the journal."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from operator import attrgetter
from typing import Any, TypeVar

import msgpack
import msgspec

from visaged.errors import InputError, NotFoundError
from visaged.events import Event, LastSeen, Person, PersonField, Query, VisitSummary
from visaged.journal.database import BATCH, JournalDatabase
from visaged.journal.outline import Outlines, outline_of
from visaged.journal.people import (
    field_from,
    named,
    with_names,
)
from visaged.journal.search import EVERYTHING, DaySeen, days_seen, event_page, visit_page, visits_by_start
from visaged.storage import (
    DamagedError,
)

T = TypeVar("T")

_RECENT_DAYS = 2


def face_seen_by(event: Event) -> bool:
    """Whether a visit is known to have shown a face, given its latest event. Any verdict needs one."""
    return event.get("face_seen", True)


class JournalReader(JournalDatabase):
    def last_written(self) -> int:
        """The highest `seq` that is on the disk, or was before it expired."""
        return self.positions().get("written", 0)

    def positions(self) -> dict[str, int]:
        """The highest `seq` that is "written", "expired", or handled by each "sink:NAME".

        Each "worker:NAME" has the number of that worker's last message to be journalled.
        """
        return dict(self._rows("SELECT name, seq FROM marks"))

    def published_as_forgotten(self) -> set[str]:
        """The ids of those whose `forgotten` event has been written."""
        return {person for (person,) in self._rows("SELECT person FROM announced")}

    def people(self) -> list[Person]:
        """Everyone whom the journal names."""
        return [Person(*row) for row in self._rows("SELECT id, name FROM people WHERE name IS NOT NULL")]

    def between(self, after: int, through: int, limit: int) -> list[Event]:
        return self._events(
            "SELECT body FROM events WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?", after, through, limit
        )

    def first_since(self, time: float) -> int | None:
        """The lowest `seq` among the events captured from that time on."""
        ((seq,),) = self._rows("SELECT min(seq) FROM events INDEXED BY events_by_time WHERE time >= ?", time)
        return None if seq is None else int(seq)

    def search(self, query: Query = EVERYTHING, limit: int = 100, after: int | None = None) -> list[Event]:
        """A page of events, newest first. For the next, pass the `seq` of its last one as `after`."""
        return list(self.fetch(self.matches(query, limit, after)))

    def matches(self, query: Query, limit: int = -1, after: int | None = None) -> list[int]:
        """The `seq` of each event that fits, newest first."""
        sql, values = event_page(query, limit, after)
        return [seq for _, seq in self._rows(sql, *values)]

    def matches_by_seq(self, query: Query, limit: int = -1) -> list[int]:
        """As `matches`, in rising order. They come as one value, which is far quicker than a row each."""
        sql, values = event_page(query, limit)
        ((seqs,),) = self._rows(f"SELECT json_group_array(seq) FROM ({sql})", *values)
        return sorted(msgspec.json.decode(seqs))

    def fetch(self, seqs: Sequence[int]) -> Iterator[Event]:
        """Holds no transaction as it yields, so a slow reader cannot keep `redact` from emptying the log."""
        for start in range(0, len(seqs), BATCH):
            yield from self._events(
                "SELECT body FROM json_each(?) CROSS JOIN events ON seq = value ORDER BY key",
                json.dumps(seqs[start : start + BATCH]),
            )

    def outlines(self, seqs: Sequence[int]) -> Iterator[Outlines]:
        """As `fetch`, a batch at a time, for `seqs` that rise."""
        for start in range(0, len(seqs), BATCH):
            rows = self._rows(
                "SELECT body FROM json_each(?) CROSS JOIN events ON seq = value",
                json.dumps(seqs[start : start + BATCH]),
            )
            yield with_names(sorted(self._decoded(rows, outline_of), key=attrgetter("seq")), self._rows)

    def visits(
        self, query: Query = EVERYTHING, limit: int = 50, after: int | None = None
    ) -> list[VisitSummary]:
        """A page of visits, last begun first. For the next, pass the `seq` of its last one as `after`."""
        condition, values = visit_page(query, limit, after)
        return self._visits(f"visits.{condition}", *values)

    def visit_matches(self, query: Query, limit: int = -1) -> list[int]:
        """The `seq` of each visit that fits, last begun first."""
        sql, values = visits_by_start(query, limit)
        return [seq for (seq,) in self._rows(sql, *values)]

    def fetch_visits(self, seqs: Sequence[int]) -> Iterator[VisitSummary]:
        for start in range(0, len(seqs), BATCH):
            batch = seqs[start : start + BATCH]
            found = self._visits("visits.seq IN (SELECT value FROM json_each(?))", json.dumps(batch))
            by_seq = {visit["seq"]: visit for visit in found}
            yield from (by_seq[seq] for seq in batch if seq in by_seq)

    def days_seen(self, query: Query, at_least: int = 0) -> list[DaySeen]:
        """Oldest first: all of them, or the newest if those are `at_least` so many."""
        people = self._people()

        def seen(lasting_to: float) -> list[DaySeen]:
            sql, values = days_seen(query, lasting_to)
            rows = self._rows(sql, *values)
            return [DaySeen(day, people[person], *rest) for day, person, *rest in rows if person in people]

        for latest in self.fetch_visits(self.visit_matches(query, 1) if at_least else []):
            cutoff = latest["started"] - _RECENT_DAYS * 86400
            partial = date.fromtimestamp(cutoff).isoformat()
            if len(recent := [each for each in seen(cutoff) if each.day > partial]) >= at_least:
                return recent
        return seen(-math.inf)

    def _people(self) -> dict[str, PersonField]:
        return {row[0]: field_from(row) for row in self._rows("SELECT * FROM people WHERE NOT forgotten")}

    def visit(self, visit_id: str) -> VisitSummary | None:
        return next(iter(self._visits("id = ?", visit_id)), None)

    def visit_starting(self, start: str) -> str:
        """The id of the one visit whose id starts so."""
        start = start.strip().lower().encode(errors="replace").decode()
        ids = self._rows("SELECT id FROM visits WHERE id BETWEEN ? AND ? LIMIT 2", start, f"{start}~")
        if not ids:
            raise NotFoundError(f"the journal has no visit {start!r}")
        if len(ids) > 1 and ids[0] != (start,):
            raise InputError(f"more than one visit's id starts with {start!r}: give more of it")
        return str(ids[0][0])

    def latest_of(self, visit_id: str) -> Event | None:
        found = self._events(
            "SELECT body FROM visits JOIN events ON events.seq = latest WHERE id = ?", visit_id
        )
        return found[0] if found else None

    def events_of(self, visit_id: str) -> list[Event]:
        """In order. No index has the visit, so the bodies between its first and its last are searched."""
        found = self._events(
            """SELECT body FROM visits CROSS JOIN events ON events.seq BETWEEN visits.seq AND latest
               WHERE id = ? AND instr(body, CAST(id AS BLOB)) ORDER BY events.seq""",
            visit_id,
        )
        return [event for event in found if event.get("visit") == visit_id]

    def visits_lasting(self, camera: str, began: tuple[float, float], time: float, seq: int) -> list[str]:
        """The ids of a camera's visits that began in a span, and lasted until a time or beyond a `seq`."""
        sql = """SELECT id FROM visits INDEXED BY visits_by_started
                 WHERE camera = ? AND started BETWEEN ? AND ? AND (open OR time >= ? OR latest > ?)"""
        return [visit_id for (visit_id,) in self._rows(sql, camera, *began, time, seq)]

    def open_visits(self) -> list[Event]:
        """The latest event of each open visit."""
        return self._events("SELECT body FROM visits JOIN events ON events.seq = latest WHERE open")

    def last_seen(
        self, people: Sequence[str] | None = None, cameras: Sequence[str] | None = None
    ) -> dict[str, LastSeen]:
        """By id, each person's latest visit that was not corrected to someone else. None means all."""
        ids = "SELECT id FROM people" if people is None else "SELECT value AS id FROM json_each(:people)"
        there = "true" if cameras is None else "camera IN (SELECT value FROM json_each(:cameras))"
        rows = self._rows(
            f"""SELECT person, camera, time FROM ({ids}) AS wanted
                CROSS JOIN visits ON seq = (
                    SELECT seq FROM visits INDEXED BY visits_by_person
                    WHERE person = wanted.id AND {there} ORDER BY seq DESC LIMIT 1)""",
            people=json.dumps(people),
            cameras=json.dumps(cameras),
        )
        return {person: LastSeen(camera, time) for person, camera, time in rows}

    def _visits(self, condition: str, *values: object) -> list[VisitSummary]:
        rows = self._rows(
            f"""SELECT body, visits.seq, visits.camera, started, open, outcome
                FROM visits JOIN events ON events.seq = latest
                WHERE {condition} ORDER BY visits.seq DESC""",
            *values,
        )
        events = self._unpacked(rows)
        spoofs = {
            event["visit"]: event
            for latest, (_, first, *_) in zip(events, rows, strict=True)
            if latest.get("live") is False
            for event in self._events(
                "SELECT body FROM events NOT INDEXED WHERE seq BETWEEN ? AND ? AND type = 'spoof'",
                first,
                latest["seq"],
            )
        }
        return [
            VisitSummary(
                visit=event["visit"],
                seq=seq,
                camera=camera,
                started=started,
                time=event["time"],
                open=bool(is_open),
                outcome=outcome,
                person=event.get("person"),
                distance=event.get("distance"),
                similarity=event.get("similarity"),
                live=event.get("live"),
                face_seen=face_seen_by(event),
                spoof=event["visit"] in spoofs,
                resembles=spoofs.get(event["visit"], event).get("resembles"),
                snapshot=event.get("snapshot"),
            )
            for event, (_, seq, camera, started, is_open, outcome) in zip(events, rows, strict=True)
        ]

    def _events(self, sql: str, *values: object) -> list[Event]:
        return self._unpacked(self._rows(sql, *values))

    def _unpacked(self, rows: list[Any]) -> list[Event]:
        return named(self._decoded(rows, msgpack.unpackb), self._rows)

    def _decoded(self, rows: list[Any], decode: Callable[[bytes], T]) -> list[T]:
        """Each row begins with an event's body."""
        with self._errors():
            try:
                return [decode(row[0]) for row in rows]
            except (ValueError, TypeError, msgspec.DecodeError):
                raise DamagedError(f"{self.path}: an event cannot be read") from None
