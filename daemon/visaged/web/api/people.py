"""Who is enrolled, and their pictures."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from visaged.web.api.common import LARGEST_NUMBER, Daemon, Limit, Moment, Png, StrictRequest

router = APIRouter(tags=["people"])


class LastSeenResponse(BaseModel):
    camera: str
    time: Moment


class PersonBase(BaseModel):
    id: str
    name: str
    last_seen: LastSeenResponse | None


class PersonListItem(PersonBase):
    added: Moment
    pictures: int = Field(description="How many were enrolled.")
    cover: int = Field(description="The id of their first picture.")


class PeoplePage(BaseModel):
    people: list[PersonListItem]
    total: int = Field(description="Of those who match the search.")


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


class RenameRequest(StrictRequest):
    name: str


@router.get("/people")
def list_people(
    daemon: Daemon,
    search: Annotated[str, Query(description="Part of a name, in any case.")] = "",
    offset: Annotated[int, Query(ge=0, le=LARGEST_NUMBER)] = 0,
    limit: Limit = 50,
) -> PeoplePage:
    """In order of name."""
    listings = daemon.gallery.listings(search, offset, limit)
    last_seen = _last_seen(daemon, [each.person.id for each in listings])
    people = [
        PersonListItem(**vars(each), **vars(each.person), last_seen=last_seen.get(each.person.id))
        for each in listings
    ]
    return PeoplePage(people=people, total=daemon.gallery.count(search))


@router.get("/people/{person}")
def get_person(daemon: Daemon, person: str) -> PersonResponse:
    found = daemon.gallery.person(person)
    pictures = [
        PictureResponse(**each._asdict(), learned=each.learned) for each in daemon.gallery.pictures(found)
    ]
    last_seen = _last_seen(daemon, [person]).get(person)
    return PersonResponse(**vars(found), pictures=pictures, last_seen=last_seen)


@router.patch("/people/{person}")
def rename_person(daemon: Daemon, person: str, body: RenameRequest) -> PersonResponse:
    """Their id stays, and past events take the new name."""
    daemon.rename(daemon.gallery.person(person), body.name)
    return get_person(daemon, person)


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


def _last_seen(daemon: Daemon, people: list[str]) -> dict[str, LastSeenResponse]:
    return {id_: LastSeenResponse(**each._asdict()) for id_, each in daemon.journal.last_seen(people).items()}
