"""Crashes and full disks, in processes that really are killed and really cannot write."""

import random
import resource
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import patch

import pytest

from tests.events.emitter import killed_afterwards
from tests.events.support import (
    ONE,
    TWO,
    camera_event,
    event,
    files_holding,
    publisher_in,
    reading,
    seqs,
    take,
)
from tests.servers import wait_for
from visaged import Gap, Subscriber
from visaged.errors import StorageError
from visaged.journal import sequencer
from visaged.journal.store import Journal


def test_kill_9_in_mid_write_loses_nothing_that_was_acknowledged(tmp_path):
    chance, acknowledged = random.Random(3), []
    for life in range(4):
        with killed_afterwards(tmp_path) as emitter:
            emitter.send(*(f"publisher.emit({camera_event(reason=f'{life}/{n}')})" for n in range(300)))
            acknowledged += [emitter.read() for _ in range(chance.randint(1, 60))]
    with Journal(tmp_path) as journal:
        written = journal.between(0, 9999, 9999)
    assert seqs(written) == list(range(1, len(written) + 1))
    assert [written[each["seq"] - 1] for each in acknowledged] == acknowledged


def test_visits_that_a_crash_left_open_get_their_left_once(tmp_path):
    with killed_afterwards(tmp_path) as emitter:
        emitter.emit(event("appeared", None, visit="glimpse"))
        emitter.emit(event("stranger", None, visit="unknown"))
        emitter.emit(event("corrected", TWO, visit="renamed", previous=ONE.as_field()))
        emitter.emit(event("left", visit="over", outcome="known"))
    for _ in range(2):
        with publisher_in(tmp_path) as publisher:
            endings = publisher.journal.between(4, 99, 99)
    assert [(each["type"], each["visit"], each["outcome"], each["person"]) for each in endings] == [
        ("left", "glimpse", "unclear", None),
        ("left", "unknown", "stranger", None),
        ("left", "renamed", "known", TWO.as_field()),
    ]
    assert "previous" not in endings[2]


def test_one_cameras_visits_can_be_closed_while_the_disk_is_full(tmp_path):
    heard = []
    with publisher_in(tmp_path) as publisher:
        publisher.emit(event(visit="over"))
        publisher.journal._writer.execute("PRAGMA query_only = true")
        publisher.emit(event("left", visit="over", outcome="known"))
        publisher.emit(event(visit="open"))
        publisher.emit(event(visit="elsewhere", camera="yard"))
        publisher.listen(heard.append)
        publisher.close_visits("door")
        publisher.close_visits("door")
    assert [(each["type"], each["visit"]) for each in heard] == [("left", "open")]


def test_visits_are_closed_once_an_unreadable_journal_can_be_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr("visaged.publishing.publisher.UPKEEP_SECONDS", 0.02)
    heard = []
    with publisher_in(tmp_path) as publisher:
        publisher.emit(event(visit="interrupted"))
        with patch.object(publisher.journal, "open_visits", side_effect=StorageError("damaged")):
            publisher.close_visits("door")
            publisher.emit(event(visit="begun since"))
            publisher.listen(heard.append)
        wait_for(lambda: heard)
    assert [(each["type"], each["visit"]) for each in heard] == [("left", "interrupted")]


@pytest.mark.parametrize("room", [4096, 0], ids=["overwriting works", "no write works"])
def test_no_seq_is_used_twice_after_a_full_disk_and_a_crash(tmp_path, room):
    gaps = []
    with killed_afterwards(tmp_path) as emitter:
        subscriber = Subscriber(**emitter.endpoints)
        emitter.emit(camera_event())
        emitter.limit_files_to(room)
        for _ in range(3):
            emitter.emit(camera_event())
        with subscriber:
            assert [each.get("durable") for each in take(subscriber, 4)] == [None, False, False, False]
        statistics = emitter("publisher.statistics()")
    assert (statistics["journal_writable"], statistics["not_durable"]) == (False, 3)
    assert emitter.log.count("cannot write the journal") == 1
    assert "is the disk full" in emitter.log

    with (
        publisher_in(tmp_path) as publisher,
        Subscriber(**publisher.endpoints, since=1, on_gap=gaps.append) as late,
    ):
        seq = publisher.emit(camera_event())["seq"]
        assert seqs(take(late, 1)) == [seq]
    assert seq == 5 if room else seq > 5
    assert gaps == [Gap(2, seq - 1, "lost")]


