"""What the routes share."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from visaged.service.messages import Lane
from visaged.service.supervisor import Supervisor

T = TypeVar("T")


async def _supervisor(request: Request) -> Supervisor:
    supervisor: Supervisor = request.app.state.supervisor
    return supervisor


Daemon = Annotated[Supervisor, Depends(_supervisor)]
Limit = Annotated[int, Query(ge=1, le=500, description="The most that a page holds.")]
Moment = Annotated[float, Field(description="Unix seconds.", allow_inf_nan=False)]
Box = Annotated[list[int], Field(description="x, y, width and height, in pixels of the upright picture.")]
LARGEST_NUMBER = 2**63 - 1  # that SQLite takes


class Asked(BaseModel):
    """A misspelt field is refused, where ignoring it would do something else than was meant."""

    model_config = ConfigDict(extra="forbid")


class PersonName(BaseModel):
    id: str
    name: str | None = Field(None, description="Null once they are forgotten.")


class Jpeg(Response):
    media_type = "image/jpeg"


class Png(Response):
    media_type = "image/png"


async def in_side_process(daemon: Supervisor, job: Callable[[Any], T], lane: Lane = "uploads") -> T:
    # Handing over a job pickles it, which for a long clip would hold up every other request.
    return await asyncio.wrap_future(await asyncio.to_thread(daemon.sideline.submit, job, lane))
