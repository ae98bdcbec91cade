"""Cameras: their health, their frames, and their zones and masks."""

import asyncio
from concurrent.futures import Future
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from visaged.errors import InputError
from visaged.events import Outcome
from visaged.faults import EXPLANATIONS, CameraFault
from visaged.jobs.actions import data_url
from visaged.processes.questions import BusyError
from visaged.settings.camera import Regions
from visaged.supervisor.health import CameraHealth
from visaged.supervisor.regions import StaleRegionsError
from visaged.web.api.common import Daemon, Jpeg, Moment

router = APIRouter(prefix="/cameras", tags=["cameras"])

T = TypeVar("T")
Width = Annotated[int | None, Query(ge=64, le=8192, description="The largest width, in pixels.")]
Version = Annotated[
    str | None, Query(description="The `regions_version` that was edited. If it is no longer that: 409.")
]


class RegionsBody(Regions):
    """Polygons, whose corners are [x, y] in shares of the picture's width and height."""

    model_config = ConfigDict(defer_build=False)  # FastAPI needs its schema at once


class Bucket(BaseModel):
    up_to: float | None = Field(description="The upper bound; null in the last bucket.")
    count: int


class Camera(BaseModel):
    """Counts run from the daemon's start. The address is left out, since it may hold a password."""

    id: str
    up: bool | None = Field(description="Null until the first attempt to connect has ended.")
    reason: str | None = Field(description="Why it is down.")
    since: Moment
    substream_up: bool | None = Field(description="Null without a substream.")
    faults: dict[CameraFault, str] = Field(description="What keeps it from naming people, with the remedy.")
    tightening: float = Field(description="The distance by which its thresholds are tighter than usual.")
    reconnects: int
    pace: float = Field(description="Above 1, overload has stretched the time between analysed frames.")
    lag: float = Field(description="The longest that a packet lately waited, in seconds.")
    counts: dict[str, int] = Field(description="Of packets, frames and faces at each stage.")
    rejected: dict[str, int] = Field(description="Views of faces that were not used, by flaw.")
    visits: dict[str, int] = Field(description="By outcome.")
    not_seen: int = Field(description="Visits that ended with no face seen.")
    spoofs: int
    face_sizes: list[Bucket] = Field(description="In pixels.")
    min_face: int
    regions: RegionsBody
    drawn: bool = Field(description="Whether the regions were set here, overriding the settings file.")
    regions_version: str = Field(description="Changes whenever other regions are set here.")


class MarkResponse(BaseModel):
    box: list[float] = Field(description="x, y, width and height, in shares of the picture's sides.")
    name: str | None
    outcome: Outcome
    flaw: str | None = Field(description="Why this view of the face is not used.")


class ViewResponse(BaseModel):
    picture: str = Field(description="A JPEG with nothing drawn on it, as a data URL.")
    marks: list[MarkResponse] = Field(description="Everyone who is in that very picture.")


def _described(daemon: Daemon, health: CameraHealth) -> Camera:
    # First, so that a save meanwhile cannot give old regions its own version.
    version = daemon.regions_version(health.id)
    settings, sizes = daemon.camera(health.id), health.face_sizes
    buckets = zip((*sizes.bounds, None), sizes.counts, strict=True)
    return Camera.model_validate(
        vars(health)
        | {
            "face_sizes": [Bucket(up_to=bound, count=count) for bound, count in buckets],
            "faults": {fault: EXPLANATIONS[fault] for fault in health.faults},
            "min_face": daemon.settings().recognition.min_face,
            "regions": RegionsBody(zones=settings.zones, masks=settings.masks),
            "drawn": daemon.has_drawn_regions(health.id),
            "regions_version": version,
        }
    )


async def _known(daemon: Daemon, camera: str) -> str:
    try:
        return daemon.camera(camera).id
    except InputError as error:
        raise HTTPException(404, str(error)) from None


CameraId = Annotated[str, Depends(_known)]


async def frame_of(
    daemon: Daemon, camera: str, annotated: bool = False, width: int | None = None, quality: int = 80
) -> bytes:
    return await _rendered(daemon.frame(camera, annotated, width, quality))


async def _rendered(answer: Future[T]) -> T:
    try:
        return await asyncio.wrap_future(answer)
    except InputError as error:
        raise BusyError(str(error)) from None


@router.get("")
def list_cameras(daemon: Daemon) -> list[Camera]:
    return [_described(daemon, health) for health in daemon.camera_health()]


@router.get("/{camera}")
def get_camera(daemon: Daemon, camera_id: CameraId) -> Camera:
    for health in daemon.camera_health():
        if health.id == camera_id:
            return _described(daemon, health)
    raise BusyError(f"camera {camera_id} is starting")


@router.get("/{camera}/picture", response_class=Jpeg)
async def get_camera_picture(
    daemon: Daemon,
    camera_id: CameraId,
    annotated: Annotated[bool, Query(description="With boxes and names.")] = False,
    width: Width = None,
) -> Jpeg:
    """What the camera sees now. It is decoded and drawn for this request alone."""
    return Jpeg(await frame_of(daemon, camera_id, annotated, width))


@router.get("/{camera}/view")
async def get_camera_view(daemon: Daemon, camera_id: CameraId, width: Width = None) -> ViewResponse:
    """What the camera sees now and who is where, for a client that draws boxes and names itself."""
    view = await _rendered(daemon.view(camera_id, width))
    marks = [MarkResponse(**vars(mark)) for mark in view.marks]
    return ViewResponse(picture=data_url("image/jpeg", view.jpeg), marks=marks)


@router.put("/{camera}/regions")
def set_regions(daemon: Daemon, camera_id: CameraId, regions: RegionsBody, version: Version = None) -> Camera:
    """Replaces the zones and masks. They are saved, and override the settings file."""
    return _replace_regions(daemon, camera_id, Regions(zones=regions.zones, masks=regions.masks), version)


@router.delete("/{camera}/regions")
def reset_regions(daemon: Daemon, camera_id: CameraId, version: Version = None) -> Camera:
    """Goes back to the zones and masks of the settings."""
    return _replace_regions(daemon, camera_id, None, version)


def _replace_regions(daemon: Daemon, camera: str, regions: Regions | None, version: str | None) -> Camera:
    try:
        daemon.set_regions(camera, regions, version)
    except StaleRegionsError as error:
        raise HTTPException(409, str(error)) from None
    return get_camera(daemon, camera)
