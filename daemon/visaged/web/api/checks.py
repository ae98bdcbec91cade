"""Who is in one photo, or in a camera's current frame."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, File, Query, Request, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from visaged.access.entries import concerns
from visaged.jobs import actions
from visaged.web.api.cameras import CameraId, frame_of
from visaged.web.api.common import Box, Daemon, PersonName, StrictRequest, run_job, while_connected

router = APIRouter(tags=["checks"])


class CheckOptions(StrictRequest):
    method: Literal["embedding", "2dpca"] | None = None
    person: str | None = Field(None, description="A name. Each face then says whether it is `verified`.")
    preview: bool = False


class PhotoCheckOptions(CheckOptions):
    image: UploadFile


class CheckedFace(BaseModel):
    """As a line of `visaged check --json`."""

    model_config = ConfigDict(extra="allow")

    box: Box
    person: PersonName | None
    candidate: PersonName | None = Field(description="The nearest by `method`, named or not.")
    method: str
    distance: float | None
    live: bool | None = Field(description="False if it looks like a photo of a photo; null if not judged.")
    reason: str | None = Field(description="Why there is no person.")


class CheckResponse(BaseModel):
    width: int
    height: int
    faces: list[CheckedFace] = Field(description="From left to right.")
    preview: str | None = Field(None, description="If asked for: the upright picture, as a data URL.")


@router.post("/check")
async def check_photo(
    request: Request, daemon: Daemon, options: Annotated[PhotoCheckOptions, File()]
) -> CheckResponse:
    """As `visaged check`. Nothing of the photo is kept."""
    return await while_connected(request, _checked(daemon, await options.image.read(), options))


@router.get("/cameras/{camera}/check")
async def check_camera(
    request: Request, daemon: Daemon, camera_id: CameraId, options: Annotated[CheckOptions, Query()]
) -> CheckResponse:
    """Who is in front of the camera now."""
    image = await frame_of(daemon, camera_id, quality=95)
    return await while_connected(request, _checked(daemon, image, options))


async def _checked(daemon: Daemon, image: bytes, options: CheckOptions) -> CheckResponse:
    job = partial(actions.check, image, options.method, options.person, options.preview)
    checked = CheckResponse.model_validate(await run_job(daemon, job, "checks"))
    concerns(*(face.person.id for face in checked.faces if face.person))
    return checked
