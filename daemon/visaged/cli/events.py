"""`events`, `history` and `keygen`."""

import itertools
import re
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast, get_args

from typer import Argument, Option, Typer

from visaged.cli.event_table import HEADING, print_csv, style_of, table_line
from visaged.cli.options import Json, with_settings
from visaged.cli.output import print_json, remarks, results
from visaged.errors import InputError, SettingsError
from visaged.events import Event, EventType

if TYPE_CHECKING:
    from visaged.journal.store import Journal
    from visaged.settings.root import Settings

commands = Typer()

Types = Annotated[list[str] | None, Option("--type", help="Only events of this type. May be repeated.")]
Camera = Annotated[str | None, Option(help="Only this camera's events.")]

_TABLE_ROWS = 100


@commands.command()
@with_settings
def events(
    settings: "Settings",
    since: Annotated[
        int | None, Option(min=0, metavar="SEQ", help="Start after this event, not now.")
    ] = None,
    types: Types = None,
    camera: Camera = None,
    count: Annotated[int | None, Option(min=1, help="End after this many events.")] = None,
    endpoint: Annotated[str | None, Option("--events", help="The daemon's events endpoint.")] = None,
    requests: Annotated[str | None, Option(help="Its request endpoint, to fetch missed events.")] = None,
    server_key: Annotated[Path | None, Option(help="For CURVE: the daemon's .key file.")] = None,
    client_key: Annotated[Path | None, Option(help="For CURVE: this client's .key_secret file.")] = None,
    json: Json = False,
) -> None:
    """Print a running daemon's events as they happen."""
    from visaged.client.requests import Keys
    from visaged.client.subscriber import Subscriber

    if bool(server_key) != bool(client_key):
        raise SettingsError("--server-key and --client-key go together: give both")
    guarded = settings.events.server_key and str(settings.events.endpoint).startswith("tcp://")
    if guarded and not (endpoint or client_key):
        raise SettingsError("the daemon's endpoint needs CURVE: give --server-key and --client-key")
    wanted = _event_types(types) or get_args(EventType)
    with Subscriber(
        endpoint,
        requests,
        topics=[f"{kind}/{camera}/" if camera else f"{kind}/" for kind in wanted] if types or camera else (),
        since=since,
        on_gap=lambda gap: remarks.print(f"visaged: {gap}", style="yellow"),
        keys=Keys(server_key, client_key) if server_key and client_key else None,
        settings=settings,
    ) as subscriber:
        state = "listening to" if subscriber.answered else "no reply from a daemon yet; waiting for events on"
        remarks.print(f"{state} {subscriber.endpoint}", style="dim")
        _show(itertools.islice(subscriber, count), json)


@commands.command()
@with_settings
def history(
    settings: "Settings",
    person: Annotated[str | None, Option(help="Only this person's events, by name or id.")] = None,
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
    from visaged.journal.search import Query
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
        query = Query(person_id, camera, _event_types(types), since=start, until=end)
        newest = journal.matches(query, limit + 1 if limit else -1)
        found = journal.fetch(sorted(newest[: limit or None]))
        if csv:
            print_csv(found)
        elif json or newest:
            _show(found, json)
        else:
            remarks.print("No events match.")
    if 0 < limit < len(newest):
        remarks.print(f"These are the newest {limit}. `--limit 0` lists all.", style="dim")


@commands.command()
@with_settings
def keygen(
    settings: "Settings",
    names: Annotated[list[str] | None, Argument(help="One for each pair. Default: server client.")] = None,
    folder: Annotated[Path, Option(help="Where to write NAME.key and NAME.key_secret.")] = Path(),
    json: Json = False,
) -> None:
    """Make CURVE keys, which a ZeroMQ endpoint beyond loopback needs."""
    from visaged.client.curve import generate_keys

    for name in names or ("server", "client"):
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"{name!r} cannot name a key: use letters, digits, - and _")
        files = generate_keys(folder.absolute(), name)
        if json:
            print_json({"name": name, "public": str(files.public), "secret": str(files.secret)})
        else:
            results.print(f"{name}: public key {files.public}, secret key {files.secret}")
    if not json:
        remarks.print(
            "Set events.server_key to the server's secret key, and events.client_keys to the clients' public "
            "keys. Each client needs its own secret key and the server's public key."
        )


def _event_types(given: list[str] | None) -> tuple[EventType, ...]:
    names = tuple(name.strip().lower() for each in given or () for name in each.split(","))
    for name in names:
        if name not in get_args(EventType):
            raise InputError(f"there is no event type {name!r}: use {', '.join(get_args(EventType))}")
    return cast(tuple[EventType, ...], names)


def _person_id(name_or_id: str, settings: "Settings", journal: "Journal") -> str:
    from visaged.gallery.store import Gallery

    with Gallery(settings.data_dir) as gallery:
        if enrolled := gallery.find(name_or_id):
            return enrolled.id
        if name_or_id in [*(each.id for each in gallery.people()), *gallery.forgotten()]:
            return name_or_id
        # The journal may be a copy that has no gallery beside it.
        named = (each for each in journal.people() if name_or_id in (each.id, each.name))
        return (next(named, None) or gallery.named(name_or_id)).id


def _show(events: Iterable[Event], json: bool) -> None:
    if not json:
        results.print(HEADING, style="bold")
    for event in events:
        if json:
            print_json(event)
        else:
            results.print(table_line(event), style=style_of(event))
