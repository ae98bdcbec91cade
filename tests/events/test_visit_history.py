"""`history --visits` and `--daily`, and periods."""

import csv
import io
import json
from datetime import datetime

import pytest

from tests.events.support import ONE, TWO, event, extend
from visaged.cli.history import history
from visaged.cli.times import parse_period, parse_time
from visaged.errors import InputError, SettingsError
from visaged.events import Person, forgotten_event
from visaged.journal.store import Journal

pytestmark = pytest.mark.usefixtures("berlin")

FORMULA = Person("c3", "=1+1", "E7")
NOW = datetime(2025, 3, 30, 12)  # a Sunday, on which the clocks went forward


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("typed", "start", "end"),
    [
        ("Last night", "2025-03-29T18:00+01", "2025-03-30T06:00+02"),
        ("tonight", "2025-03-30T18:00+02", "2025-03-31T06:00+02"),
        ("friday night", "2025-03-28T18:00+01", "2025-03-29T06:00+01"),
        ("this morning", "2025-03-30T00:00+01", "2025-03-30T12:00+02"),
        ("yesterday evening", "2025-03-29T18:00+01", "2025-03-30T00:00+01"),
        ("today", "2025-03-30T00:00+01", "2025-03-31T00:00+02"),
        ("last sunday", "2025-03-23T00:00+01", "2025-03-24T00:00+01"),
        ("this week", "2025-03-24T00:00+01", "2025-03-31T00:00+02"),
        ("last week", "2025-03-17T00:00+01", "2025-03-24T00:00+01"),
        ("last weekend", "2025-03-22T00:00+01", "2025-03-24T00:00+01"),
        ("last month", "2025-02-01T00:00+01", "2025-03-01T00:00+01"),
        ("this month", "2025-03-01T00:00+01", "2025-04-01T00:00+02"),
        ("last year", "2024-01-01T00:00+01", "2025-01-01T00:00+01"),
        ("february", "2025-02-01T00:00+01", "2025-03-01T00:00+01"),
        ("the last hour", "2025-03-30T11:00+02", "2025-03-30T12:00+02"),
        ("last 24 hours", "2025-03-29T11:00+01", "2025-03-30T12:00+02"),
        ("past month", "2025-02-28T12:00+01", "2025-03-30T12:00+02"),
        ("last 2 months", "2025-01-30T12:00+01", "2025-03-30T12:00+02"),
    ],
)
def test_periods(typed, start, end):
    assert parse_period(typed, NOW) == (seconds(start), seconds(end))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("last night at 11", "2025-03-29T23:00+01"),
        ("last night 1:30", "2025-03-30T01:30+01"),
        ("last night at 4am", "2025-03-30T04:00+02"),
        ("yesterday afternoon at 3", "2025-03-29T15:00+01"),
    ],
)
def test_an_hour_of_a_period_is_a_moment(typed, meant):
    assert parse_time(typed, NOW) == seconds(meant)
    with pytest.raises(InputError, match="is a moment"):
        parse_period(typed, NOW)


def stay(visit, person, camera, began, ended):
    common = {"camera": camera, "visit": visit * 32}
    yield event("appeared", None, time=seconds(began), **common)
    yield event("left", person, time=seconds(ended), outcome="known" if person else "stranger", **common)


@pytest.fixture
def printed(settings, capsys):
    with Journal(settings.data_dir) as journal:
        extend(
            journal,
            [
                *stay("b", ONE, "yard", "2025-03-29T17:00+01", "2025-03-29T17:01+01"),
                *stay("a", ONE, "door", "2025-03-29T08:00+01", "2025-03-29T08:00:05+01"),
                *stay("c", ONE, "door", "2025-03-29T20:00+01", "2025-03-29T20:01+01"),
                *stay("d", None, "door", "2025-03-30T09:00+02", "2025-03-30T09:01+02"),
                *stay("e", FORMULA, "door", "2025-03-30T23:58+02", "2025-03-31T00:03+02"),
                event("corrected", TWO, visit="c" * 32, time=seconds("2025-03-29T20:01+01"), past=True),
            ],
        )

    def printed(**options):
        history(settings, **options)
        return capsys.readouterr().out

    return printed


