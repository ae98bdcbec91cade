"""The audit log."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from visaged.access.audit import AuditLog, AuditQuery, AuditRecord
from visaged.access.entries import Action, AuditOutcome, Via
from visaged.web.api.common import LARGEST_NUMBER, Daemon, Limit, Moment, PersonName, StrictRequest
from visaged.web.api.visits import Next

router = APIRouter(tags=["access"])

_MOST_SUBJECTS = 20  # an export concerns everyone


class AuditFilter(StrictRequest):
    person: str | None = Field(None, description="An id. The entries then mention no one else.")
    actor: str | None = Field(None, description="A token's name, or a system user's.")
    action: Action | None = None
    outcome: AuditOutcome | None = None
    since: Moment | None = None
    until: Moment | None = None
    limit: Limit = 50
    after: int | None = Field(None, ge=0, le=LARGEST_NUMBER, description="The `next` of the page before.")


class Thing(BaseModel):
    kind: str = Field(description="visit, picture, camera, sink or token.")
    id: str


class AuditEntry(BaseModel):
    id: int
    time: Moment
    last: Moment = Field(description="Of the latest repeat.")
    count: int = Field(description="Views and refusals that repeat within a quarter hour share an entry.")
    actor: str | None = Field(description="A token's name or a system user's; null with no valid token.")
    sudo_user: str | None
    via: Via
    address: str | None
    action: Action
    operation: str = Field(description="The route's operationId, or the command.")
    outcome: AuditOutcome
    status: int = Field(description="Of HTTP, or the command's exit status.")
    people: list[PersonName] = Field(description=f"Up to {_MOST_SUBJECTS} of those whom it concerned.")
    people_total: int
    things: list[Thing] = Field(description=f"Up to {_MOST_SUBJECTS}.")
    things_total: int


class AuditPage(BaseModel):
    entries: list[AuditEntry]
    next: Next
    keep_days: float
    failure: str | None = Field(description="Why the latest entries could not be written.")


@router.get("/audit")
def list_audit_entries(daemon: Daemon, filters: Annotated[AuditFilter, Query()]) -> AuditPage:
    """Newest first."""
    daemon.recorder.flush()
    settings, query = daemon.settings(), AuditQuery(**filters.model_dump(exclude={"limit"}))
    with AuditLog(settings.data_dir) as log:
        found = log.search(query, daemon.gallery.names(), filters.limit + 1, daemon.gallery.merged())
    page = [_shortened(record) for record in found[: filters.limit]]
    return AuditPage(
        entries=page,
        next=page[-1].id if len(found) > len(page) else None,
        keep_days=settings.audit.keep_days,
        failure=daemon.recorder.failure,
    )


def _shortened(record: AuditRecord) -> AuditEntry:
    for key in ("people", "things"):
        record |= {key: record[key][:_MOST_SUBJECTS], f"{key}_total": len(record[key])}
    return AuditEntry.model_validate(record)
