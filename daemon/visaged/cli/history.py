"""`history`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Option

from visaged.cli.event_table import print_csv, print_events
from visaged.cli.events import Camera, Types, event_types
from visaged.cli.options import Json
from visaged.cli.output import remarks
from visaged.errors import InputError, SettingsError

if TYPE_CHECKING:
    from visaged.journal.store import Journal
    from visaged.settings.root import Settings


_TABLE_ROWS = 100


def history(
    settings: "Settings",
    person: Annotated[
        str | None, Option(help="Only this person's events, by name, external id or id.")
    ] = None,
    camera: Camera = None,
    types: Types = None,
    since: Annotated[str | None, Option(help="From when: 2h, yesterday, 14:30, 2025-03-01...")] = None,
    until: Annotated[str | None, Option(help="Up to when. A bare day is included.")] = None,
    limit: Annotated[
        int | None,
        Option(
            min=0,
            max=10**9,
            help=f"Only the newest so many; 0 for all. A table has {_TABLE_ROWS} unless told.",
        ),
    ] = None,
    json: Json = False,
    csv: Annotated[bool, Option("--csv", help="Print CSV that is safe to open in a spreadsheet.")] = False,
) -> None:
    """Search past events. They are listed in the order in which they were published."""
    from visaged.cli.times import parse_time
    from visaged.events import Query
    from visaged.journal.store import Journal

    if json and csv:
        raise SettingsError("choose one of --json and --csv")
    now = datetime.now()
    start = None if since is None else parse_time(since, now)
    end = None if until is None else parse_time(until, now, at_end=True)
    if start is not None and end is not None and start > end:
        raise InputError(f"--since {since} is later than --until {until}")
    if limit is None:
        limit = 0 if json or csv else _TABLE_ROWS
    with Journal(settings.data_dir) as journal:
        person_id = None if person is None else _person_id(person, settings, journal)
        query = Query(person_id, camera, event_types(types), since=start, until=end)
        newest = journal.matches(query, limit + 1 if limit else -1)
        found = journal.fetch(sorted(newest[: limit or None]))
        if csv:
            print_csv(found)
        elif json or newest:
            print_events(found, json)
        else:
            remarks.print("No events match.")
    if 0 < limit < len(newest):
        remarks.print(f"These are the newest {limit}. `--limit 0` lists all.", style="dim")


def _person_id(name_or_id: str, settings: "Settings", journal: "Journal") -> str:
    from visaged.gallery.store import Gallery

    with Gallery(settings.data_dir) as gallery:
        if enrolled := gallery.find(name_or_id):
            return enrolled.id
        if survivor := gallery.merged().get(name_or_id):
            return survivor
        if name_or_id in gallery.forgotten():
            return name_or_id
        # The journal may be a copy that has no gallery beside it.
        named = (each for each in journal.people() if name_or_id in (each.id, each.name))
        return (next(named, None) or gallery.named(name_or_id)).id
