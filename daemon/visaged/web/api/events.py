"""Events: those in the journal, and new ones as they come."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from visaged.events import Event, EventType, Outcome
from visaged.web.api.common import LARGEST_NUMBER, Box, Daemon, Moment, PersonName
from visaged.web.api.visits import JournalFilter, Next
from visaged.web.guard import identify

router = APIRouter(prefix="/events", tags=["events"])

_BACKLOG = 1000  # events; a reader that falls further behind is disconnected
_REPLAY_PAGE = 100
_KEEP_ALIVE_SECONDS = 2  # proxies close a silent connection, and a revoked token must not keep one open


class EventFilter(JournalFilter):
    types: tuple[EventType, ...] = Field((), alias="type")


class PastEvent(BaseModel):
    """The same map as on the ZeroMQ socket. Which of the optional keys it has depends on its type."""

    model_config = ConfigDict(extra="allow")

    v: int
    seq: int
    type: EventType
    time: Moment
    camera: str | None
    visit: str | None = Field(None, description="An id that all events of one visit share.")
    stream_time: float | None = Field(None, description="Seconds since the stream began.")
    box: Box | None = None
    person: PersonName | None = None
    distance: float | None = Field(None, description="The EMD. Null when nothing was compared.")
    similarity: float | None = None
    live: bool | None = Field(None, description="False for a photo or a screen; null if it was not judged.")
    resembles: PersonName | None = Field(None, description="In `spoof`: whom the photo shows.")
    face_seen: bool | None = Field(None, description="In `appeared` and `left`: false for a body alone.")
    frames: int | None = Field(None, description="The views in the window that gave the verdict.")
    previous: PersonName | None = Field(None, description="In `corrected`: who had been named.")
    outcome: Outcome | None = Field(None, description="In `corrected` and `left`.")
    reason: str | None = Field(None, description="In `camera_down`, and in a `left` that a crash caused.")
    corrected_at: Moment | None = Field(None, description="In an operator's `corrected`.")
    past: bool | None = Field(None, description="With it: whether the visit had ended by then.")
    merged_into: str | None = Field(None, description="In `forgotten`: the id that takes their place.")
    snapshot: str | None = Field(None, description="The path of the visit's best face.")
    durable: bool | None = Field(None, description="False if it is not in the journal yet.")
    replayed: bool | None = Field(None, description="True if it is sent late.")


class EventPage(BaseModel):
    events: list[PastEvent]
    next: Next


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("", response_model_exclude_unset=True)
def list_events(daemon: Daemon, filters: Annotated[EventFilter, Query()]) -> EventPage:
    """Newest first."""
    found = daemon.journal.search(filters.query(), filters.limit + 1, filters.after)
    page = [PastEvent.model_validate(event) for event in found[: filters.limit]]
    return EventPage(events=page, next=page[-1].seq if len(found) > len(page) else None)


@router.get("/live", response_class=EventStream)
async def follow_events(
    request: Request,
    daemon: Daemon,
    last_event_id: Annotated[
        int | None, Header(ge=0, le=LARGEST_NUMBER, description="Resume after this `seq`.")
    ] = None,
) -> EventStream:
    """Server-sent events, from now on. The `data` of each is an event in JSON, and its `id` the `seq`."""
    return EventStream(_live(request, daemon, last_event_id), headers={"X-Accel-Buffering": "no"})


async def _live(request: Request, daemon: Daemon, after: int | None) -> AsyncIterator[str]:
    loop, waiting = asyncio.get_running_loop(), asyncio.Queue[Event](_BACKLOG)
    overflowed = False

    def enqueue(event: Event) -> None:
        nonlocal overflowed
        overflowed = overflowed or waiting.full()
        if not overflowed:
            waiting.put_nowait(event)

    def listener(event: Event) -> None:
        with suppress(RuntimeError):  # the server has just stopped
            loop.call_soon_threadsafe(enqueue, event)

    stop = daemon.listen(listener)
    try:
        # Read once listening has begun, so that each event is either replayed or queued.
        latest = daemon.latest_seq()
        position = latest if after is None else min(after, latest)
        # The id lets a reader resume even if it is cut off before its first event.
        message = f"retry: 1000\nid: {position}\n\n"
        while not overflowed and identify(request, daemon.tokens, daemon.sessions):
            yield message
            if position < latest:
                page = await asyncio.to_thread(daemon.journal.between, position, latest, _REPLAY_PAGE)
                position = page[-1]["seq"] if page else latest
                message = "".join(_message({**event, "replayed": True}) for event in page)
            else:
                message = ":\n\n"
                with suppress(TimeoutError):
                    event = await asyncio.wait_for(waiting.get(), _KEEP_ALIVE_SECONDS)
                    message = _message(event) if event["seq"] > latest else message
    finally:
        stop()


def _message(event: Event) -> str:
    return f"id: {event['seq']}\ndata: {json.dumps(event)}\n\n"
