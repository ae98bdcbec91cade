"""`correct`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from visaged.cli.options import Json
from visaged.cli.output import print_result
from visaged.errors import InputError

if TYPE_CHECKING:
    from visaged.settings.root import Settings


def correct(
    settings: "Settings",
    visit: Annotated[str, Argument(help="Its id, or the start of that, from `visaged history --visits`.")],
    name: Annotated[str | None, Argument(help="The enrolled person whom it shows.")] = None,
    no_name: Annotated[bool, Option("--no-name", help="Withdraw its name.")] = False,
    json: Json = False,
) -> None:
    """Name a past visit, rename it, or withdraw its name."""
    from visaged.gallery.store import Gallery
    from visaged.supervisor import corrections

    if no_name == (name is not None):
        raise InputError("give either a name or --no-name")
    with Gallery(settings.data_dir) as gallery:
        person = None if name is None else gallery.named(name)
    corrected = corrections.correct(settings, visit, person)
    now = f"is now {person.name}'s" if person else "now has no name"
    print_result(json, dict(corrected), f"The visit at {corrected['camera']} {now}.")
