"""Events as lines of a table, or of a spreadsheet."""

import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from visaged.cli.output import print_json_lines, print_lines, results
from visaged.cli.spreadsheet import LINE_END, Cells, IsoTimes, cell, write_heading
from visaged.events import Event, PersonField

if TYPE_CHECKING:
    from visaged.journal.outline import Outlines

_HEADING = f"{'seq':>7}  {'time':19}  {'camera':12}  {'event':11}  who"
_STYLES = {
    "identified": "green",
    "stranger": "yellow",
    "spoof": "red",
    "corrected": "magenta",
    "camera_down": "red",
}
_FORGOTTEN = "(forgotten)"
_CONTROLS = dict.fromkeys([*range(32), *range(127, 160)], " ")
_COLUMNS = (
    "seq,time,type,camera,person,person_id,previous,outcome,reason,distance,similarity,visit,"
    "live,face_seen,resembles"
)


def style_of(event: Event) -> str | None:
    return _STYLES.get(event["type"])


def print_events(events: Iterable[Event], json: bool, live: bool = True) -> None:
    """`live` events are printed as they come, even into a pipe."""
    if json:
        print_json_lines(events, live)
    else:
        results.print(_HEADING, style="bold")
        print_lines(((_table_line(event), style_of(event)) for event in events), live)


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
    when = datetime.fromtimestamp(event["time"]).isoformat(" ", "seconds")
    line = f"{event['seq']:7}  {when}  {event['camera'] or '':12}  {event['type']:11}  {detail}"
    return one_line(line)


def print_csv(batches: Iterable["Outlines"]) -> None:
    write_heading(_COLUMNS)
    for batch in batches:
        sys.stdout.write("".join(_csv_lines(batch)))


def _csv_lines(batch: "Outlines") -> Iterator[str]:
    cells, iso_time, blank = Cells(), IsoTimes().of, cell(None)
    names = {person_id: cell(name or _FORGOTTEN) for person_id, name in batch.names.items()}
    people = {person_id: f"{name},{cell(person_id)}" for person_id, name in names.items()}
    nobody = f"{blank},{blank}"
    for event in batch.events:
        who = people[event.person.id] if event.person else nobody
        if event.type == "forgotten" and event.person:  # it may be written before the name is erased
            who = f"{cell(_FORGOTTEN)},{cell(event.person.id)}"
        previous = names[event.previous.id] if event.previous else blank
        resembles = names[event.resembles.id] if event.resembles else blank
        distance = blank if event.distance is None else repr(event.distance)
        similarity = blank if event.similarity is None else repr(event.similarity)
        yield (
            f'{event.seq},"{iso_time(event.time)}",{cells[event.type]},{cells[event.camera]},{who},{previous},'
            f"{cells[event.outcome]},{cells[event.reason]},{distance},{similarity},{cells[event.visit]},"
            f"{cells[event.live]},{cells[event.face_seen]},{resembles}{LINE_END}"
        )


def one_line(text: str) -> str:
    """A reason can quote a camera, whose text may hold terminal escapes."""
    return (text if text.isprintable() else text.translate(_CONTROLS)).rstrip()


def name_of(person: PersonField | None) -> str:
    return (person.get("name") or _FORGOTTEN) if person else ""
