"""`events`."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast, get_args

from typer import Option

from visaged.cli.event_table import print_events
from visaged.cli.options import Json
from visaged.cli.output import remarks
from visaged.errors import InputError, SettingsError
from visaged.events import EventType

if TYPE_CHECKING:
    from visaged.settings.root import Settings


Types = Annotated[list[str] | None, Option("--type", help="Only events of this type. May be repeated.")]
Camera = Annotated[str | None, Option(help="Only this camera's events.")]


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
    wanted = event_types(types) or get_args(EventType)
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
        print_events(itertools.islice(subscriber, count), json)


def event_types(given: list[str] | None) -> tuple[EventType, ...]:
    names = tuple(name.strip().lower() for each in given or () for name in each.split(","))
    for name in names:
        if name not in get_args(EventType):
            raise InputError(f"there is no event type {name!r}: use {', '.join(get_args(EventType))}")
    return cast(tuple[EventType, ...], names)
