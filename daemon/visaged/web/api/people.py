"""Who is enrolled, and their pictures."""

import io
from datetime import date
from typing import Annotated, Any, cast

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from visaged.access.entries import concerns
from visaged.errors import NotFoundError
from visaged.events import Person
from visaged.gallery.records import Changes
from visaged.supervisor.access_request import gather
from visaged.web.api.common import LARGEST_NUMBER, Daemon, Limit, Moment, Png, StrictRequest, jpeg_url

router = APIRouter(tags=["people"])


class LastSeenResponse(BaseModel):
    camera: str
    time: Moment


class PersonBase(BaseModel):
    id: str
    name: str
    external_id: str | None
    groups: list[str]
    end_date: date | None = Field(description="The last day on which they are named, in the daemon's zone.")
    ended: bool = Field(description="Whether that day has passed, so that they are due for erasure.")
    last_seen: LastSeenResponse | None


class PersonListItem(PersonBase):
    added: Moment
    pictures: int = Field(description="How many were enrolled.")
    cover: int = Field(description="The id of their first picture.")
    thumbnail: str | None = Field(
        description="With `thumbnails`, that picture as a JPEG in a data: URL.",
        exclude_if=lambda value: not value,
        default=None,
    )


class PeoplePage(BaseModel):
    people: list[PersonListItem]
    total: int = Field(description="Of those who match the search.")
    ended: int = Field(description="How many of all who are enrolled are past their end date.")


class PictureResponse(BaseModel):
    id: int
    source: str
    added: Moment
    impostor: bool = Field(description="Whether it shows someone who is not them.")
    learned: bool = Field(description="Whether it was kept from a sure visit, and not enrolled.")
    visit: str | None = Field(description="That it was learned from.")
    camera: str | None = Field(description="That it was learned from; empty for a recording of no camera.")


class PersonResponse(PersonBase):
    pictures: list[PictureResponse]


class EditRequest(StrictRequest):
    """What is left out stays as it is. Null clears an external id or an end date."""

    name: str = ""
    external_id: str | None = None
    groups: tuple[str, ...] = ()
    end_date: date | None = None


class MergeRequest(StrictRequest):
    into: str = Field(description="The id of the record that stays.")


class Zip(Response):
    media_type = "application/zip"


@router.get("/people")
def list_people(
    daemon: Daemon,
    search: Annotated[str, Query(description="Parts of a name or external id, in any order.")] = "",
    group: str | None = None,
    ended: Annotated[bool, Query(description="Only those who are past their end date.")] = False,
    offset: Annotated[int, Query(ge=0, le=LARGEST_NUMBER)] = 0,
    limit: Limit = 50,
    thumbnails: Annotated[bool, Query(description="Spares a request for each person's picture.")] = False,
) -> PeoplePage:
    """In order of name."""
    found = daemon.gallery.matching(search, group, ended)
    listings = daemon.gallery.summaries(found[offset : offset + limit])
    last_seen = _last_seen(daemon, [each.person.id for each in listings])
    people = [
        PersonListItem(**vars(each), **_record(each.person), last_seen=last_seen.get(each.person.id))
        for each in listings
    ]
    for each in people if thumbnails else ():
        concerns(each.id)
        concerns(str(each.cover), kind="picture")
        each.thumbnail = _thumbnail(daemon, each.cover)
    return PeoplePage(people=people, total=len(found), ended=daemon.gallery.count(ended=True))


@router.get("/people/{person}")
def get_person(daemon: Daemon, person: str) -> PersonResponse:
    found = daemon.gallery.person(person)
    pictures = [
        PictureResponse(**each._asdict(), learned=each.learned) for each in daemon.gallery.pictures(found)
    ]
    last_seen = _last_seen(daemon, [person]).get(person)
    return PersonResponse(**_record(found), pictures=pictures, last_seen=last_seen)


@router.patch("/people/{person}")
def rename_person(daemon: Daemon, person: str, body: EditRequest) -> PersonResponse:
    """Changes their name or the rest of their record. Their id stays, and past events follow."""
    daemon.edit(daemon.gallery.person(person), **cast(Changes, body.model_dump(exclude_unset=True)))
    return get_person(daemon, person)


@router.post("/people/{person}/merge")
def merge_person(daemon: Daemon, person: str, body: MergeRequest) -> PersonResponse:
    """As `visaged merge`: this record goes, and the other gains its pictures, groups and visits."""
    duplicate, survivor = daemon.gallery.person(person), daemon.gallery.person(body.into)
    concerns(survivor.id)
    daemon.merge(duplicate, survivor)
    return get_person(daemon, body.into)


@router.post("/people/{person}/access-request", response_class=Zip)
def answer_access_request(daemon: Daemon, person: str) -> Zip:
    """As `visaged access-request`: all that is held about them."""
    daemon.recorder.flush()
    file = io.BytesIO()
    gather(daemon.gallery, daemon.journal, daemon.evidence, daemon.gallery.person(person), file)
    return Zip(file.getvalue(), headers={"Content-Disposition": 'attachment; filename="access-request.zip"'})


@router.delete("/people/{person}", status_code=204)
def forget_person(daemon: Daemon, person: str) -> None:
    """As `visaged forget`: erases their name, pictures and features, and the faces of their visits."""
    daemon.forget(daemon.gallery.person(person))


@router.delete("/people/{person}/learned", status_code=204)
def remove_learned(daemon: Daemon, person: str) -> None:
    """Erases all their learned pictures."""
    daemon.gallery.discard([each.id for each in daemon.gallery.learned(daemon.gallery.person(person))])


@router.get("/pictures/{picture}", response_class=Png)
def get_picture(daemon: Daemon, picture: int) -> Png:
    return Png(daemon.gallery.png(picture))


@router.delete("/pictures/{picture}", status_code=204)
def remove_picture(daemon: Daemon, picture: int) -> None:
    """An enrolled picture takes along those learned since. The last cannot go: forget the person instead."""
    daemon.gallery.remove_picture(picture)


def _thumbnail(daemon: Daemon, picture: int) -> str | None:
    """None if it was erased meanwhile, or is damaged."""
    from PIL import Image  # only the console's list of people needs it in this process

    jpeg = io.BytesIO()
    try:
        with Image.open(io.BytesIO(daemon.gallery.png(picture)), formats=["PNG"]) as portrait:
            portrait.convert("RGB").save(jpeg, "JPEG", quality=90)
    except (NotFoundError, OSError):
        return None
    return jpeg_url(jpeg.getvalue())


def _record(person: Person) -> dict[str, Any]:
    return vars(person) | {"ended": person.has_ended()}


def _last_seen(daemon: Daemon, people: list[str]) -> dict[str, LastSeenResponse]:
    return {id_: LastSeenResponse(**each._asdict()) for id_, each in daemon.journal.last_seen(people).items()}
