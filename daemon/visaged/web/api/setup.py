"""Setting up: finding cameras, and the cameras and sinks that are stored by the daemon."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, SecretStr

from visaged.access.entries import concerns
from visaged.discovery.channels import Channel
from visaged.discovery.devices import Device
from visaged.doctor import jobs
from visaged.errors import InputError, SourceError
from visaged.supervisor.setup_editor import ShownEntry
from visaged.web.api.common import Daemon, StrictRequest, jpeg_url, run_job, while_connected

router = APIRouter(prefix="/setup", tags=["setup"])

T = TypeVar("T")
_SINK_TEST_SECONDS = 45
Table = Annotated[dict[str, Any], Field(description="Keys of the settings file's table, less `id`.")]


class Setup(BaseModel):
    cameras: list[ShownEntry]
    sinks: list[ShownEntry]
    problem: str | None = Field(description="Why nothing that is stored can be read.")


class NewEntry(StrictRequest):
    id: str
    settings: Table


class EntryChanges(StrictRequest):
    """A key that is left out is kept, and null removes one."""

    settings: Table


class Draft(StrictRequest):
    """With an `id`, that entry after these changes. Without, a new one."""

    id: str | None = None
    settings: Table = Field(default_factory=dict)


class CameraDraft(Draft):
    seconds: float = Field(5, ge=1, le=20, description="How long to watch it.")


class CameraReport(BaseModel):
    ok: bool
    summary: str
    advice: list[str]
    picture: str | None = Field(description="A JPEG, as a data: URL.")


class DeviceLogin(StrictRequest):
    address: str = Field(max_length=300, description="HOST or HOST:PORT.")
    username: str = Field("", max_length=200)
    password: SecretStr = Field(SecretStr(""), max_length=200)


async def _probe(daemon: Daemon, request: Request, job: Callable[[Any], T]) -> T:
    try:
        return await while_connected(request, run_job(daemon, job, "probes"))
    except SourceError as error:
        raise InputError(str(error)) from None


@router.get("")
def get_setup(daemon: Daemon) -> Setup:
    """No secret is shown, and of a URL only the scheme and the host."""
    cameras, sinks = daemon.setup.entries("cameras"), daemon.setup.entries("sinks")
    return Setup(cameras=cameras, sinks=sinks, problem=daemon.settings().stored.failure)


@router.post("/devices")
async def find_devices(daemon: Daemon, request: Request) -> list[Device]:
    """Searches the daemon's networks for ONVIF cameras, for three seconds."""
    return await _probe(daemon, request, jobs.find_devices)


@router.post("/channels")
async def find_channels(daemon: Daemon, request: Request, login: DeviceLogin) -> list[Channel]:
    """Asks one camera or recorder for its streams, by ONVIF."""
    job = partial(jobs.find_channels, login.address, login.username, login.password.get_secret_value())
    return await _probe(daemon, request, job)


@router.post("/cameras", status_code=204)
def add_camera(daemon: Daemon, entry: NewEntry) -> None:
    daemon.setup.add("cameras", entry.id, entry.settings)
    concerns(entry.id, kind="camera")


@router.post("/cameras/test")
async def test_camera(daemon: Daemon, request: Request, draft: CameraDraft) -> CameraReport:
    """Watches it as `doctor` does. Nothing is saved."""
    camera = await asyncio.to_thread(daemon.setup.camera_to_test, draft.id, draft.settings)
    finding, jpeg = await _probe(daemon, request, partial(jobs.examine_camera, camera, draft.seconds))
    picture = jpeg_url(jpeg) if jpeg else None
    return CameraReport(ok=finding.ok, summary=finding.summary, advice=finding.advice, picture=picture)


@router.patch("/cameras/{camera}", status_code=204)
def change_camera(daemon: Daemon, camera: str, changes: EntryChanges) -> None:
    daemon.setup.change("cameras", camera, changes.settings)


@router.delete("/cameras/{camera}", status_code=204)
def remove_camera(daemon: Daemon, camera: str) -> None:
    daemon.setup.remove("cameras", camera)


@router.post("/sinks", status_code=204)
def add_sink(daemon: Daemon, entry: NewEntry) -> None:
    daemon.setup.add("sinks", entry.id, entry.settings)
    concerns(entry.id, kind="sink")


@router.post("/sinks/test", status_code=204)
async def test_sink(daemon: Daemon, draft: Draft) -> None:
    """Sends a test to its receiver. Nothing is saved."""
    testing = asyncio.to_thread(daemon.setup.test_sink, draft.id, draft.settings)
    try:
        await asyncio.wait_for(testing, _SINK_TEST_SECONDS)
    except TimeoutError:
        raise InputError(f"its receiver did not answer within {_SINK_TEST_SECONDS} s") from None


@router.patch("/sinks/{sink}", status_code=204)
def change_sink(daemon: Daemon, sink: str, changes: EntryChanges) -> None:
    daemon.setup.change("sinks", sink, changes.settings)


@router.delete("/sinks/{sink}", status_code=204)
def remove_sink(daemon: Daemon, sink: str) -> None:
    daemon.setup.remove("sinks", sink)
