"""Events over HTTP, from a real daemon whose journal holds invented ones."""

import json
from itertools import islice

import pytest

from tests.commands import Visaged
from tests.daemon import Daemon
from tests.events.support import ONE, TWO, append, camera_event, event, extend, seqs
from tests.servers import free_port
from tests.web.support import Console
from visaged.events import Event
from visaged.journal.store import Journal

STORED = 250  # several pages of a replay


@pytest.fixture(scope="module")
def console(tmp_path_factory, models):
    visaged = Visaged(tmp_path_factory.mktemp("events") / "data", models)
    with Journal(visaged.data_dir) as journal:
        extend(journal, (camera_event() for _ in range(STORED - 2)))
        append(journal, event("corrected", TWO, previous=ONE.as_field(), outcome="known"))
        append(journal, event("left", None, outcome="unclear", distance=None))
    with Daemon(visaged, cameras=[absent_camera("door")]) as daemon, Console(daemon) as console:
        daemon.wait("camera_down")
        yield console


def absent_camera(name):
    return {"id": name, "url": f"rtsp://127.0.0.1:{free_port()}/"}


def messages(stream):
    """Each as a map of its fields, leaving out comments."""
    fields = {}
    for line in stream.iter_lines():
        if line and not line.startswith(":"):
            fields.update([line.split(": ", 1)])
        elif fields:
            yield fields
            fields = {}


def latest(console):
    return console.daemon.request(op="status")["latest"]


def test_live_events_resume_after_the_last_event_id(console):
    missed = latest(console) - 7
    with console.stream("GET", "/api/events/live", headers={"Last-Event-ID": "7"}) as stream:
        received = messages(stream)
        assert next(received)["id"] == "7"
        console.daemon.reload(cameras=[absent_camera("yard")])
        received = list(islice(received, missed + 1))
    events = [json.loads(each["data"]) for each in received]
    assert seqs(events) == [int(each["id"]) for each in received] == list(range(8, 9 + missed))
    assert [each.get("replayed") for each in events] == [True] * missed + [None]


@pytest.mark.parametrize("headers", [{}, {"Last-Event-ID": "9000000"}])
def test_without_an_id_that_it_knows_the_stream_starts_from_now(console, headers):
    before = latest(console)
    with console.stream("GET", "/api/events/live", headers=headers) as stream:
        assert before <= int(next(messages(stream))["id"]) <= latest(console)


@pytest.mark.parametrize("wrong", ["yesterday", "-1", "9" * 30])
def test_an_id_that_is_no_seq_is_refused(console, wrong):
    assert console.get("/api/events/live", headers={"Last-Event-ID": wrong}).status_code == 422


def test_the_schema_describes_every_key_of_an_event(console):
    schema = console.json("GET", "/api/openapi.json")["components"]["schemas"]["PastEvent"]
    assert schema["properties"].keys() == Event.__annotations__.keys() - {"links"}  # only sinks get them
    assert schema["required"] == ["v", "seq", "type", "time", "camera"]


def test_a_listed_event_has_just_the_keys_that_were_published(console):
    listed = console.json("GET", "/api/events", params={"after": STORED + 1, "limit": 3})["events"]
    with Journal(console.daemon.visaged.data_dir) as journal:
        assert listed == journal.between(STORED - 3, STORED, 3)[::-1]
