"""Enrolment, from uploads and from visits."""

import asyncio
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Annotated, Literal, Self

from fastapi import APIRouter, File, Request, Response, UploadFile
from pydantic import BaseModel, Field, model_validator

from visaged.access.entries import concerns
from visaged.enrolment.results import Hold
from visaged.errors import NotFoundError
from visaged.events import Person
from visaged.gallery.records import NewPerson
from visaged.jobs import actions
from visaged.supervisor.forgetting import search_faces
from visaged.web.api.common import Box, Daemon, PersonName, StrictRequest, run_job, while_connected
from visaged.web.api.visits import VisitResponse, described_visit, portraits_of

router = APIRouter()

_MOST_MATCHES = 50

Force = Annotated[bool, Field(description="Enrol what would be held back as a likely mistake.")]
Waived = Annotated[tuple[Hold, ...], Field(description="Or pass over just these holds, and heed any other.")]
ExternalId = Annotated[str | None, Field(description="With `name`: it tells them from a namesake.")]


class Upload(StrictRequest):
    files: list[UploadFile] = Field(min_length=1, description="Photos or clips, all of one person.")
    face: int | None = Field(None, ge=1, description="Which of several to take, from the left.")
    force: Force = False
    waive: Waived = ()


class NamedUpload(Upload):
    name: str
    external_id: ExternalId = None


class VisitEnrolment(StrictRequest):
    name: str | None = Field(None, description="A name, new or not.")
    external_id: ExternalId = None
    person: str | None = Field(None, description="Or the id of someone who is enrolled.")
    force: Force = False
    waive: Waived = ()

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.name is None) == (self.person is None):
            raise ValueError("give either `name` or `person`")
        if self.external_id and self.person:
            raise ValueError("`external_id` goes with `name`, not with `person`")
        return self


class DisownRequest(StrictRequest):
    person: str = Field(description="The id of the person whom the visit does not show.")


class DisownResponse(BaseModel):
    warning: str | None = Field(description="Why it may have been a mistake. It is done all the same.")
    unlearned: int = Field(description="How many of the person's learned pictures went with it.")


class FaceOption(BaseModel):
    face: int
    box: Box
    flaw: str | None
    picture: str = Field(description="A data URL.")


class FileReceipt(BaseModel):
    """Send an `ambiguous` file again with `face`, and a `held` one with its `hold` in `waive`."""

    file: str
    status: Literal["enrolled", "unchanged", "ignored", "ambiguous", "held", "failed"]
    reason: str | None
    hold: Hold | None = Field(description="Why it was held. Another may follow once this one is waived.")
    picture: str | None = Field(description="The face that was taken or refused, as a data URL.")
    pictures: list[int] = Field(description="The ids of those that were added.")
    face: int | None = Field(description="Which of several was taken.")
    faces: list[FaceOption] = Field(description="Empty unless there are several.")


class EnrolResponse(BaseModel):
    person: PersonName | None
    receipts: list[FileReceipt]
    error: str | None = Field(description="Why nothing was taken, if nothing was. The status is then 422.")


class Namesake(PersonName):
    cover: int = Field(description="The id of their first picture.")


def _summary(records: list[actions.Record], response: Response) -> EnrolResponse:
    concerns(*(record["person"]["id"] for record in records if record["person"]))
    error = None
    if not any(record["status"] in ("enrolled", "unchanged") for record in records):
        response.status_code, error = 422, f"{records[0]['file']}: {records[0]['reason']}"
    return EnrolResponse.model_validate({"person": records[0]["person"], "receipts": records, "error": error})


async def _enrol_files(
    daemon: Daemon, who: str | Person | NewPerson, upload: Upload, response: Response
) -> EnrolResponse:
    files = [(file.filename or "upload", await file.read()) for file in upload.files]
    job = partial(actions.enrol_files, who, files, upload.face, upload.force or upload.waive)
    return _summary(await run_job(daemon, job), response)


@router.get("/namesakes", tags=["people"])
def find_namesakes(daemon: Daemon, name: str) -> list[Namesake]:
    """Those who have that very name or external id, and so could gain what is enrolled under it."""
    found = daemon.gallery.meant_by(name)
    concerns(*(each.id for each in found))
    covers = (min(each.id for each in daemon.gallery.pictures(person) if each.enrolled) for person in found)
    return [Namesake(**person.as_field(), cover=cover) for person, cover in zip(found, covers, strict=True)]


@router.post("/people", tags=["people"])
async def enrol(
    request: Request, daemon: Daemon, upload: Annotated[NamedUpload, File()], response: Response
) -> EnrolResponse:
    """As `visaged enroll`: adds to the person of that name, who is created if new."""
    who = await asyncio.to_thread(daemon.gallery.identity, upload.name, upload.external_id)
    return await while_connected(request, _enrol_files(daemon, who, upload, response))


@router.post("/people/{person}/pictures", tags=["people"])
async def add_pictures(
    request: Request, daemon: Daemon, person: str, upload: Annotated[Upload, File()], response: Response
) -> EnrolResponse:
    who = await person_of(daemon, person)
    return await while_connected(request, _enrol_files(daemon, who, upload, response))


@router.post("/visits/{visit}/enrol", tags=["visits"])
async def enrol_visit(daemon: Daemon, visit: str, body: VisitEnrolment, response: Response) -> EnrolResponse:
    """Adds the visit's best faces to a person and names it, which undoes any "this is not them"."""
    who = await (
        asyncio.to_thread(daemon.gallery.identity, body.name or "", body.external_id)
        if body.person is None
        else person_of(daemon, body.person)
    )
    job = partial(actions.enrol_visit, who, portraits_of(daemon, visit), body.force or body.waive)
    # Not cancelled if the client goes: once enrolled, the visit must be named, or `forget` misses it.
    receipts = _summary(await run_job(daemon, job), response)
    if receipts.person and not receipts.error:
        await _correct(daemon, visit, await person_of(daemon, receipts.person.id))
    return receipts


@router.post("/visits/{visit}/disown", tags=["visits"])
async def disown_visit(daemon: Daemon, visit: str, body: DisownRequest) -> DisownResponse:
    """Says "this is not them". The visit loses their name, and its face is kept so as never to take it."""
    person = await person_of(daemon, body.person)
    concerns(person.id)
    job = partial(actions.disown, person, visit, portraits_of(daemon, visit))
    disowned = DisownResponse(**await run_job(daemon, job))
    found = await asyncio.to_thread(daemon.journal.visit, visit)
    if found and found["person"] and found["person"]["id"] == person.id:
        await _correct(daemon, visit, None)
    return disowned


@router.get("/people/{person}/matches", tags=["people"])
def find_matching_visits(daemon: Daemon, person: str) -> list[VisitResponse]:
    """Up to 50 held visits that never had their name and look like them, newest first, to be corrected."""
    who = daemon.gallery.person(person)
    found = search_faces(daemon.evidence, who, lambda search: daemon.submit(search, "uploads").result())
    visits = (visit for visit in map(daemon.journal.visit, found) if visit and visit["live"] is not False)
    return [described_visit(daemon, visit) for visit in islice(visits, _MOST_MATCHES)]


async def _correct(daemon: Daemon, visit: str, person: Person | None) -> None:
    with suppress(NotFoundError):  # its faces may outlast its events
        await asyncio.to_thread(daemon.correct, visit, person)


async def person_of(daemon: Daemon, person_id: str) -> Person:
    return await asyncio.to_thread(daemon.gallery.person, person_id)
