"""What the routes share."""

import asyncio
import base64
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar, cast

from fastapi import Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from visaged.processes.messages import Lane
from visaged.web.backend import Backend

T = TypeVar("T")


async def _backend(request: Request) -> Backend:
    return cast(Backend, request.app.state.backend)


Daemon = Annotated[Backend, Depends(_backend)]
Limit = Annotated[int, Query(ge=1, le=500, description="The most that a page holds.")]
Moment = Annotated[float, Field(description="Unix seconds.", allow_inf_nan=False)]
Box = Annotated[list[int], Field(description="x, y, width and height, in pixels of the upright picture.")]
LARGEST_NUMBER = 2**63 - 1  # that SQLite takes


class StrictRequest(BaseModel):
    """Refuses unknown fields, so that a misspelt one is not silently ignored."""

    model_config = ConfigDict(extra="forbid")


class PersonName(BaseModel):
    id: str
    name: str | None = Field(None, description="Null once they are forgotten.")
    external_id: str | None = Field(
        None, description="Only if it is set.", exclude_if=lambda value: not value
    )
    groups: list[str] = Field([], description="Only if they have any.", exclude_if=lambda value: not value)


class Jpeg(Response):
    media_type = "image/jpeg"


class Png(Response):
    media_type = "image/png"


def jpeg_url(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


async def run_job(daemon: Daemon, job: Callable[[Any], T], lane: Lane = "uploads") -> T:
    # Handing over a job pickles it, which for a long clip would hold up every other request.
    submitting = asyncio.create_task(asyncio.to_thread(daemon.submit, job, lane))
    try:
        return await asyncio.wrap_future(await asyncio.shield(submitting))
    except asyncio.CancelledError:
        (await submitting).cancel()  # the thread hands the job over even if no one waits for it
        raise


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """Cancels the work if the client hangs up. The request's body must have been read."""

    async def cancel_on_disconnect() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        working.cancel()

    working = asyncio.create_task(work)
    listener = asyncio.create_task(cancel_on_disconnect())
    try:
        return await working
    except asyncio.CancelledError:
        if listener.done():
            raise HTTPException(499, "the client hung up") from None
        raise
    finally:
        listener.cancel()
