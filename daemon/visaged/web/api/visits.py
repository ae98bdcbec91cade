"""Visits, as the journal has them."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel, Field

from visaged import events
from visaged.access.entries import concerns
from visaged.events import Outcome
from visaged.evidence.folder import EvidenceKind
from visaged.evidence.store import Absence, Portraits
from visaged.journal.outages import Outage, Outages, find_outages
from visaged.web.api.common import LARGEST_NUMBER, Daemon, Limit, Moment, PersonName, StrictRequest
from visaged.web.api.evidence import held_portraits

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
        return events.Query(**self.model_dump(exclude={"limit", "after", "outages"}))


class VisitFilter(JournalFilter):
    outcome: Outcome | None = None
    outages: bool = Field(False, description="Also list the outages in the time that the page covers.")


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
    scene: str | None = Field(description="Likewise of the whole picture.")
    clip: str | None = Field(description="Likewise of its clip.")
    absent: Absence | None = Field(description="Why it has no snapshot or no scene.")


class CorrectionRequest(StrictRequest):
    person: str | None = Field(description="The id of whom it shows, or null to withdraw its name.")


class OutageResponse(BaseModel):
    camera: str | None = Field(description="Null if the daemon was stopped, for some or all of that time.")
    since: Moment
    until: Moment | None = Field(description="Null while it lasts.")
    reason: str | None


class VisitPage(BaseModel):
    visits: list[VisitResponse]
    next: Next
    outages: list[OutageResponse] = Field(description="If asked for. The last to end comes first.")
    more_outages: bool = Field(description="Whether there were too many, and earlier ones are left out.")


def described_visit(daemon: Daemon, visit: events.VisitSummary) -> VisitResponse:
    def path(kind: EvidenceKind, route: str) -> str | None:
        return f"/api/visits/{visit['visit']}/{route}" if daemon.evidence.has(visit["visit"], kind) else None

    paths = {
        "snapshot": path("faces", "snapshot"),
        "scene": path("scene", "scene"),
        "clip": path("clip", "clip"),
    }
    concerns(*(each["id"] for each in (visit["person"], visit["resembles"]) if each))
    absent = None if paths["snapshot"] and paths["scene"] else daemon.evidence.why_absent(visit)
    return VisitResponse.model_validate({**visit, **paths, "absent": absent})


def portraits_of(daemon: Daemon, visit: str) -> Portraits:
    """For the gallery, which takes faces alone."""
    if (found := daemon.journal.visit(visit)) and not (found["open"] or found["face_seen"]):
        raise HTTPException(422, "no face was seen in that visit")
    return held_portraits(daemon, visit)


@router.get("")
def list_visits(daemon: Daemon, filters: Annotated[VisitFilter, Query()]) -> VisitPage:
    """Newest first. `since` and `until` apply to a visit's start."""
    found = daemon.journal.visits(filters.query(), filters.limit + 1, filters.after)
    page = found[: filters.limit]
    last = page[-1] if len(found) > len(page) else None
    outages = _outages(daemon, filters, last) if filters.outages else Outages([], complete=True)
    return VisitPage(
        visits=[described_visit(daemon, visit) for visit in page],
        next=last["seq"] if last else None,
        outages=[OutageResponse(**each._asdict()) for each in outages.found],
        more_outages=not outages.complete,
    )


def _outages(daemon: Daemon, filters: VisitFilter, last: events.VisitSummary | None) -> Outages:
    """A page covers the time from its `last` visit, if more follow, to the last one of the page before."""
    newer = next(daemon.journal.fetch([filters.after or 0]), None)
    since, until = last["started"] if last else filters.since, newer["time"] if newer else filters.until
    cameras = daemon.camera_health()
    period = events.Query(camera=filters.camera, since=since, until=until)
    outages = find_outages(daemon.journal, [each.id for each in cameras], period)
    listed = {each.camera for each in outages.found if each.until is None}
    for each in cameras:  # one may have been down for longer than the journal keeps its `camera_down`
        wanted = filters.camera in (None, each.id) and (until is None or each.since < until)
        if wanted and each.up is False and each.id not in listed:
            outages.found.insert(0, Outage(each.id, each.since, None, each.reason))
    return outages


@router.get("/{visit}")
def get_visit(daemon: Daemon, visit: str) -> VisitResponse:
    if found := daemon.journal.visit(visit):
        return described_visit(daemon, found)
    raise HTTPException(404, "the journal has no such visit")


@router.post("/{visit}/correct")
def correct_visit(daemon: Daemon, visit: str, body: CorrectionRequest) -> VisitResponse:
    """Names it, renames it or withdraws its name, and sends `corrected`. It enrols nothing."""
    daemon.correct(visit, None if body.person is None else daemon.gallery.person(body.person))
    return get_visit(daemon, visit)
