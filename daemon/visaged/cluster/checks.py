"""What a joined worker may say. The types of its fields were checked as they were read."""

import math
import re
import time
from typing import cast

from visaged.events import Event
from visaged.media import Media
from visaged.processes.messages import ConnectionChange, FirstCertificate, OfferedLesson, Reported
from visaged.processes.wire import MessageError
from visaged.settings.camera import NAME_PATTERN

_ID = re.compile(NAME_PATTERN)  # ids become parts of paths and topics
_OF_A_VERDICT = {"person", "distance", "similarity"}
_OF_EVERY_VISIT = {"type", "time", "camera", "visit", "stream_time", "box"} | _OF_A_VERDICT
_REQUIRED = {
    **dict.fromkeys(("appeared", "identified", "stranger", "spoof"), _OF_EVERY_VISIT),
    "corrected": _OF_EVERY_VISIT | {"outcome", "previous"},
    "left": _OF_EVERY_VISIT | {"outcome"},
}
_ALLOWED = _OF_EVERY_VISIT | {"outcome", "previous", "live", "resembles", "face_seen", "frames"}
_YEAR = 366 * 86400
_LONGEST_TEXT = 100_000  # characters


def check(message: object) -> None:
    """The camera need not be the worker's now: the message may have been held while the settings changed."""
    match message:
        case Reported(event):
            _check_event(event)
            camera, visit = event["camera"] or "", event["visit"]
        case Media(visit, _, (camera, start, end)):
            _check_time(start)
            _check_time(end)
        case OfferedLesson(visit, camera):
            pass
        case ConnectionChange(failure=str(reason)) if not 0 < len(reason) < _LONGEST_TEXT:
            raise MessageError("its reason is empty, or too long")
        case ConnectionChange(camera) | FirstCertificate(camera):  # only the camera's worker is heeded
            _require(bool(_ID.fullmatch(camera)), "its camera is no id")
            return
        case _:
            raise MessageError("it is of no kind that a worker reports")
    _require(bool(_ID.fullmatch(camera) and _ID.fullmatch(visit)), "its camera or its visit is no id")


def _check_event(event: Event) -> None:
    required = _REQUIRED.get(event["type"])
    _require(required is not None and required <= event.keys() <= _ALLOWED, "its event is not one of a visit")
    _check_time(event["time"])
    figures = cast(list[float | None], [event["stream_time"], event["distance"], event["similarity"]])
    _require(math.isfinite(sum(filter(None, figures))), "a figure is not finite")
    _require(len(event["box"]) == 4, "its box is no box")
    _require(event["type"] != "identified" or bool(event["person"]), "it identifies no one")
    for person in filter(None, [event["person"], event.get("previous"), event.get("resembles")]):
        _require(
            bool(_ID.fullmatch(person["id"])) and len(str(person)) < _LONGEST_TEXT,
            "its person is malformed",
        )


def _check_time(moment: float) -> None:
    _require(abs(moment - time.time()) < _YEAR, "its time is not within a year of now")


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise MessageError(fault)
