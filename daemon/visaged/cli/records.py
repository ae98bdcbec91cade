"""`edit`, `merge` and `access-request`: a person's record."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from visaged.access.entries import concerns
from visaged.cli.options import Json
from visaged.cli.output import print_result
from visaged.cli.people import Name, described
from visaged.errors import InputError
from visaged.gallery.records import Changes
from visaged.gallery.store import Gallery

if TYPE_CHECKING:
    from visaged.settings.root import Settings


def edit(
    settings: "Settings",
    name: Name,
    external_id: Annotated[str | None, Option(metavar="ID", help="Their id in another system.")] = None,
    groups: Annotated[
        list[str] | None,
        Option("--groups", "--group", metavar="A,B", help="All the groups that they are in."),
    ] = None,
    end_date: Annotated[
        str | None, Option(metavar="DATE", help="The last day on which they are named.")
    ] = None,
    json: Json = False,
) -> None:
    """Set a person's external id, groups or end date. An empty value clears it."""
    from visaged.enrolment.sheet.dates import parse_date
    from visaged.supervisor import editing

    changes = Changes()
    if external_id is not None:
        changes["external_id"] = external_id
    if groups:
        changes["groups"] = tuple(groups)
    if end_date is not None:
        changes["end_date"] = parse_date(end_date)
    if not changes:
        raise InputError("give --external-id, --groups or --end-date")
    with Gallery(settings.data_dir) as gallery:
        person = gallery.named(name)
    person = editing.edit(settings.data_dir, person, **changes)
    print_result(json, person.as_record(), described(person))


def merge(
    settings: "Settings",
    duplicate: Annotated[str, Argument(help="The record that goes: a name, external id or id.")],
    into: Annotated[str, Option(metavar="NAME", help="The record that stays, with its name and end date.")],
    json: Json = False,
) -> None:
    """Make one person of two records: pictures, groups and past visits. It cannot be undone."""
    from visaged.supervisor import editing

    with Gallery(settings.data_dir) as gallery:
        gone, survivor = gallery.named(duplicate), gallery.named(into)
    concerns(gone.id, survivor.id)
    survivor = editing.merge(settings.data_dir, gone, survivor)
    sentence = f"Merged {gone.label} into {described(survivor)}."
    print_result(json, {**survivor.as_record(), "merged": gone.id}, sentence)


def access_request(
    settings: "Settings",
    name: Name,
    file: Annotated[Path, Argument(help="The ZIP file to write.")],
    json: Json = False,
) -> None:
    """Gather all that is held about a person in one file, to give to them."""
    from visaged.supervisor.access_request import gather_to

    with Gallery(settings.data_dir) as gallery:
        person = gallery.named(name)
    gather_to(settings, person, file)
    sentence = f"Wrote what is held about {person.label} to {file}. Look through it before you hand it over."
    print_result(json, {**person.as_field(), "file": str(file)}, sentence)
