"""The daemon as a whole, and signing a browser in and out."""

from importlib.metadata import version
from typing import Annotated, cast

from fastapi import APIRouter, BackgroundTasks, Depends, HTTPException, Request, Response
from pydantic import BaseModel, Field

from visaged.access.sessions import SESSION_SECONDS
from visaged.access.tokens import Role
from visaged.faults import OptionalModel
from visaged.settings.http import Reach
from visaged.web.api.common import Daemon
from visaged.web.guard import Caller, caller_of, cookie_name

router = APIRouter(tags=["daemon"])
_VERSION = version("visaged")


async def _caller(request: Request) -> Caller:
    return cast(Caller, caller_of(request.scope))


SignedIn = Annotated[Caller, Depends(_caller)]


class Status(BaseModel):
    actor: str = Field(description="The name of the token that asked.")
    role: Role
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
def get_status(daemon: Daemon, caller: SignedIn) -> Status:
    settings = daemon.settings()
    return Status(
        actor=caller.token.name,
        role=caller.token.role,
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
def sign_in(
    daemon: Daemon, caller: SignedIn, request: Request, response: Response, afterwards: BackgroundTasks
) -> None:
    """Trades the token for a cookie that lasts 30 days. Any session that the browser had ends."""
    if caller.has_session:
        raise HTTPException(403, "only the token starts a session")
    # Not before the answer: a page that got 401 meanwhile would reload, and never take its new cookie.
    afterwards.add_task(daemon.sessions.end, request.cookies.get(cookie_name(request), ""))
    response.set_cookie(
        cookie_name(request),
        daemon.sessions.start(caller.token),
        max_age=SESSION_SECONDS,
        httponly=True,
        samesite="lax",
        secure=request.headers.get("origin", request.scope["scheme"]).startswith("https"),
    )


@router.delete("/session", status_code=204)
def sign_out(daemon: Daemon, request: Request, response: Response) -> None:
    """Ends the session, so that a copy of its cookie is of no use either."""
    daemon.sessions.end(request.cookies.get(cookie_name(request), ""))
    response.delete_cookie(cookie_name(request), httponly=True)
