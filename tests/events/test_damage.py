"""A journal whose file is damaged, or whose clock is wrong."""

import os
import shutil
import time

import pytest

from tests.events.emitter import killed_afterwards
from tests.events.support import (
    ONE,
    TWO,
    Clocks,
    camera_event,
    event,
    extend,
    files_holding,
    publisher_in,
    seqs,
)
from tests.servers import wait_for
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery
from visaged.journal.clock import SETTLE_SECONDS
from visaged.journal.repair import repair
from visaged.journal.store import Journal
from visaged.publishing import publisher as publisher_module

PAGE, DAY, EVENTS = 4096, 86400, 200


@pytest.fixture(autouse=True)
def brisk_upkeep(monkeypatch):
    monkeypatch.setattr(publisher_module, "UPKEEP_SECONDS", 0.02)


def fill(data_dir, person=ONE, age=0):
    with Journal(data_dir) as journal:
        journal.redact(TWO.id)
        events = [event("left", person, visit=f"v{n}", outcome="known") for n in range(EVENTS - 1)]
        events.append(camera_event("forgotten", None, person={"id": TWO.id}))
        written = extend(journal, (each | {"time": time.time() - age} for each in events))
        journal.advance("sink:webhook", EVENTS - 3)
    return written


def overwrite(data_dir, start, content):
    with (data_dir / "journal.db").open("r+b") as file:
        file.seek(start)
        file.write(content)


def test_any_one_zeroed_page_costs_at_most_its_own_events(tmp_path):
    written = fill(tmp_path / "whole")
    content = (tmp_path / "whole/journal.db").read_bytes()
    for start in range(0, len(content), PAGE):
        page = content[start : start + PAGE]
        if not any(page):
            continue
        data_dir = shutil.copytree(tmp_path / "whole", tmp_path / str(start))
        overwrite(data_dir, start, bytes(PAGE))
        with publisher_in(data_dir) as publisher:
            wait_for(
                lambda: publisher.journal.set_aside() and not publisher.journal.damage, f"repair at {start}"
            )
            wait_for(lambda: publisher.journal.people() == [ONE])
            saved = publisher.journal.between(0, EVENTS, EVENTS)
            assert len(saved) == EVENTS - page.count(b"\xa3seq")
            assert saved == [written[each["seq"] - 1] for each in saved]
            assert publisher.emit(event(person=TWO))["seq"] > EVENTS
            assert publisher.journal.people() == [ONE]
            publisher.journal.verify(every_page=True)


@pytest.mark.parametrize(
    ("start", "content"),
    [(0, bytes(16)), (16, b"\xff\xff"), (44, b"\xff" * 4), (100, b"\xff" * 99)],
    ids=["magic", "page size", "schema format", "schema"],
)
def test_a_damaged_header_loses_nothing_and_the_sink_goes_on(tmp_path, receiver, caplog, start, content):
    written = fill(tmp_path)
    overwrite(tmp_path, start, content)
    damaged = (tmp_path / "journal.db").read_bytes()
    with publisher_in(tmp_path, sinks=[receiver.sink()]) as publisher:
        assert publisher.journal.between(0, EVENTS, EVENTS) == written
        assert (len(publisher.journal.visits(limit=500)), publisher.journal.published_as_forgotten()) == (
            EVENTS - 1,
            {TWO.id},
        )
        assert publisher.emit(event())["seq"] == EVENTS + 1
        assert seqs(receiver.through(EVENTS + 1)) == list(range(EVENTS - 2, EVENTS + 2))
        assert publisher.statistics().journal_damaged
        assert publisher.journal.set_aside()[0].read_bytes() == damaged
    assert f"the journal was damaged: {EVENTS} events were saved" in caplog.text


def test_events_that_a_crash_left_in_the_log_are_saved(tmp_path):
    fill(tmp_path)
    with killed_afterwards(tmp_path) as emitter:
        last = emitter.emit(camera_event())
    overwrite(tmp_path, 0, bytes(PAGE))
    repair(tmp_path)
    with Journal(tmp_path) as journal:
        assert (journal.search(limit=1), journal.last_written()) == ([last], EVENTS + 1)


