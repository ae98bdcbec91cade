"""`history`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Option

from visaged.access.entries import concerns
from visaged.cli.event_table import print_csv, print_events
from visaged.cli.events import Camera, Types, event_types
from visaged.cli.options import Json
from visaged.cli.output import remarks
from visaged.cli.visit_table import Form, print_days, print_visits
from visaged.errors import InputError, SettingsError

if TYPE_CHECKING:
    from visaged.events import Query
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
    since: Annotated[str | None, Option(help="From when: 2h, last night, 14:30, 2025-03-01...")] = None,
    until: Annotated[str | None, Option(help="Up to when. A day or a period is included.")] = None,
    during: Annotated[str | None, Option(help="A period: last night, friday, last month...")] = None,
    visits: Annotated[bool, Option("--visits", help="List visits in place of events.")] = False,
    daily: Annotated[
        bool, Option("--daily", help="List each person's first and last sighting of each day.")
    ] = False,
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
    """Search past events, visits, or each person's days. The oldest comes first."""
    from visaged.events import Query
    from visaged.journal.store import Journal

    if json and csv:
        raise SettingsError("choose one of --json and --csv")
    if visits and daily:
        raise SettingsError("choose one of --visits and --daily")
    if types and (visits or daily):
        raise SettingsError("--type narrows events, so it cannot go with --visits or --daily")
    start, end = _bounds(since, until, during)
    if limit is None:
        limit = 0 if json or csv else _TABLE_ROWS
    form: Form = "json" if json else "csv" if csv else "table"
    with Journal(settings.data_dir) as journal:
        person_id = None if person is None else _person_id(person, settings, journal)
        concerns(*filter(None, [person_id]))
        query = Query(person_id, camera, event_types(types), since=start, until=end)
        noun, listing = (
            ("visits", _visits) if visits else ("sightings", _days) if daily else ("events", _events)
        )
        found = listing(journal, query, limit, form)
    if not found and form == "table":
        remarks.print(f"No {noun} match.")
    if 0 < limit < found:
        remarks.print(f"These are the newest {limit}. `--limit 0` lists all.", style="dim")


def _events(journal: "Journal", query: "Query", limit: int, form: Form) -> int:
    """As the next two, it prints the newest, and returns more than `limit` if there are more."""
    seqs = journal.matches_by_seq(query, limit or -1)
    if form == "csv":
        print_csv(journal.outlines(seqs))
    elif seqs:
        print_events(journal.fetch(seqs), form == "json", live=False)
    return len(journal.matches(query, limit + 1) if limit else seqs)


def _visits(journal: "Journal", query: "Query", limit: int, form: Form) -> int:
    newest = journal.visit_matches(query, limit + 1 if limit else -1)
    print_visits(journal.fetch_visits(newest[: limit or None][::-1]), form)
    return len(newest)


def _days(journal: "Journal", query: "Query", limit: int, form: Form) -> int:
    days = journal.days_seen(query, limit + 1 if limit else 0)
    print_days(days[-limit:], form)
    return len(days)


def _bounds(since: str | None, until: str | None, during: str | None) -> tuple[float | None, float | None]:
    from visaged.cli.times import parse_period, parse_time

    now = datetime.now()
    if during is not None:
        if (since, until) != (None, None):
            raise SettingsError("--during stands in place of --since and --until")
        return parse_period(during, now)
    start = None if since is None else parse_time(since, now)
    end = None if until is None else parse_time(until, now, at_end=True)
    if start is not None and end is not None and start > end:
        raise InputError(f"--since {since} is later than --until {until}")
    return start, end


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
