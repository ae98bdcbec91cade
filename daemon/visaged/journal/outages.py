"""When cameras were not watched, worked out from their `camera_up` and `camera_down` events."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from visaged.events import Event, Query
from visaged.journal.store import Journal

MOST_CHANGES = 200  # of one camera's state that one search reads
# All cameras have reported this long after a start, so any event before that is of an earlier run.
_START_SECONDS = 60


class Outage(NamedTuple):
    """With no camera, the daemon was stopped: for an unknown part of that time, since a stop is no event."""

    camera: str | None
    since: float
    until: float | None  # None while it lasts
    reason: str | None


class Outages(NamedTuple):
    found: list[Outage]  # the last to end first
    complete: bool  # False if earlier ones were left out


def find_outages(journal: Journal, cameras: Sequence[str], period: Query) -> Outages:
    """Those that overlap the period. All `cameras` tell of the daemon, even if it names just one of them."""
    found: list[Outage] = []
    restarts: list[Event] = []
    complete = True
    for camera in {*cameras, period.camera} - {None}:
        changes, is_whole = _changes(journal, replace(period, camera=camera))
        # A running daemon never says `camera_up` twice in a row.
        restarts += [b for a, b in pairwise(changes) if a["type"] == b["type"] == "camera_up"]
        if period.camera in (None, camera):
            found += _down_times(changes)
            complete &= is_whole
    found += _stops(journal, restarts)
    overlapping = [
        each
        for each in found
        if (period.until is None or each.since < period.until)
        and (period.since is None or each.until is None or each.until > period.since)
    ]
    return Outages(sorted(overlapping, key=lambda each: -(each.until or float("inf"))), complete)


def _changes(journal: Journal, period: Query) -> tuple[list[Event], bool]:
    """One camera's, from its last `camera_up` before the period to just after it; and whether that is all."""
    ever = Query(camera=period.camera, types=("camera_up", "camera_down"))
    seqs = journal.matches(replace(ever, since=period.since, until=period.until), MOST_CHANGES)
    is_whole = len(seqs) < MOST_CHANGES
    if is_whole and period.since is not None:
        last_up = journal.search(replace(ever, types=("camera_up",), until=period.since), 1)
        earlier = replace(ever, since=last_up[0]["time"] if last_up else None, until=period.since)
        seqs += journal.matches(earlier, MOST_CHANGES)
    if period.until is not None:
        seqs += journal.matches(replace(ever, since=period.until))[-1:]
    return list(journal.fetch(sorted(seqs))), is_whole


def _down_times(changes: Sequence[Event]) -> Iterator[Outage]:
    outage = None
    for event in changes:
        if event["type"] == "camera_down":  # a restart says it again
            outage = outage or Outage(event["camera"], event["time"], None, event.get("reason"))
        elif outage:
            yield outage._replace(until=event["time"])
            outage = None
    if outage:
        yield outage


def _stops(journal: Journal, restarts: Sequence[Event]) -> list[Outage]:
    """One for each start of the daemon, from the last sign of life before it."""
    stops: list[Outage] = []
    reported: set[str | None] = set()  # the cameras that have come up since the latest
    for event in sorted(restarts, key=lambda each: each["seq"]):
        camera, until = event["camera"], event["time"]
        before = (Query(camera=camera, until=until), Query(until=until - _START_SECONDS))
        since = max((each["time"] for query in before for each in journal.search(query, 1)), default=until)
        if stops and camera not in reported and since < (stops[-1].until or 0):
            since = max(since, stops.pop().since)
        else:
            reported.clear()
        reported.add(camera)
        stops.append(Outage(None, since, until, None))
    return stops
