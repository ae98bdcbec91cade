"""What a worker holds while it is cut off, and its view of the supervisor's clock."""

import time
from types import SimpleNamespace

import pytest

from tests.events.support import ONE, TWO, Clocks, event, spoof
from visaged.agent import outbox as module
from visaged.agent.cameras import AgentCameras
from visaged.agent.clock import SupervisorClock
from visaged.agent.outbox import Outbox
from visaged.cluster.protocol import WIRE
from visaged.journal.clock import uptime
from visaged.media import Media, Span
from visaged.processes.assigned import AssignedCamera
from visaged.processes.messages import Assignment, OfferedLesson, Reported
from visaged.settings.recognition import RecognitionSettings
from visaged.settings.root import Settings

FACE = (b"face",)


def media(kind, visit="v1"):
    return Media(visit, kind, Span("door", 1, 2), b"pixels")


def holding(*messages):
    outbox = Outbox()
    for each in messages:
        outbox.add(Reported(each, FACE) if isinstance(each, dict) else each, 0)
    return outbox


def sent(outbox):
    return {
        each.number: WIRE.loads(each.packed)
        for batch in iter(outbox.next_batch, None)
        for each in batch.reports
    }


def test_a_new_session_gets_again_all_that_was_not_confirmed():
    outbox = holding(event("appeared", None), event(), event("left", outcome="known"))
    assert (list(sent(outbox)), sent(outbox)) == ([1, 2, 3], {})
    outbox.confirm(1)
    outbox.rewind(taken=2)
    assert list(sent(outbox)) == [2, 3]


def test_a_new_run_numbers_on_from_the_last():
    (outbox := Outbox()).rewind(taken=40)
    outbox.add(Reported(event(), ()), 0)
    assert list(sent(outbox)) == [41]


def test_pictures_go_before_events_and_lost_events_are_counted(monkeypatch):
    monkeypatch.setattr(module, "MOST_REPORTS", 5)
    monkeypatch.setattr(module, "MOST_PICTURE_BYTES", 2 * len(FACE[0]))
    outbox = holding(*(event(visit=f"v{n}") for n in range(8)))
    kept = [(each.event["visit"], each.portraits) for each in sent(outbox).values()]
    assert kept == [("v3", ()), ("v4", ()), ("v5", ()), ("v6", FACE), ("v7", FACE)]
    assert outbox.dropped == 3


def test_a_clip_follows_the_events_that_say_whom_it_shows():
    outbox = holding(event(), media("clip"))
    assert outbox.next_clip() is None
    outbox.confirm(1)
    assert outbox.next_clip() == media("clip")


def test_nothing_of_someone_who_was_forgotten_meanwhile_is_sent():
    outbox = holding(
        *(event("appeared", None), media("scene"), event(), event(person=TWO, visit="v2"), spoof(visit="v3")),
        *(event("left", outcome="known"), media("clip"), OfferedLesson("v1", "door", 1, b"features")),
        event(visit="v4"),
    )
    outbox.forget([ONE.id])
    # The capture worker has yet to take the new gallery.
    withdrawn = event("corrected", None, visit="v4", outcome="unclear", previous={"id": ONE.id, "name": None})
    for late in (media("scene", "v4"), Reported(withdrawn, FACE), Reported(event(visit="v5"), FACE)):
        outbox.add(late, 0)
    messages = list(sent(outbox).values())
    assert [(each.event["type"], each.event["person"], each.portraits) for each in messages] == [
        ("appeared", None, ()),
        ("identified", TWO.as_field(), ()),
        ("spoof", None, ()),
        ("left", None, ()),
    ]
    assert messages[-1].event["outcome"] == "unclear" and not outbox.has_clips
    assert ONE.id not in str([each.event | {"time": 0} for each in messages])


def test_a_clock_that_is_wrong_or_steps_does_not_disorder_a_visit(monkeypatch):
    clocks, clock, true_time = Clocks(monkeypatch), SupervisorClock(), 1_000_000

    def stamp(kind):
        return clock.restamped(Reported(event(kind), ())).event["time"]

    clock.observe(uptime(), true_time)
    appeared = stamp("appeared")
    clocks.step(-86400)
    clocks.wait(100)
    identified = stamp("identified")
    assert (appeared, identified) == pytest.approx((true_time, true_time + 100), abs=30)
    clock.observe(uptime(), true_time - 500)  # the supervisor's own steps back
    assert stamp("left") == identified
    captured = Reported(event(visit="v2"), ())
    clocks.step(-86400)
    assert clock.restamped(captured).event["time"] == pytest.approx(true_time - 500, abs=30)


@pytest.mark.parametrize(("after_the_lapse", "is_reported"), [(-1, True), (1, True), (30, False)])
def test_a_visit_is_left_to_the_next_worker_only_once_there_can_be_one(after_the_lapse, is_reported):
    lease, reported = SimpleNamespace(term=1), []
    cameras = AgentCameras(Settings(), lease, print, reported.append)
    cameras.assign(
        Assignment(RecognitionSettings(), (AssignedCamera(id="door", url="a.mp4"),), False), term=1
    )
    lease.term, lease.lapsed = None, uptime() - 60  # as after the process was suspended
    assert cameras.watched() == []
    lapsed = cameras._given_up["door"]
    assert lapsed == pytest.approx(time.time() - 60, abs=20)
    for kind in ("appeared", "left"):
        cameras.receive(
            cameras.pool.processes[0], Reported(event(kind, time=lapsed + after_the_lapse), ()), False
        )
    assert len(reported) == 2 * is_reported
