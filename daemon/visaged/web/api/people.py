"""Who is enrolled, and their pictures."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from visaged.web.api.common import LARGEST_NUMBER, Asked, Daemon, Limit, Moment, Png

router = APIRouter(tags=["people"])


class Sighting(BaseModel):
    camera: str
    time: Moment


class Named(BaseModel):
    id: str
    name: str
    last_seen: Sighting | None


class Listing(Named):
    added: Moment
    pictures: int
    cover: int = Field(description="The id of their first picture.")


class PeoplePage(BaseModel):
    people: list[Listing]
    total: int = Field(description="Of those who match the search.")


class Picture(BaseModel):
    id: int
    source: str
    added: Moment
    impostor: bool = Field(description="Whether it shows someone who is not them.")


class Person(Named):
    pictures: list[Picture]


class Renaming(Asked):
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
    sightings = _sightings(daemon, [each.person.id for each in listings])
    people = [
        Listing(**vars(each), **vars(each.person), last_seen=sightings.get(each.person.id))
        for each in listings
    ]
    return PeoplePage(people=people, total=daemon.gallery.count(search))


@router.get("/people/{person}")
def get_person(daemon: Daemon, person: str) -> Person:
    found = daemon.gallery.person(person)
    pictures = [Picture(**each._asdict()) for each in daemon.gallery.pictures(found)]
    return Person(**vars(found), pictures=pictures, last_seen=_sightings(daemon, [person]).get(person))


@router.patch("/people/{person}")
def rename_person(daemon: Daemon, person: str, asked: Renaming) -> Person:
    """Their id stays, and past events take the new name."""
    daemon.rename(daemon.gallery.person(person), asked.name)
    return get_person(daemon, person)


@router.delete("/people/{person}", status_code=204)
def forget_person(daemon: Daemon, person: str) -> None:
    """As `visaged forget`: erases their name, pictures and features, and the faces of their visits."""
    daemon.forget(daemon.gallery.person(person))


@router.get("/pictures/{picture}", response_class=Png)
def get_picture(daemon: Daemon, picture: int) -> Png:
    return Png(daemon.gallery.png(picture))


@router.delete("/pictures/{picture}", status_code=204)
def remove_picture(daemon: Daemon, picture: int) -> None:
    """A person's only picture cannot be removed: forget them instead."""
    daemon.gallery.remove_picture(picture)


def _sightings(daemon: Daemon, people: list[str]) -> dict[str, Sighting]:
    return {id_: Sighting(**each._asdict()) for id_, each in daemon.journal.last_seen(people).items()}