def test_visits_are_listed_by_their_start_as_corrected(printed):
    _, *lines = printed(visits=True, limit=4).splitlines()
    assert [line[:8] for line in lines] == [letter * 8 for letter in "bcde"]
    assert lines[1] == f"cccccccc  2025-03-29 20:00:00   0:01:00  door          {TWO.name}"
    own = map(json.loads, printed(visits=True, json=True, person=ONE.name).splitlines())
    assert [each["visit"][0] for each in own] == ["a", "b"]
    rows = csv.DictReader(io.StringIO(printed(visits=True, csv=True, during="2025-03-30", camera="door")))
    assert [(row["outcome"], row["person"], row["seconds"]) for row in rows] == [
        ("stranger", "", "60.0"),
        ("known", "'=1+1", "300.0"),
    ]


def test_each_persons_first_and_last_sighting_of_each_local_day(printed):
    rows = list(csv.DictReader(io.StringIO(printed(daily=True, csv=True))))
    assert [row["external_id"] for row in rows] == ["", "", "E7", "E7"]
    assert [(row["person"], row["first"][5:16], row["last"][5:19], row["last_camera"]) for row in rows] == [
        (ONE.name, "03-29T08:00", "03-29T17:01:00", "yard"),
        (TWO.name, "03-29T20:00", "03-29T20:01:00", "door"),
        ("'=1+1", "03-30T23:58", "03-30T23:59:59", "door"),
        ("'=1+1", "03-31T00:00", "03-31T00:03:00", "door"),
    ]
    (day,) = map(json.loads, printed(daily=True, json=True, during="2025-03-30").splitlines())
    assert (day["day"], day["person"], day["visits"]) == ("2025-03-30", FORMULA.as_field(), 1)
    assert printed(daily=True).splitlines()[1].split()[:6] == [
        "2025-03-29",
        "08:00:00",
        "door",
        "17:01:00",
        "yard",
        "2",
    ]


def test_the_newest_days_are_the_end_of_all_days(printed, settings):
    with Journal(settings.data_dir) as journal:
        long_stay = stay("f", TWO, "hall", "2025-03-25T12:00+01", "2025-03-31T09:00+02")
        extend(journal, [*long_stay, *stay("g", ONE, "door", "2025-03-31T19:00+02", "2025-03-31T19:01+02")])
    everything = printed(daily=True, json=True).splitlines()
    assert len(everything) == 11
    for limit in range(1, 13):
        assert printed(daily=True, json=True, limit=limit).splitlines() == everything[-limit:]


def test_a_spreadsheet_of_events_has_each_field_that_json_has(printed, settings):
    spoof = {
        "visit": "f" * 32,
        "live": False,
        "resembles": FORMULA.as_field(),
        "distance": 0,
        "similarity": 1.0,
    }
    with Journal(settings.data_dir) as journal:
        extend(
            journal,
            [
                event("spoof", None, **spoof),
                event("corrected", ONE, visit="f" * 32, previous=TWO.as_field(), face_seen=True),
                {"type": "camera_down", "time": 5, "camera": "door", "reason": ' @"no", it\nsaid'},
                forgotten_event(TWO.id, None),
            ],
        )
        journal.redact(TWO.id)
    rows = list(csv.DictReader(io.StringIO(printed(csv=True))))
    events = list(map(json.loads, printed(json=True).splitlines()))
    assert len(rows) == len(events) == 15
    for row, whole in zip(rows, events, strict=True):
        assert datetime.fromisoformat(row.pop("time")).timestamp() == pytest.approx(whole["time"], abs=0.002)
        assert row.pop("person_id") == (whole.get("person") or {}).get("id", "")
        for column, text in row.items():
            value = whole.get(column)
            value = (value.get("name") or "(forgotten)") if isinstance(value, dict) else value
            guard = "'" if str(value).startswith(("=", " @")) else ""
            assert text == ("" if value is None else f"{guard}{value}")


def test_options_that_cannot_go_together_are_refused(printed):
    for options in (
        {"visits": True, "daily": True},
        {"daily": True, "types": ["left"]},
        {"during": "2h", "until": "1h"},
    ):
        with pytest.raises(SettingsError):
            printed(**options)
