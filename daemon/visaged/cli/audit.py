"""`audit`."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Option

from visaged.access.entries import Action, AuditOutcome
from visaged.cli.options import Json
from visaged.cli.output import print_json_lines, print_lines, printable, remarks
from visaged.errors import InputError

if TYPE_CHECKING:
    from visaged.access.audit import AuditRecord
    from visaged.settings.root import Settings

_TABLE_ROWS = 100
_SUBJECTS_SHOWN = 4
_STYLES = {"refused": "yellow", "failed": "red"}


def audit(
    settings: "Settings",
    person: Annotated[str | None, Option(help="Only what concerned this name, external id or id.")] = None,
    actor: Annotated[str | None, Option(help="Only what this token or system user did.")] = None,
    action: Annotated[str | None, Option(help=f"Only one of: {', '.join(get_args(Action))}.")] = None,
    outcome: Annotated[str | None, Option(help=f"Only one of: {', '.join(get_args(AuditOutcome))}.")] = None,
    since: Annotated[str | None, Option(help="From when: 2h, yesterday, 14:30, 2025-03-01...")] = None,
    until: Annotated[str | None, Option(help="Up to when. A bare day is included.")] = None,
    limit: Annotated[
        int | None,
        Option(min=0, max=10**9, help=f"Only the newest so many; 0 for all. A table has {_TABLE_ROWS}."),
    ] = None,
    json: Json = False,
) -> None:
    """List who did or tried what, and when."""
    from visaged.access.audit import AuditLog, AuditQuery
    from visaged.cli.times import parse_time
    from visaged.gallery.store import Gallery

    now = datetime.now()
    start = None if since is None else parse_time(since, now)
    end = None if until is None else parse_time(until, now, at_end=True)
    if start is not None and end is not None and start > end:
        raise InputError(f"--since {since} is later than --until {until}")
    kinds = _one_of("action", action, Action), _one_of("outcome", outcome, AuditOutcome)
    if limit is None:
        limit = 0 if json else _TABLE_ROWS
    with Gallery(settings.data_dir) as gallery, AuditLog(settings.data_dir) as log:
        merged = gallery.merged()
        if person is not None and person not in [*merged, *gallery.forgotten()]:
            person = gallery.named(person).id
        query = AuditQuery(person, actor and printable(actor), *kinds, start, end)
        found = log.search(query, gallery.names(), limit + 1 if limit else -1, merged)
    shown = reversed(found[: limit or None])
    if json:
        print_json_lines(shown)
    else:
        print_lines((printable(_line(record)), _STYLES.get(record["outcome"])) for record in shown)
    if not found:
        remarks.print("No entries match.")
    elif 0 < limit < len(found):
        remarks.print(f"These are the newest {limit}. `--limit 0` lists all.", style="dim")


def _one_of(option: str, given: str | None, literal: object) -> Any:
    if given is not None and given.lower() not in get_args(literal):
        raise InputError(f"there is no {option} {given!r}: use {', '.join(get_args(literal))}")
    return given and given.lower()


def _line(record: "AuditRecord") -> str:
    actor = record["actor"] or record["address"] or "unknown"
    if record["sudo_user"]:
        actor = f"{record['sudo_user']} as {actor}"
    subjects = [each["name"] or "(forgotten)" for each in record["people"]]
    subjects += [f"{each['kind']} {each['id']}" for each in record["things"]]
    if len(subjects) > _SUBJECTS_SHOWN:
        subjects[_SUBJECTS_SHOWN:] = [f"and {len(subjects) - _SUBJECTS_SHOWN} more"]
    repeats = f" ({record['count']} times)" if record["count"] > 1 else ""
    when = datetime.fromtimestamp(record["time"]).isoformat(" ", "seconds")
    what = record["operation"] + repeats
    line = f"{when}  {actor:16}  {record['via']:7}  {record['outcome']:7}  {what:20}"
    return f"{line}  {', '.join(subjects)}".rstrip()
