"""What a joined worker may say. The types of its fields were checked as they were read."""

import math
import re
import time
from collections.abc import Mapping
from typing import cast

from visaged.events import Event
from visaged.media import Media
from visaged.processes.assigned import AssignedCamera
from visaged.processes.messages import Heartbeat, OfferedLesson, Reported
from visaged.processes.wire import MessageError
from visaged.settings.camera import NAME_PATTERN

_ID = re.compile(NAME_PATTERN)  # ids become parts of paths and topics
_OF_EVERY_VISIT = {"type", "time", "camera", "visit", "stream_time", "box", "person", "distance", "similarity"}
_REQUIRED = {
    "appeared": _OF_EVERY_VISIT,
    "identified": _OF_EVERY_VISIT,
    "stranger": _OF_EVERY_VISIT,
    "spoof": _OF_EVERY_VISIT,
    "corrected": _OF_EVERY_VISIT | {"outcome", "previous"},
    "left": _OF_EVERY_VISIT | {"outcome"},
}
_ALLOWED = _OF_EVERY_VISIT | {"outcome", "previous", "live", "resembles", "face_seen", "frames"}
_YEAR = 366 * 86400
_LONGEST_EVENT = 20_000  # characters


def check(message: Reported | Media | OfferedLesson, worker: str, cameras: Mapping[str, AssignedCamera]) -> None:
    """The camera need not be the worker's now, since a message may have been held for long."""
    match message:
        case Reported(event):
            _check_event(event)
            camera, visit = event["camera"] or "", event["visit"]
        case Media(visit, _, (camera, start, end)):
            _check_time(start)
            _check_time(end)
        case _:
            camera, visit = message.camera, message.visit
    _require(bool(_ID.fullmatch(camera) and _ID.fullmatch(visit)), "its camera or its visit is no id")
    pinned_to = cameras[camera].worker if camera in cameras else None
    _require(pinned_to in (None, worker), "its camera is pinned to another worker")


def check_heartbeat(heartbeat: Heartbeat) -> None:
    for progress in heartbeat.cameras.values():
        stats = progress.stats
        _require(math.isfinite(sum(stats.face_sizes) + sum(stats.times_to_name)), "a figure is not finite")
        _require(len(stats.counts) + len(stats.rejected) + len(stats.stage_seconds) < 100, "it counts too much")


def _check_event(event: Event) -> None:
    required = _REQUIRED.get(event["type"])
    _require(required is not None and required <= event.keys() <= _ALLOWED, "its event is not one of a visit")
    _check_time(event["time"])
    figures = cast(list[float | None], [event["stream_time"], event["distance"], event["similarity"]])
    _require(math.isfinite(sum(filter(None, figures))) and len(event["box"]) == 4, "a figure is not finite")
    _require(event["type"] != "identified" or bool(event["person"]), "it identifies no one")
    for person in filter(None, [event["person"], event.get("previous"), event.get("resembles")]):
        _require(bool(_ID.fullmatch(person["id"])) and len(str(person)) < _LONGEST_EVENT, "its person is no one")


def _check_time(moment: float) -> None:
    _require(abs(moment - time.time()) < _YEAR, "its time is not within a year of now")


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise MessageError(complaint)
