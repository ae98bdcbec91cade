"""Invented events, and the daemon's publisher without its cameras."""

import sqlite3
import subprocess
import time
from concurrent.futures import Future
from contextlib import closing, contextmanager

from tests.servers import wait_for
from visaged.events import Person
from visaged.journal.sequencer import numbered
from visaged.plugins import build_plugin
from visaged.publishing.publisher import Publisher
from visaged.settings.root import Settings
from visaged.settings.sinks import SinkSettings
from visaged.sinks import SinkContext

ONE, TWO = Person("a1", "Subject Zq-One"), Person("b2", "Subject Zq-Two")


def event(kind="identified", person=ONE, camera="door", visit="v1", **fields):
    return {
        "type": kind,
        "time": time.time(),
        "camera": camera,
        "visit": visit,
        "stream_time": 1.5,
        "box": [10, 20, 30, 40],
        "person": person and person.as_field(),
        "distance": 0.25,
        "similarity": 0.5,
        **fields,
    }


def spoof(subject=ONE, **fields):
    return event("spoof", None, live=False, resembles=subject and subject.as_field(), **fields)


def camera_event(kind="camera_up", camera="door", **fields):
    return {"type": kind, "time": time.time(), "camera": camera, **fields}


def extend(journal, events):
    """Numbers and writes events with no daemon, in one transaction."""
    batch = [numbered(each, seq) for seq, each in enumerate(events, journal.last_written() + 1)]
    return batch and journal.write(batch)


def append(journal, event):
    return extend(journal, [event])[0]


def answer_with_request(request):
    future = Future()
    future.set_result([request])
    return future


def settings_in(data_dir, cameras=("door", "yard"), **values):
    return Settings(
        data_dir=data_dir, cameras=[{"id": each, "url": "never-opened.mp4"} for each in cameras], **values
    )


def publisher_in(
    data_dir,
    check=answer_with_request,
    snapshot=lambda _: None,
    scene=lambda _: None,
    people=(ONE, TWO),
    **values,
):
    return Publisher(settings_in(data_dir, **values), check, snapshot, scene, lambda: list(people))


class Clocks:
    """Moves this process's clocks."""

    def __init__(self, monkeypatch):
        self._wall = self._uptime = 0
        wall, uptime = time.time, time.clock_gettime
        monkeypatch.setattr(time, "time", lambda: wall() + self._wall)
        monkeypatch.setattr(time, "clock_gettime", lambda clock: uptime(clock) + self._uptime)

    def step(self, seconds):
        """As `date --set` does."""
        self._wall += seconds

    def wait(self, seconds):
        self._wall += seconds
        self._uptime += seconds


def caught_up(publisher):
    wait_for(lambda: not any(each.backlog for each in publisher.statistics().sinks.values()), "the sinks")


def try_out(settings):
    """As the console's test button does."""
    sink = SinkSettings(**settings)
    context = SinkContext(sink.name, (), *[None] * 5, sink.max_age)
    with closing(build_plugin("sinks", sink.type, sink.options, context, sink.name)) as built:
        built.test()


def take(subscriber, count):
    events = [subscriber.receive(timeout=30) for _ in range(count)]
    assert None not in events
    return events


def seqs(events):
    return [each["seq"] for each in events]


@contextmanager
def reading(database):
    """Holds a read transaction, as a backup does."""
    with closing(sqlite3.connect(database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM people").fetchall()
        yield


def files_holding(folder, text):
    files = [file for file in folder.rglob("*") if file.is_file()]
    # In another process, since closing a database file here would drop SQLite's locks on it.
    found = subprocess.run(["grep", "-lF", "--", text, *files], capture_output=True, text=True)
    assert files and found.returncode in (0, 1), found.stderr
    return found.stdout.split()
