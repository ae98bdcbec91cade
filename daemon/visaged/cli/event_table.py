"""Events as lines of a table, or of a spreadsheet."""

import csv
import sys
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from visaged.cli.output import print_json, results
from visaged.events import Event, PersonField

_HEADING = f"{'seq':>7}  {'time':19}  {'camera':12}  {'event':11}  who"
_STYLES = {
    "identified": "green",
    "stranger": "yellow",
    "spoof": "red",
    "corrected": "magenta",
    "camera_down": "red",
}
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")
_COLUMNS = (
    "seq,time,type,camera,person,person_id,previous,outcome,reason,distance,similarity,visit,"
    "live,face_seen,resembles"
)


def style_of(event: Event) -> str | None:
    return _STYLES.get(event["type"])


def print_events(events: Iterable[Event], json: bool) -> None:
    if not json:
        results.print(_HEADING, style="bold")
    for event in events:
        if json:
            print_json(event)
        else:
            results.print(_table_line(event), style=style_of(event))


def _table_line(event: Event) -> str:
    remarks = [
        f"was {name_of(event['previous']) or 'unnamed'}" if "previous" in event else "",
        f"resembles {name_of(event['resembles'])}" if event.get("resembles") else "",
        "no face seen" if event.get("face_seen") is False else "",
        event.get("reason", ""),
        "replayed" if event.get("replayed") else "",
        "not in the journal" if event.get("durable") is False else "",
    ]
    who = name_of(event.get("person")) or event.get("outcome", "")
    detail = f"{who} ({', '.join(filter(None, remarks))})".lstrip() if any(remarks) else who
    when = datetime.fromtimestamp(event["time"])
    line = f"{event['seq']:7}  {when:%F %T}  {event['camera'] or '':12}  {event['type']:11}  {detail}"
    return one_line(line)


def print_csv(events: Iterable[Event]) -> None:
    write_csv(_COLUMNS, map(_row, events))


def _row(event: Event) -> dict[str, object]:
    person = event.get("person")
    return {
        **event,
        "time": iso_time(event["time"]),
        "person": name_of(person),
        "person_id": person and person["id"],
        "previous": name_of(event.get("previous")),
        "resembles": name_of(event.get("resembles")),
    }


def write_csv(columns: str, rows: Iterable[Mapping[str, object]]) -> None:
    names = columns.split(",")
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(names)
    writer.writerows([_inert(row.get(name)) for name in names] for row in rows)


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).astimezone().isoformat(timespec="milliseconds")


def one_line(text: str) -> str:
    """A reason can quote a camera, whose text may hold terminal escapes."""
    return text.translate(_CONTROLS).rstrip()


def name_of(person: PersonField | None) -> str:
    return (person.get("name") or "(forgotten)") if person else ""


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
