import time
from contextlib import contextmanager

import pytest

from tests.events.support import ONE, TWO, event, publisher_in, settings_in
from visaged.errors import NotFoundError
from visaged.evidence.store import EvidenceStore
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery
from visaged.journal.store import Journal
from visaged.supervisor.corrections import Corrector


@contextmanager
def correcting(data_dir):
    with publisher_in(data_dir) as publisher, Gallery(data_dir) as gallery:
        heard = []
        publisher.listen(heard.append)
        evidence = EvidenceStore(settings_in(data_dir))
        yield Corrector(publisher.journal, gallery, evidence, publisher.emit), publisher.journal, heard


def told(events):
    return [(each["type"], each["person"] and each["person"]["id"], each.get("past")) for each in events]


def test_a_past_visit_is_renamed_and_withdrawn_and_stays_closed(tmp_path):
    with correcting(tmp_path) as (corrector, journal, heard):
        corrector.relay(event("left", outcome="known", time=time.time() - 600))
        for person in (TWO, TWO):
            corrector.correct("v1", person)
        assert (list(journal.last_seen()), journal.visit("v1")["open"]) == ([TWO.id], False)
        corrector.correct("v1", None)
        assert (journal.last_seen(), journal.visit("v1")["outcome"]) == ({}, "unclear")
    assert told(heard) == [("left", ONE.id, None), ("corrected", TWO.id, True), ("corrected", None, True)]
    assert [each["previous"] for each in heard[1:]] == [ONE.as_field(), TWO.as_field()]
    assert {each["time"] for each in heard} == {heard[0]["time"]}
    with correcting(tmp_path) as (_, journal, _):
        assert journal.last_written() == 3  # a restart does not take it for an interrupted visit


def test_the_camera_does_not_undo_the_correction_of_an_open_visit(tmp_path):
    with correcting(tmp_path) as (corrector, journal, heard):
        corrector.relay(event("appeared", None))
        corrector.correct("v1", TWO)
        assert journal.visit("v1")["open"]
        corrector.relay(event("identified"))
        corrector.relay(event("left", outcome="known"))
    assert told(heard) == [("appeared", None, None), ("corrected", TWO.id, False), ("left", TWO.id, None)]


def test_the_command_works_with_no_daemon_and_takes_the_start_of_an_id(visaged):
    with correcting(visaged.data_dir) as (corrector, _, _), Gallery(visaged.data_dir) as gallery:
        person, _ = gallery.add("Subject B", [NewPicture(b"png", "detector", "b.jpg")])
        for visit in ("abc1", "abd2"):
            corrector.relay(event("left", None, visit=visit, outcome="stranger"))
    assert visaged.json("correct", "ABC", "subject b")[0]["person"] == person.as_field()
    assert "more than one" in visaged("correct", "ab", "--no-name", succeeds=False).stderr
    with Journal(visaged.data_dir) as journal:
        assert [each["outcome"] for each in journal.visits()] == ["stranger", "known"]


@pytest.mark.parametrize("start", ["", "zz", "\udcff"])
def test_an_id_of_no_visit_is_refused(tmp_path, start):
    with Journal(tmp_path) as journal, pytest.raises(NotFoundError):
        journal.visit_starting(start)
