"""Visits, and each person's days, as lines of a table, of a spreadsheet or of JSON."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Literal

from visaged.cli.event_table import name_of, one_line
from visaged.cli.output import print_json_lines, results
from visaged.cli.spreadsheet import IsoTimes, write_csv
from visaged.events import VisitSummary

if TYPE_CHECKING:
    from visaged.journal.search import DaySeen

Form = Literal["table", "csv", "json"]

_ID_SHOWN = 8  # letters; `visaged correct` takes the start of an id
_VISIT_HEADING = f"{'visit':{_ID_SHOWN}}  {'began':19}  {'for':>8}  {'camera':12}  who"
_VISIT_COLUMNS = (
    "visit,started,last_seen,seconds,camera,outcome,person,person_id,open,distance,similarity,"
    "live,face_seen,spoof,resembles"
)
_DAY_HEADING = f"{'day':10}  {'first':8}  {'at':12}  {'last':8}  {'at':12}  visits  who"
_DAY_COLUMNS = "day,person,person_id,first,first_camera,last,last_camera,visits,external_id"


def print_visits(visits: Iterable[VisitSummary], form: Form) -> None:
    if form == "csv":
        write_csv(_VISIT_COLUMNS, map(partial(_visit_row, IsoTimes()), visits))
    elif form == "json":
        print_json_lines(visits)
    else:
        _print_table(_VISIT_HEADING, map(_visit_line, visits))


def print_days(days: Sequence["DaySeen"], form: Form) -> None:
    if form == "csv":
        write_csv(_DAY_COLUMNS, map(partial(_day_row, IsoTimes()), days))
    elif form == "json":
        print_json_lines(day._asdict() for day in days)
    else:
        _print_table(_DAY_HEADING, map(_day_line, days))


def _print_table(heading: str, lines: Iterable[str]) -> None:
    for number, line in enumerate(lines):
        if not number:
            results.print(heading, style="bold")
        print(one_line(line))  # Rich would take minutes over a year of them


def _seconds(visit: VisitSummary) -> float:
    return max(0.0, round(visit["time"] - visit["started"], 3))


def _visit_line(visit: VisitSummary) -> str:
    who = name_of(visit["person"]) or ("spoof" if visit["spoof"] else visit["outcome"])
    if visit["resembles"]:
        who += f" (resembles {name_of(visit['resembles'])})"
    elif not visit["face_seen"]:
        who += " (no face seen)"
    length = "open" if visit["open"] else str(timedelta(seconds=round(_seconds(visit))))
    began = datetime.fromtimestamp(visit["started"]).isoformat(" ", "seconds")
    return f"{visit['visit'][:_ID_SHOWN]:{_ID_SHOWN}}  {began}  {length:>8}  {visit['camera']:12}  {who}"


def _visit_row(times: IsoTimes, visit: VisitSummary) -> dict[str, object]:
    person = visit["person"]
    return {
        **visit,
        "started": times.of(visit["started"]),
        "last_seen": times.of(visit["time"]),
        "seconds": _seconds(visit),
        "person": name_of(person),
        "person_id": person and person["id"],
        "resembles": name_of(visit["resembles"]),
    }


def _day_line(day: "DaySeen") -> str:
    first, last = (datetime.fromtimestamp(each).time().isoformat("seconds") for each in (day.first, day.last))
    sightings = f"{first}  {day.first_camera:12}  {last}  {day.last_camera:12}"
    external_id = f" ({day.person['external_id']})" if "external_id" in day.person else ""
    return f"{day.day}  {sightings}  {day.visits:6}  {name_of(day.person)}{external_id}"


def _day_row(times: IsoTimes, day: "DaySeen") -> dict[str, object]:
    return day._asdict() | {
        "person": name_of(day.person),
        "person_id": day.person["id"],
        "external_id": day.person.get("external_id"),
        "first": times.of(day.first),
        "last": times.of(day.last),
    }
