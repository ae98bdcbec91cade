"""Events as lines of a table, or of a spreadsheet."""

import csv
import sys
from collections.abc import Iterable
from datetime import datetime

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
        f"was {_name(event['previous']) or 'unnamed'}" if "previous" in event else "",
        f"resembles {_name(event['resembles'])}" if event.get("resembles") else "",
        "no face seen" if event.get("face_seen") is False else "",
        event.get("reason", ""),
        "replayed" if event.get("replayed") else "",
        "not in the journal" if event.get("durable") is False else "",
    ]
    who = _name(event.get("person")) or event.get("outcome", "")
    detail = f"{who} ({', '.join(filter(None, remarks))})".lstrip() if any(remarks) else who
    when = datetime.fromtimestamp(event["time"])
    line = f"{event['seq']:7}  {when:%F %T}  {event['camera'] or '':12}  {event['type']:11}  {detail}"
    # A reason can quote a camera, whose text may hold terminal escapes.
    return line.translate(dict.fromkeys([*range(32), *range(127, 160)], " ")).rstrip()


def print_csv(events: Iterable[Event]) -> None:
    writer = csv.DictWriter(
        sys.stdout, _COLUMNS.split(","), extrasaction="ignore", quoting=csv.QUOTE_NONNUMERIC
    )
    writer.writeheader()
    for event in events:
        person = event.get("person")
        row = {
            **event,
            "time": datetime.fromtimestamp(event["time"]).astimezone().isoformat(timespec="milliseconds"),
            "person": _name(person),
            "person_id": person and person["id"],
            "previous": _name(event.get("previous")),
            "resembles": _name(event.get("resembles")),
        }
        writer.writerow({column: _inert(value) for column, value in row.items()})


def _name(person: PersonField | None) -> str:
    return (person.get("name") or "(forgotten)") if person else ""


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