def test_no_seq_is_used_twice_when_nothing_can_be_read(tmp_path):
    fill(tmp_path)
    (tmp_path / "journal.db").write_bytes(b"\x0d\x0a\x02\xff\x81" * 9000)
    with publisher_in(tmp_path) as publisher:
        assert publisher.emit(camera_event())["seq"] > EVENTS


def test_events_reach_the_sink_while_the_repair_must_wait_and_are_kept_after(tmp_path, receiver, monkeypatch):
    monkeypatch.setattr(publisher_module, "_REPAIR_RETRY_SECONDS", 0.05)
    with publisher_in(tmp_path, sinks=[receiver.sink()]) as publisher:
        publisher.emit(event())
        receiver.through(1)
        (tmp_path / "journal.repair").touch()  # as on a full disk, the new journal cannot be made
        publisher.journal.damage = "found by a search"
        assert publisher.emit(event())["durable"] is False
        assert seqs(receiver.through(2)) == [1, 2]
        (tmp_path / "journal.repair").unlink()
        wait_for(lambda: publisher.statistics().journal_writable)
        assert "durable" not in publisher.emit(event())
    with Journal(tmp_path) as journal:
        assert seqs(journal.between(0, 9, 9)) == [1, 2, 3]


@pytest.mark.parametrize("set_aside_already", [False, True])
def test_forget_reaches_a_damaged_journal(visaged, set_aside_already):
    with Gallery(visaged.data_dir) as gallery:
        person, _ = gallery.add(ONE.name, [NewPicture(b"png", "detector", "a.jpg")])
    fill(visaged.data_dir, person)
    overwrite(visaged.data_dir, 0, bytes(100))
    assert "the daemon repairs a damaged journal" in visaged("history", succeeds=False).stderr
    if set_aside_already:
        repair(visaged.data_dir)
    visaged("forget", ONE.name)
    assert files_holding(visaged.data_dir, ONE.name) == []
    assert len(visaged.json("history")) == EVENTS


def test_the_file_that_was_set_aside_expires_a_day_after_its_oldest_event(tmp_path):
    fill(tmp_path, age=10 * DAY)
    overwrite(tmp_path, 0, bytes(100))
    repair(tmp_path)
    with Journal(tmp_path) as journal:
        journal.expire(time.time() - 9.1 * DAY)
        assert len(journal.set_aside()) == 1
        journal.expire(time.time() - 8.9 * DAY)
        assert journal.set_aside() == []


def upkeep_rounds(publisher):
    """Returns once expiry has run from beginning to end."""
    rounds, expire = [], publisher.journal.expire
    publisher.journal.expire = lambda before: rounds.append(before) or expire(before)
    wait_for(lambda: len(rounds) > 2)
    del publisher.journal.expire


@pytest.mark.parametrize("at_start", [False, True])
def test_a_clock_that_jumps_ahead_expires_nothing_until_it_has_stayed_there(tmp_path, monkeypatch, at_start):
    fill(tmp_path)
    clocks = Clocks(monkeypatch)
    clocks.step(40 * DAY * at_start)
    with publisher_in(tmp_path) as publisher:
        for step in (40 * DAY * (not at_start), -40 * DAY, 40 * DAY):
            clocks.step(step)
            upkeep_rounds(publisher)
            clocks.wait(8)
            upkeep_rounds(publisher)
            assert len(publisher.journal.search(limit=500)) == EVENTS
        clocks.wait(SETTLE_SECONDS)
        wait_for(lambda: publisher.journal.search() == [])


def test_expiry_goes_on_at_once_after_a_short_stop(tmp_path):
    fill(tmp_path, age=31 * DAY)
    os.utime(tmp_path / "journal.db", (time.time() - 600,) * 2)
    with publisher_in(tmp_path) as publisher:
        wait_for(lambda: publisher.journal.search() == [])
