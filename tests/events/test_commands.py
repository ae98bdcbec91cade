import csv
import io
import json
import stat
import subprocess
import time
from datetime import datetime

import pytest

from tests.commands import Visaged
from tests.events.support import ONE, TWO, append, camera_event, event, extend, publisher_in, seqs
from tests.servers import free_port
from visaged.cli.times import parse_time
from visaged.errors import InputError
from visaged.events import Person
from visaged.journal.store import Journal

FORMULA = Person("c3", '=1+1;"[red]é",x')
NOW = datetime(2025, 3, 5, 12, 0)  # a Wednesday


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("now", "2025-03-05T12:00+01"),
        ("2h", "2025-03-05T10:00+01"),
        ("-1h30m", "2025-03-05T10:30+01"),
        (" 90 Minutes ago ", "2025-03-05T10:30+01"),
        ("1.5 days", "2025-03-04T00:00+01"),
        ("1w", "2025-02-26T12:00+01"),
        ("today", "2025-03-05T00:00+01"),
        ("Yesterday at 6pm", "2025-03-04T18:00+01"),
        ("friday 9:15", "2025-02-28T09:15+01"),
        ("9 am", "2025-03-05T09:00+01"),
        ("14:30", "2025-03-05T14:30+01"),
        ("2025-03-01", "2025-03-01T00:00+01"),
        ("2024/7/1 8:00", "2024-07-01T08:00+02"),
        ("2025-03-01T14:30:00.5Z", "2025-03-01T14:30:00.5Z"),
        ("2025-03-01 14:30 GMT+2", "2025-03-01T14:30+02"),
        ("1 March 2025", "2025-03-01T00:00+01"),
        ("Mar 1", "2025-03-01T00:00+01"),
        ("24 Dec", "2024-12-24T00:00+01"),
        ("Sat, 01 Mar 2025 14:30:00 +0000", "2025-03-01T14:30Z"),
        ("25.02.2025", "2025-02-25T00:00+01"),
        ("2/25/2025 2:30 PM", "2025-02-25T14:30+01"),
        ("1740787200", "2025-03-01T00:00Z"),
    ],
)
def test_times_as_people_type_them(berlin, typed, meant):
    assert parse_time(typed, NOW) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2025-03-01", "2025-03-02"),
        ("yesterday", "2025-03-05"),
        ("2025-03-01 00:00", "2025-03-01"),
        ("feb 2025", "2025-03-01"),
    ],
)
def test_until_includes_the_whole_of_a_day_or_month(typed, meant):
    assert parse_time(typed, NOW, at_end=True) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize(
    "typed", ["", "5", "14.30", "soon", "3 fortnights", "2025-02-30", "14:30 XYZ", "9" * 400]
)
def test_what_is_no_time_is_refused(typed):
    with pytest.raises(InputError, match="is not a time"):
        parse_time(typed, NOW)


def test_an_ambiguous_date_is_not_guessed():
    with pytest.raises(InputError, match="2025-01-02 or 2025-02-01"):
        parse_time("01/02/2025", NOW)


@pytest.fixture(scope="module")
def history(tmp_path_factory, models):
    visaged = Visaged(tmp_path_factory.mktemp("data"), models)
    with Journal(visaged.data_dir) as journal:
        extend(journal, (camera_event(time=1_700_000_000 + n) for n in range(1100)))
        append(journal, event(time=time.time() - 7200))
        append(journal, event(camera="yard", visit="v2"))
        append(journal, event("corrected", TWO, "yard", "v2", previous=ONE.as_field()))
        append(journal, event(person=FORMULA, visit="v3"))
        append(journal, camera_event("camera_down", reason="@refused\x1b[2J"))
    return lambda *arguments, **options: visaged("history", *arguments, **options)


def seqs_in(done):
    return seqs(map(json.loads, done.stdout.splitlines()))


def test_history_lists_all_as_json_and_filters(history):
    assert seqs_in(history("--json")) == list(range(1, 1106))
    assert seqs_in(history("--json", "--person", ONE.name, "--since", "1h")) == [1102, 1103]
    assert seqs_in(history("--json", "--camera", "door", "--type", "identified,left", "--limit", "1")) == [
        1104
    ]


def test_the_table_shows_the_newest_and_says_so(history):
    done = history()
    lines = done.stdout.splitlines()
    assert len(lines) == 101
    assert lines[-3].endswith(f"{TWO.name} (was {ONE.name})")
    assert lines[-2].endswith(FORMULA.name)
    assert "\x1b" not in done.stdout
    assert "newest 100" in done.stderr


def test_csv_holds_no_formula(history):
    *_, named, down = csv.DictReader(io.StringIO(history("--csv", "--since", "3h").stdout))
    assert (named["person"], named["distance"]) == (f"'{FORMULA.name}", "0.25")
    assert down["reason"].startswith("'@refused")


def test_history_names_what_is_wrong(history):
    assert "Nobody" in history("--person", "Nobody", succeeds=False).stderr
    assert "identified" in history("--type", "identifed", succeeds=False).stderr
    assert "later than" in history("--since", "1h", "--until", "2h", succeeds=False).stderr


def test_events_finds_the_daemon_and_reports_a_gap(visaged):
    with Journal(visaged.data_dir) as journal:
        extend(journal, [camera_event(time=1), camera_event(), camera_event(camera="yard")])
    anywhere = {"endpoint": "tcp://127.0.0.1:*", "requests": "tcp://127.0.0.1:*"}
    command = visaged.command("events", "--since", 0, "--camera", "door", "--count", 2, "--json")
    with publisher_in(visaged.data_dir, events=anywhere) as publisher:
        publisher.journal.expire(before=2)
        with subprocess.Popen(
            command, env=visaged.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as listener:
            assert json.loads(listener.stdout.readline())["seq"] == 2
            sent = publisher.emit(event())
            output, remarks = listener.communicate(timeout=60)
    assert json.loads(output) in (sent, sent | {"replayed": True})
    assert b"events 1 to 1 have expired" in remarks


def test_keys_from_keygen_open_a_curve_endpoint(visaged, tmp_path):
    server, client = visaged.json("keygen", "--folder", tmp_path)
    assert stat.S_IMODE((tmp_path / "server.key_secret").stat().st_mode) == 0o600
    assert "exists already" in visaged("keygen", "client", "--folder", tmp_path, succeeds=False).stderr
    events, requests = (f"tcp://127.0.0.1:{free_port()}" for _ in range(2))
    curve = {"server_key": server["secret"], "client_keys": [client["public"]]}
    with publisher_in(
        tmp_path / "remote", events={"endpoint": events, "requests": requests, **curve}
    ) as publisher:
        publisher.emit(event())
        heard = visaged.json(
            *("events", "--since", 0, "--count", 1, "--events", events, "--requests", requests),
            *("--server-key", server["public"], "--client-key", client["secret"]),
        )
    assert seqs(heard) == [1]
