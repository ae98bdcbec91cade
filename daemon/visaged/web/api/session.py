"""The daemon as a whole, and signing a browser in and out."""

from importlib.metadata import version

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import BaseModel, Field

from visaged.faults import OptionalModel
from visaged.settings.http import Reach
from visaged.web.access import SESSION_SECONDS
from visaged.web.api.common import Daemon
from visaged.web.guard import cookie_name

router = APIRouter(tags=["daemon"])
_VERSION = version("visaged")


class Status(BaseModel):
    version: str
    engine: str
    people: int
    cameras: list[str]
    faults: list[str] = Field(description="Why the daemon is unhealthy, as in /healthz.")
    missing_models: dict[OptionalModel, str] = Field(description="What it cannot see without each, and why.")
    gallery_current: bool = Field(description="False while the cameras have yet to take the latest change.")
    gallery_version: int = Field(description="Changes when anyone is enrolled, renamed or forgotten.")
    keep_days: float = Field(description="For which the journal keeps a visit.")
    address: str = Field(description="Of the console.")
    reach: Reach = Field(description="From where a browser can open it.")
    max_upload_mb: int


@router.get("/status")
def get_status(daemon: Daemon) -> Status:
    settings = daemon.settings()
    return Status(
        version=_VERSION,
        engine=settings.engine,
        people=daemon.gallery.count(),
        cameras=[camera.id for camera in settings.cameras],
        faults=daemon.faults(),
        missing_models=daemon.missing_models(),
        gallery_current=daemon.workers_have(daemon.gallery.version()),
        gallery_version=daemon.gallery.version(),
        keep_days=settings.events.keep_days,
        address=daemon.links.address,
        reach=settings.http.reach,
        max_upload_mb=settings.http.max_upload_mb,
    )


@router.post("/session", status_code=204)
def sign_in(daemon: Daemon, request: Request, response: Response) -> None:
    """Trades the token for a cookie that lasts 30 days."""
    if not request.headers.get("authorization", "").lower().startswith("bearer "):
        raise HTTPException(403, "only the token starts a session")
    response.set_cookie(
        cookie_name(request),
        daemon.token.session(),
        max_age=SESSION_SECONDS,
        httponly=True,
        samesite="lax",
        secure=request.headers.get("origin", request.scope["scheme"]).startswith("https"),
    )


@router.delete("/session", status_code=204)
def sign_out(request: Request, response: Response) -> None:
    """Tells the browser to drop its cookie."""
    response.delete_cookie(cookie_name(request), httponly=True)
