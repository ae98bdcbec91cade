"""Events: those in the journal, and new ones as they come."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from visaged.events import Event, EventType
from visaged.service.supervisor import Supervisor
from visaged.web.access import Token
from visaged.web.api.common import Daemon, Moment
from visaged.web.api.visits import JournalFilter, Next

router = APIRouter(prefix="/events", tags=["events"])

_BACKLOG = 1000  # events; a reader that falls further behind is hung up on
_KEEP_ALIVE_SECONDS = 20  # proxies close a silent connection


class EventFilter(JournalFilter):
    types: tuple[EventType, ...] = Field((), alias="type")


class PastEvent(BaseModel):
    """The same map as on the ZeroMQ socket. Its other keys depend on its type."""

    model_config = ConfigDict(extra="allow")

    v: int
    seq: int
    type: EventType
    time: Moment
    camera: str | None


class EventPage(BaseModel):
    events: list[PastEvent]
    next: Next


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("")
def list_events(daemon: Daemon, wanted: Annotated[EventFilter, Query()]) -> EventPage:
    """Newest first."""
    found = daemon.outlets.journal.search(wanted.query(), wanted.limit + 1, wanted.after)
    page = [PastEvent.model_validate(event) for event in found[: wanted.limit]]
    return EventPage(events=page, next=page[-1].seq if len(found) > len(page) else None)


@router.get("/live", response_class=EventStream)
async def follow_events(daemon: Daemon) -> EventStream:
    """Server-sent events, from now on. The `data` of each is an event in JSON."""
    return EventStream(_live(daemon), headers={"X-Accel-Buffering": "no"})


async def _live(daemon: Supervisor) -> AsyncIterator[str]:
    loop, waiting = asyncio.get_running_loop(), asyncio.Queue[Event](_BACKLOG)
    token = Token(daemon.settings.data_dir)
    admitted_under, overflowed = token.read(), False

    def enqueue(event: Event) -> None:
        nonlocal overflowed
        overflowed = overflowed or waiting.full()
        if not overflowed:
            waiting.put_nowait(event)

    def listener(event: Event) -> None:
        with suppress(RuntimeError):  # the server has just stopped
            loop.call_soon_threadsafe(enqueue, event)

    stop = daemon.outlets.listen(listener)
    try:
        message = "retry: 1000\n\n"
        while not overflowed and token.read() == admitted_under:
            yield message
            try:
                message = (
                    f"data: {json.dumps(await asyncio.wait_for(waiting.get(), _KEEP_ALIVE_SECONDS))}\n\n"
                )
            except TimeoutError:
                message = ":\n\n"
    finally:
        stop()
