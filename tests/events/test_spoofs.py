"""`resembles` holds a name, so it is stored, renamed and erased as `person` is."""

import csv
import io
import json
import sqlite3
from contextlib import closing

import pytest

from tests.events.receivers import Mosquitto
from tests.events.support import ONE, TWO, append, event, extend, files_holding, publisher_in, seqs, spoof
from tests.servers import wait_for
from visaged.events import Person, Query
from visaged.journal.repair import repair
from visaged.journal.sequencer import Sequencer
from visaged.journal.store import Journal
from visaged_plugins.sinks.held_events import HeldEvents

ERASED = {"id": ONE.id, "name": None}


@pytest.fixture
def journal(visaged):
    with Journal(visaged.data_dir) as journal:
        yield journal


def test_the_name_is_outside_the_body_and_follows_a_rename_and_forget(journal):
    assert append(journal, spoof())["resembles"] == ONE.as_field()
    with closing(sqlite3.connect(journal.path)) as database:
        assert ONE.name.encode() not in database.execute("SELECT body FROM events").fetchone()[0]
    journal.update(Person(ONE.id, "Zq-Renamed"))
    assert journal.search()[0]["resembles"] == {"id": ONE.id, "name": "Zq-Renamed"}
    journal.redact(ONE.id)
    assert append(journal, spoof(visit="v2"))["resembles"] == journal.visit("v1")["resembles"] == ERASED
    assert files_holding(journal.path.parent, "Zq-") == []


def test_a_spoof_is_in_its_subjects_history_and_is_no_sighting_of_them(journal):
    extend(journal, [spoof(), spoof(TWO, visit="v2"), spoof(None, visit="v3")])
    assert seqs(journal.search(Query(person=ONE.id))) == [1]
    assert (journal.visits(Query(person=ONE.id)), journal.last_seen()) == ([], {})


def test_the_name_lasts_as_long_as_the_spoof(journal):
    extend(journal, [event(time=100), spoof(visit="v2", time=300)])
    journal.expire(before=200)
    assert journal.search()[0]["resembles"] == ONE.as_field()
    journal.expire(before=400)
    assert journal.people() == []


def test_a_repair_keeps_it(tmp_path):
    with Journal(tmp_path) as journal:
        written = append(journal, spoof())
    with (tmp_path / "journal.db").open("r+b") as file:
        file.write(bytes(100))
    repair(tmp_path)
    with Journal(tmp_path) as journal:
        assert journal.search(Query(person=ONE.id)) == [written]


def test_forget_reaches_a_spoof_that_waits_in_memory(journal):
    sequencer, journal.damage = Sequencer(journal), "nothing can be written"
    sequencer.record(spoof())
    sequencer.forget(ONE.id)
    assert [each["resembles"] for each in sequencer.replay(0).events] == [ERASED]


def test_a_visit_that_has_ended_still_says_what_it_was(journal):
    extend(journal, [event("appeared", None, visit="poster", live=False), spoof()])
    for visit, live, face_seen in (("v1", False, True), ("poster", False, True), ("back", None, False)):
        append(journal, event("left", None, visit=visit, outcome="unclear", live=live, face_seen=face_seen))
    assert [(each["spoof"], each["resembles"], each["face_seen"]) for each in journal.visits()] == [
        (False, None, False),
        (True, ONE.as_field(), True),
        (False, None, True),
    ]


def test_the_left_after_a_crash_says_only_what_was_known(tmp_path):
    with Journal(tmp_path) as journal:
        extend(
            journal,
            [
                spoof(),
                event("appeared", None, visit="v2", live=None, face_seen=False),
                event(visit="of 0.1.0"),
            ],
        )
    with publisher_in(tmp_path) as publisher:
        endings = publisher.journal.between(3, 9, 9)
    assert [(each["outcome"], each["face_seen"], each.get("live", "absent")) for each in endings] == [
        ("unclear", True, False),
        ("unclear", False, None),
        ("known", True, "absent"),
    ]
    assert not any("resembles" in each for each in endings)


def test_history_says_whom_it_resembles_as_text(visaged, journal):
    formula = Person("c3", "=1+1")
    extend(journal, [spoof(formula), event("left", None, visit="v2", outcome="unclear", face_seen=False)])
    assert visaged("history", "--person", formula.name).stdout.endswith("spoof        (resembles =1+1)\n")
    assert visaged("history", "--type", "left").stdout.endswith("unclear (no face seen)\n")
    rows = csv.DictReader(io.StringIO(visaged("history", "--csv").stdout))
    assert [(row["person"], row["resembles"], row["live"], row["face_seen"]) for row in rows] == [
        ("", "'=1+1", "False", ""),
        ("", "", "", "False"),
    ]


def test_a_sink_can_choose_spoofs_with_a_cooldown_for_each_subject(tmp_path, receiver):
    with publisher_in(tmp_path, sinks=[receiver.sink(types=["spoof"], cooldown=60)]) as publisher:
        for each in (event(), spoof(), spoof(), spoof(TWO), spoof(None)):
            publisher.emit(each)
        assert seqs(receiver.through(5)) == [2, 4, 5]


def test_it_fires_the_visit_entity_with_no_name_and_is_no_sighting(tmp_path):
    with (
        Mosquitto(tmp_path).running() as broker,
        publisher_in(tmp_path, sinks=[broker.sink()]) as publisher,
        broker.client("visaged/camera/door/event") as client,
    ):
        publisher.emit(spoof())
        fired, retained = json.loads(wait_for(lambda: client.heard)[0].payload), broker.retained()
    assert (fired["event_type"], fired["name"], fired["resembles"]) == ("spoof", None, ONE.as_field())
    assert (
        "spoof" in json.loads(retained["homeassistant/event/visaged/camera_door_visit/config"])["event_types"]
    )
    assert json.loads(retained[f"visaged/person/{ONE.id}/last_seen"]) == {"camera": None, "time": None}


def test_forget_drops_a_spoof_that_is_held_for_home_assistant():
    held, fired = HeldEvents(60), []
    for subject in (ONE, TWO):
        held.add(spoof(subject))
    held.forget(ONE.id)
    held.release(fired.append)
    assert [each["resembles"] for each in fired] == [TWO.as_field()]
