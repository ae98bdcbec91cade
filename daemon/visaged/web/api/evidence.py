"""The faces, scenes and clips of visits, and whether they are kept."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from visaged.evidence.links import PREFIX
from visaged.evidence.store import Portraits
from visaged.web.api.common import Daemon, Jpeg, StrictRequest

router = APIRouter(tags=["evidence"])
linked = APIRouter(tags=["evidence"])  # the guard admits these by their signature, in place of a token


class KeepingRequest(StrictRequest):
    keep: bool


class KeepingResponse(BaseModel):
    keep: bool = Field(description="Whether faces, scenes and clips are written to the disk.")
    decided: bool = Field(description="False until the settings or the console have said.")
    hours: float
    visits: int
    max_mb: float
    held_mb: float


def held_portraits(daemon: Daemon, visit: str) -> Portraits:
    if portraits := daemon.evidence.portraits(visit):
        return portraits
    raise HTTPException(404, "no face of that visit is held: none was clear enough, or they have expired")


@router.get("/visits/{visit}/snapshot", response_class=Jpeg)
def get_snapshot(daemon: Daemon, visit: str) -> Jpeg:
    """The best face so far, or the body if no face was seen."""
    return Jpeg(held_portraits(daemon, visit)[0])


@router.get("/visits/{visit}/scene", response_class=Jpeg)
def get_scene(daemon: Daemon, visit: str) -> Jpeg:
    """The whole picture at the visit's best moment so far, with the person outlined."""
    if scene := daemon.evidence.read(visit, "scene"):
        return Jpeg(scene)
    raise HTTPException(404, "no scene of that visit is held")


@router.get("/visits/{visit}/clip", response_class=Response, responses={200: {"content": {"video/mp4": {}}}})
def get_clip(daemon: Daemon, visit: str) -> Response:
    """In the camera's own codec. It takes `Range`."""
    if file := daemon.evidence.file(visit, "clip"):
        return FileResponse(file, filename=f"{visit}.mp4", content_disposition_type="inline")
    if daemon.keeping.is_on and (found := daemon.journal.visit(visit)) and found["open"]:
        raise HTTPException(404, "its clip is still being recorded: ask again soon", {"Retry-After": "5"})
    raise HTTPException(404, "no clip of that visit is held: clips need keeping to be on, and they expire")


@linked.get(PREFIX + "{visit}/{kind}", response_class=Response)
def open_link(
    daemon: Daemon, visit: str, kind: Literal["snapshot", "scene", "clip"], expires: int, signature: str
) -> Response:
    """One of an event's `links`. It needs no token, and gets 403 once it has expired or if it was altered."""
    response = {"snapshot": get_snapshot, "scene": get_scene, "clip": get_clip}[kind](daemon, visit)
    response.headers["Cross-Origin-Resource-Policy"] = "cross-origin"  # a mail or a dashboard may show it
    return response


@router.get("/keeping")
def get_keeping(daemon: Daemon) -> KeepingResponse:
    return KeepingResponse(
        **daemon.settings().snapshots.model_dump(exclude={"keep"}),
        keep=daemon.keeping.is_on,
        decided=daemon.keeping.is_decided,
        held_mb=daemon.evidence.size / 1e6,
    )


@router.put("/keeping")
def set_keeping(daemon: Daemon, body: KeepingRequest) -> KeepingResponse:
    """It holds until `snapshots.keep` is changed. Turning it on saves what is held."""
    daemon.set_keeping(body.keep)
    return get_keeping(daemon)
