import random
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.events.support import ONE, TWO, append, camera_event, event, extend, files_holding, seqs
from visaged.errors import StorageError
from visaged.events import Person, Query
from visaged.journal.store import Journal
from visaged.storage import connect


@pytest.fixture
def journal(tmp_path):
    with Journal(tmp_path / "data") as journal:
        yield journal


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A journal whose times are tied and out of order, and its events as a plain list."""
    chance, events = random.Random(1), []
    for visit in range(60):
        common = {"camera": chance.choice(["door", "yard"]), "visit": f"v{visit}"}
        start, first, last = chance.randrange(50), *chance.choices([ONE, TWO, None], k=2)
        events.append(event("appeared", None, time=start, **common))
        events.append(event("identified" if first else "stranger", first, time=start + 1, **common))
        if last != first:
            events.append(
                event("corrected", last, time=start + 1, previous=first and first.as_field(), **common)
            )
        outcome = "known" if last else "unclear" if first else "stranger"
        events.append(event("left", last, time=start + 2, outcome=outcome, **common))
    with Journal(tmp_path_factory.mktemp("history")) as journal:
        extend(journal, events)
        yield journal, [{"v": 1, "seq": seq, **each} for seq, each in enumerate(events, 1)]


queries = st.builds(
    Query,
    person=st.sampled_from([None, ONE.id, TWO.id, "' OR 1 --"]),
    camera=st.sampled_from([None, "door", "yard"]),
    types=st.lists(st.sampled_from(["identified", "corrected", "left"]), unique=True).map(tuple),
    outcome=st.sampled_from([None, "known", "stranger", "unclear"]),
    since=st.none() | st.integers(0, 25),
    until=st.none() | st.integers(20, 55),
)


def fits(query, camera, time):
    return query.camera in (None, camera) and (query.since or 0) <= time < (query.until or 99)


def id_of(person):
    return person and person["id"]


def all_pages(fetch):
    rows = fetch(None)
    while rows and (page := fetch(rows[-1]["seq"])):
        rows += page
    return rows


@given(queries)
def test_paged_search_agrees_with_a_plain_filter(history, query):
    journal, events = history
    expected = [
        each
        for each in sorted(events, key=lambda each: (each["time"], each["seq"]), reverse=True)
        if fits(query, each["camera"], each["time"])
        and query.person in (None, id_of(each["person"]), id_of(each.get("previous")))
        and (not query.types or each["type"] in query.types)
    ]
    assert all_pages(lambda after: journal.search(query, 7, after)) == expected


@given(queries)
def test_paged_visits_agree_with_a_plain_filter(history, query):
    journal, events = history
    firsts = [(each["time"], each["visit"]) for each in events if each["type"] == "appeared"]
    lasts = {each["visit"]: each for each in events}
    expected = [
        (visit, started, lasts[visit]["person"], lasts[visit]["outcome"])
        for started, visit in reversed(firsts)
        if fits(query, lasts[visit]["camera"], started)
        and query.person in (None, id_of(lasts[visit]["person"]))
        and query.outcome in (None, lasts[visit]["outcome"])
    ]
    found = all_pages(lambda after: journal.visits(query, 7, after))
    assert [(each["visit"], each["started"], each["person"], each["outcome"]) for each in found] == expected


def test_a_withdrawn_name_is_no_sighting(journal):
    append(journal, event(camera="door", visit="early", time=100))
    append(journal, event(camera="yard", visit="late", time=200))
    assert journal.last_seen() == {ONE.id: ("yard", 200)}
    assert journal.last_seen([ONE.id, TWO.id], ["door"]) == {ONE.id: ("door", 100)}
    append(journal, event("corrected", TWO, "yard", "late", time=201, previous=ONE.as_field()))
    assert journal.last_seen() == {ONE.id: ("door", 100), TWO.id: ("yard", 201)}
    assert journal.visit("late")["open"] is True


def test_history_follows_a_new_name(journal):
    append(journal, event())
    journal.update(Person(ONE.id, "Renamed"))
    assert journal.search()[0]["person"] == {"id": ONE.id, "name": "Renamed"}


@pytest.mark.parametrize("events_before", [0, 1])
def test_an_event_with_the_old_name_does_not_undo_a_rename(journal, events_before):
    extend(journal, [event()] * events_before)
    journal.update(Person(ONE.id, "Renamed"))
    assert append(journal, event("left", outcome="known"))["person"]["name"] == "Renamed"
    assert {each["person"]["name"] for each in journal.search()} == {"Renamed"}


def test_the_last_visit_is_the_last_to_begin_though_the_clock_stepped_back(journal):
    append(journal, event(camera="yard", visit="first", time=5000))
    append(journal, event(visit="second", time=5001))
    append(journal, event(camera="yard", visit="third", time=1400))
    append(journal, event(person=TWO, visit="fourth", time=1401))
    (last,) = journal.visits(Query(camera="door", outcome="known"), limit=1)
    assert (last["visit"], last["person"]) == ("fourth", TWO.as_field())
    assert journal.last_seen() == {ONE.id: ("yard", 1400), TWO.id: ("door", 1401)}


def test_a_slow_search_holds_up_neither_a_write_nor_another_read(journal):
    started, finish = threading.Event(), threading.Event()
    journal.search()
    journal._idle[0].create_function("stall", 0, lambda: started.set() or finish.wait(30))
    with ThreadPoolExecutor(1) as pool:
        slow = pool.submit(journal._rows, "SELECT stall()")
        assert started.wait(30)
        append(journal, event())
        assert (seqs(journal.search()), slow.done()) == ([1], False)
        finish.set()


def test_redaction_keeps_the_events_and_refuses_the_name_from_then_on(journal):
    append(journal, event())
    append(journal, event(person=TWO, visit="v2"))
    assert files_holding(journal.path.parent, ONE.name)
    with Journal(journal.path.parent) as another_command:
        another_command.redact(ONE.id)
    late = append(journal, event("corrected", TWO, previous=ONE.as_field()))
    journal.update(ONE)

    assert late["previous"] == {"id": ONE.id, "name": None}
    names = [(each["seq"], each["person"]["name"]) for each in journal.between(0, 9, 9)]
    assert names == [(1, None), (2, TWO.name), (3, TWO.name)]
    assert files_holding(journal.path.parent, ONE.name) == []


def test_no_copy_of_a_name_survives_in_pages_that_were_split_and_merged(journal):
    chance = random.Random(0)  # one with which `secure_delete` alone leaves a copy
    people = [
        Person(f"{chance.getrandbits(64):x}", f"{'Erased' if n % 20 else 'Kept'}-{n}") for n in range(400)
    ]
    journal._writer.execute("PRAGMA synchronous = OFF")  # for speed
    for padding in (0, 150, 5, 90):
        for each in people:
            journal.update(Person(each.id, each.name + "x" * chance.randint(0, padding)))
    for person in people:
        if person.name.startswith("Erased"):
            journal.redact(person.id)
    assert files_holding(journal.path.parent, "Erased") == []
    assert len(journal.people()) == 20


def test_expiry_takes_old_events_visits_and_names_but_never_lowers_seq(journal):
    extend(journal, (event(visit=f"old{n}", time=100) for n in range(1500)))
    append(journal, event("appeared", None, visit="long", time=100))
    append(journal, event(person=TWO, visit="long", time=300))
    while journal.expire(before=200):
        pass
    assert seqs(journal.search()) == [1502]
    assert [each["visit"] for each in journal.visits()] == ["long"]
    assert journal.people() == [TWO]
    journal.expire(before=400)
    assert journal.visits() == []
    assert append(journal, camera_event())["seq"] == 1503


def test_files_are_private(journal):
    append(journal, event())
    folder = journal.path.parent
    modes = {each.name: stat.S_IMODE(each.stat().st_mode) for each in [folder, *folder.iterdir()]}
    assert modes.pop("data") == 0o700
    assert modes == dict.fromkeys(["journal.db", "journal.db-wal", "journal.db-shm", "journal.seq"], 0o600)


def test_a_newer_journal_is_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "journal.db")) as database:
        database.execute("PRAGMA user_version = 99")
    before = (tmp_path / "journal.db").read_bytes()
    with pytest.raises(StorageError, match="newer visaged"):
        Journal(tmp_path)
    assert (tmp_path / "journal.db").read_bytes() == before


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "journal.db").write_text("not a database " * 100)
    with pytest.raises(StorageError, match=r"journal\.db: file is not a database"):
        Journal(tmp_path)


def test_a_failed_migration_leaves_the_old_version(tmp_path):
    path, first = tmp_path / "x.db", "CREATE TABLE a (x DEFAULT ';'); INSERT INTO a DEFAULT VALUES"
    connect(path, [first]).close()
    with pytest.raises(StorageError, match="no such table"):
        connect(path, [first, "DELETE FROM a; DROP TABLE missing"])
    with closing(connect(path, [first, "ALTER TABLE a ADD y DEFAULT 2"])) as database:
        assert database.execute("SELECT * FROM a").fetchall() == [(";", 2)]