def test_events_of_a_full_disk_are_replayed_and_then_written_without_a_forgotten_name(tmp_path):
    with killed_afterwards(tmp_path) as emitter:
        emitter.emit(event())
        emitter.limit_files_to(4096)
        emitter.emit(event(visit="v2"))
        emitter("publisher.forget(ONE.id)")
        with Subscriber(**emitter.endpoints, since=0) as late:
            heard = [(each["person"].get("name"), each.get("durable")) for each in take(late, 3)]
        assert heard == [(None, None), (None, False), (None, False)]
        emitter.limit_files_to(resource.RLIM_INFINITY)
        assert "durable" not in emitter.emit(camera_event())
        assert emitter("publisher.statistics()")["journal_writable"]
        wait_for(lambda: files_holding(tmp_path, ONE.name) == [], "the redaction to be tried again")
    with Journal(tmp_path) as journal:
        assert seqs(journal.between(0, 9, 9)) == [1, 2, 3, 4]


def test_what_waits_for_the_disk_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(sequencer, "MAX_WAITING", 3)
    with Journal(tmp_path) as journal:
        numbering = sequencer.Sequencer(journal)
        numbering.record(camera_event())
        journal._writer.execute("PRAGMA query_only = true")
        for _ in range(5):
            numbering.record(camera_event())
        replay = numbering.replay(0)
    assert (seqs(replay.events), replay.gaps) == ([1, 4, 5, 6], [Gap(2, 3, "lost")])


def test_events_go_on_while_another_program_locks_the_journal(tmp_path, monkeypatch):
    monkeypatch.setattr(sequencer, "_BUSY_SECONDS", 0.05)
    with publisher_in(tmp_path) as publisher:
        with closing(sqlite3.connect(publisher.journal.path)) as other:
            other.execute("BEGIN IMMEDIATE")
            assert publisher.emit(camera_event())["durable"] is False
        publisher.emit(camera_event())
        assert seqs(publisher.journal.between(0, 9, 9)) == [1, 2]


def test_events_stay_durable_while_forgetting_waits_for_a_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(sequencer, "_BUSY_SECONDS", 600)  # so that any wait for the reader hangs the test
    with publisher_in(tmp_path) as publisher, Journal(tmp_path) as command, ThreadPoolExecutor(1) as pool:
        publisher.emit(event())
        with reading(publisher.journal.path):
            redaction = pool.submit(command.redact, ONE.id)
            wait_for(lambda: publisher.journal.people() == [])
            publisher.forget(ONE.id)
            assert "durable" not in publisher.emit(camera_event())
            assert not redaction.done()
        redaction.result()
        assert files_holding(tmp_path, ONE.name) == []


def test_a_restored_backup_uses_no_number_again(tmp_path):
    (tmp_path / "restored").mkdir()
    with publisher_in(tmp_path / "data") as publisher:
        publisher.emit(camera_event())
        publisher.journal._writer.execute("VACUUM INTO ?", [str(tmp_path / "restored/journal.db")])
        last = publisher.emit(camera_event())["seq"]
    shutil.copy(tmp_path / "restored/journal.db", tmp_path / "data")
    for folder in ("restored", "data"):
        with publisher_in(tmp_path / folder) as publisher:
            assert publisher.emit(camera_event())["seq"] > last


def test_each_event_is_in_the_journal_before_anyone_hears_of_it(tmp_path):
    found = []
    with publisher_in(tmp_path) as publisher, Journal(tmp_path) as reader:
        stop = publisher.listen(lambda heard: found.extend(reader.search()))
        published = publisher.emit(event())
        stop()
        publisher.emit(event())
    assert found == [published]


def test_forgotten_is_announced_once_even_for_an_erasure_while_the_daemon_was_down(tmp_path):
    with Journal(tmp_path) as journal:
        journal.redact(ONE.id)
    heard = []
    for _ in range(2):
        with publisher_in(tmp_path) as publisher:
            publisher.listen(heard.append)
            publisher.forget(ONE.id)
            publisher.forget(ONE.id)
            publisher.journal.expire(before=2**40)
    assert [(each["type"], each["camera"], each["person"]) for each in heard] == [
        ("forgotten", None, {"id": ONE.id})
    ]
