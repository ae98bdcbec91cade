"""The real daemon, from a camera to a subscriber and a webhook."""

import itertools
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.daemon import Daemon
from tests.events.support import files_holding, reading, seqs
from tests.servers import wait_for
from tests.web.support import Console
from visaged import Subscriber, check
from visaged.demo.sample import film, walk
from visaged.errors import InputError
from visaged.journal.store import Journal

NAME = "Subject Zq-One"


@pytest.fixture
def daemon(visaged, faces, tmp_path):
    """Its camera shows one enrolled person, who never leaves."""
    visaged("enroll", NAME, *faces[0][:3])
    clip = film(tmp_path / "stay.mp4", walk(faces[0][3:6], seconds=6))
    return Daemon(visaged, cameras=[{"id": "door", "url": clip, "loop": True}])


def through(kind, subscriber):
    """The next events, up to the first of that type."""
    heard = []
    while not heard or heard[-1]["type"] != kind:
        heard.append(subscriber.receive(timeout=60))
        assert heard[-1], f"no {kind} after {heard}"
    return heard


def test_a_subscriber_and_a_sink_lose_nothing_to_kill_9(daemon, visaged, receiver):
    daemon.write_settings(sinks=[receiver.sink()])
    gaps = []
    with Subscriber(daemon.events_endpoint, daemon.requests_endpoint, on_gap=gaps.append) as subscriber:
        with daemon:
            before = through("identified", subscriber)
            daemon.stop(signal.SIGKILL)
        with daemon:
            after = through("identified", subscriber)
            posted = receiver.through(after[-1]["seq"])
    heard = before + after
    assert (seqs(heard), gaps) == (list(range(1, len(heard) + 1)), [])
    assert [seq for seq, _ in itertools.groupby(seqs(posted))][: len(heard)] == seqs(heard)
    (left,) = [each for each in after if each["type"] == "left"]
    assert (left["visit"], left["person"]["name"], left["outcome"]) == (before[-1]["visit"], NAME, "known")


def test_forget_during_a_visit_leaves_the_name_in_no_file(daemon, visaged, faces):
    with daemon:
        person = daemon.wait("identified")["person"]
        requests = daemon.requests_endpoint
        assert [face["verified"] for face in check(faces[0][6], person=NAME, requests=requests)] == [True]
        with pytest.raises(InputError, match="no camera 'cellar'"):
            check(camera="cellar", requests=requests)
        wait_for(lambda: person in [face["person"] for face in check(camera="door", requests=requests)])
        assert files_holding(visaged.data_dir, NAME)

        visaged("forget", NAME)
        forgotten = daemon.wait("forgotten")
        assert files_holding(visaged.data_dir, NAME) == []
        daemon.wait("corrected", previous={"id": person["id"], "name": None})
    assert files_holding(visaged.data_dir, NAME) == []
    assert NAME not in daemon.log + str(daemon.find(after=forgotten["seq"]))
    history = visaged.json("history")
    assert seqs(history) == list(range(1, daemon.latest + 1))
    assert [each["person"] for each in history if each["type"] == "forgotten"] == [{"id": person["id"]}]


def test_a_rename_during_a_visit_outlasts_the_daemons_end(daemon, visaged):
    with daemon:
        daemon.wait("identified")
        visaged("rename", NAME, "Renamed")
    history = visaged.json("history", "--person", "Renamed")
    assert {each["person"]["name"] for each in history} == {"Renamed"}
    assert history[-1]["type"] == "left"


def test_a_request_that_waits_for_a_reader_holds_up_neither_events_nor_other_requests(daemon, visaged):
    with daemon, Console(daemon) as console, ThreadPoolExecutor(1) as pool:
        person = daemon.wait("identified")["person"]
        path = f"/api/people/{person['id']}"
        picture = console.json("GET", path)["pictures"][0]["id"]
        with reading(visaged.data_dir / "gallery.db"):
            removal = pool.submit(console.delete, f"/api/pictures/{picture}")
            wait_for(lambda: len(console.json("GET", path)["pictures"]) == 2)
            daemon.reload(cameras=[daemon.settings["cameras"][0] | {"id": "yard"}])
            daemon.wait("identified", camera="yard")
            assert not removal.done()
        assert removal.result().status_code == 204


def test_forget_has_a_running_daemon_repair_its_journal(daemon, visaged):
    with daemon:
        daemon.wait("identified")
        with Journal(visaged.data_dir) as journal:
            journal.redact("someone else")  # empties the log, so that the header is read from the file
        with (visaged.data_dir / "journal.db").open("r+b") as file:
            file.write(bytes(100))
        visaged("forget", NAME)
        assert "durable" not in daemon.wait("forgotten")
        assert files_holding(visaged.data_dir, NAME) == []
    assert "the journal was damaged" in daemon.log
    assert seqs(visaged.json("history")) == list(range(1, daemon.latest + 1))
