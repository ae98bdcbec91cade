"""Visits, as the journal has them."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from visaged import events
from visaged.events import Outcome
from visaged.web.api.common import LARGEST_NUMBER, Daemon, Jpeg, Limit, Moment, PersonName, StrictRequest

router = APIRouter(prefix="/visits", tags=["visits"])

Next = Annotated[int | None, Field(description="The `after` of the next page; null on the last.")]


class JournalFilter(StrictRequest):
    person: str | None = Field(None, description="An id.")
    camera: str | None = None
    since: Moment | None = None
    until: Moment | None = None
    limit: Limit = 50
    after: int | None = Field(None, ge=0, le=LARGEST_NUMBER, description="The `next` of the page before.")

    def query(self) -> events.Query:
        return events.Query(**self.model_dump(exclude={"limit", "after"}))


class VisitFilter(JournalFilter):
    outcome: Outcome | None = None


class VisitResponse(BaseModel):
    visit: str
    camera: str
    started: Moment
    time: Moment = Field(description="Of its latest event, in Unix seconds.")
    open: bool
    outcome: Outcome = Field(description="So far, if it is open.")
    person: PersonName | None
    distance: float | None
    similarity: float | None
    live: bool | None = Field(description="False for a photo or a screen; null if it was not judged.")
    face_seen: bool = Field(description="As far as its events show. If false, the snapshot may be of a body.")
    spoof: bool = Field(description="Whether it raised `spoof`.")
    resembles: PersonName | None = Field(description="Whom a spoof shows.")
    snapshot: str | None = Field(description="The path of its best face; null once that is gone.")


class VisitPage(BaseModel):
    visits: list[VisitResponse]
    next: Next


def _described(daemon: Daemon, visit: events.VisitSummary) -> VisitResponse:
    is_held = daemon.snapshots.best(visit["visit"]) is not None
    return VisitResponse.model_validate({**visit, "snapshot": visit["snapshot"] if is_held else None})


def portraits_of(daemon: Daemon, visit: str) -> tuple[bytes, ...]:
    """For the gallery, which takes faces alone."""
    if (found := daemon.journal.visit(visit)) and not (found["open"] or found["face_seen"]):
        raise HTTPException(422, "no face was seen in that visit")
    return _held(daemon, visit)


def _held(daemon: Daemon, visit: str) -> tuple[bytes, ...]:
    if portraits := daemon.snapshots.portraits(visit):
        return portraits
    raise HTTPException(404, "no face of that visit is held: none was clear enough, or they have expired")


@router.get("")
def list_visits(daemon: Daemon, filters: Annotated[VisitFilter, Query()]) -> VisitPage:
    """Newest first. `since` and `until` apply to a visit's start."""
    found = daemon.journal.visits(filters.query(), filters.limit + 1, filters.after)
    page = found[: filters.limit]
    return VisitPage(
        visits=[_described(daemon, visit) for visit in page],
        next=page[-1]["seq"] if len(found) > len(page) else None,
    )


@router.get("/{visit}")
def get_visit(daemon: Daemon, visit: str) -> VisitResponse:
    if found := daemon.journal.visit(visit):
        return _described(daemon, found)
    raise HTTPException(404, "the journal has no such visit")


@router.get("/{visit}/snapshot", response_class=Jpeg)
def get_snapshot(daemon: Daemon, visit: str) -> Jpeg:
    """The best face so far, or the body if no face was seen."""
    return Jpeg(_held(daemon, visit)[0])
