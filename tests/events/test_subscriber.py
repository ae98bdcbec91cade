import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.events.support import append, camera_event, event, extend, publisher_in, seqs, settings_in, take
from tests.servers import free_port, wait_for
from visaged import Gap, Subscriber
from visaged.errors import SettingsError
from visaged.journal.store import Journal


@pytest.fixture
def publisher(tmp_path):
    with publisher_in(tmp_path) as publisher:
        yield publisher


def emit_unheard(publisher, event):
    """As if ZeroMQ had dropped it."""
    return publisher._sequencer.record(event)


def until_live(publisher, subscriber):
    def heard_live():
        publisher.emit(camera_event())
        heard = subscriber.receive(timeout=0.5)
        return heard and "replayed" not in heard

    wait_for(heard_live)
    while subscriber.receive(timeout=0.05):
        pass


def test_a_new_subscriber_starts_from_now(publisher):
    publisher.emit(event())
    with Subscriber(**publisher.endpoints) as subscriber:
        publisher.emit(event())
        assert seqs(take(subscriber, 1)) == [2]
        assert subscriber.receive(timeout=0.1) is None


def test_past_events_come_first_and_are_marked(tmp_path):
    with Journal(tmp_path) as journal:
        extend(journal, (camera_event() for _ in range(2500)))
    with publisher_in(tmp_path) as publisher, Subscriber(**publisher.endpoints, since=10) as subscriber:
        past = take(subscriber, 2490)
        until_live(publisher, subscriber)
    assert seqs(past) == list(range(11, 2501))
    assert all(each["replayed"] for each in past)


def test_a_hole_is_filled_in_order_and_a_missed_last_event_is_noticed(publisher):
    with Subscriber(**publisher.endpoints) as subscriber:
        until_live(publisher, subscriber)
        hole, live = emit_unheard(publisher, event()), publisher.emit(event())
        assert take(subscriber, 2) == [hole | {"replayed": True}, live]
        last = emit_unheard(publisher, event())
        assert take(subscriber, 1) == [last | {"replayed": True}]


def test_topics_filter_live_and_past_events_without_false_gaps(publisher):
    def emit_round():
        for kind, camera in [("identified", "door"), ("identified", "door2"), ("stranger", "yard")]:
            publisher.emit(event(kind, camera=camera))

    gaps = []
    emit_round()
    topics = ["identified/door/", "stranger/"]
    with Subscriber(**publisher.endpoints, topics=topics, since=0, on_gap=gaps.append) as subscriber:
        emit_round()
        assert seqs(take(subscriber, 4)) == [1, 3, 4, 6]
    assert gaps == []


def test_a_stuck_subscriber_slows_no_one_and_catches_up(publisher):
    count = 3000
    with Subscriber(**publisher.endpoints) as stuck, Subscriber(**publisher.endpoints) as brisk:
        with ThreadPoolExecutor() as pool:
            heard = pool.submit(take, brisk, count)
            for _ in range(count):
                publisher.emit(camera_event(reason="x" * 500))
        late = take(stuck, count)
    assert seqs(heard.result()) == seqs(late) == list(range(1, count + 1))
    assert late[-1]["replayed"]  # so its queue did overflow


def test_an_event_that_waited_too_long_in_the_queue_is_marked(publisher):
    with Subscriber(**publisher.endpoints, max_age=1) as subscriber:
        until_live(publisher, subscriber)
        publisher.emit(event())
        time.sleep(1.1)
        assert take(subscriber, 1)[0]["replayed"]


def test_events_from_many_threads_arrive_once_and_in_order(publisher):
    with Subscriber(**publisher.endpoints) as subscriber, ThreadPoolExecutor(4) as pool:
        pool.map(publisher.emit, [camera_event()] * 200)
        assert seqs(take(subscriber, 200)) == list(range(1, 201))


def test_it_waits_for_the_daemon_and_outlasts_restarts(tmp_path, monkeypatch):
    monkeypatch.setenv("VISAGED_DATA_DIR", str(tmp_path))
    gaps, heard = [], []
    with Subscriber(on_gap=gaps.append) as subscriber:
        for _ in range(3):
            with publisher_in(tmp_path, events={"endpoint": f"tcp://127.0.0.1:{free_port()}"}) as publisher:
                publisher.emit(camera_event())
                heard += take(subscriber, 2 if heard else 1)
                emit_unheard(publisher, camera_event())
    assert (seqs(heard), gaps) == ([1, 2, 3, 4, 5], [])


def test_it_gets_the_first_events_of_a_daemon_that_starts_while_it_connects(tmp_path):
    with Journal(tmp_path) as journal:
        append(journal, event())
    with ThreadPoolExecutor() as pool:
        connecting = pool.submit(Subscriber, settings=settings_in(tmp_path))
        time.sleep(0.3)
        with publisher_in(tmp_path), connecting.result() as subscriber:
            assert take(subscriber, 1)[0]["type"] == "left"


def test_it_gets_the_events_of_a_run_that_ended_before_they_met(tmp_path):
    with Journal(tmp_path) as journal:
        append(journal, camera_event(time=time.time() - 100))
        with Subscriber(settings=settings_in(tmp_path)) as subscriber:
            append(journal, camera_event())
            with publisher_in(tmp_path):
                assert seqs(take(subscriber, 1)) == [2]


def test_a_restart_heard_of_by_its_events_is_not_taken_for_a_new_journal(tmp_path):
    gaps = []
    with publisher_in(tmp_path) as publisher:
        subscriber = Subscriber(**publisher.endpoints, on_gap=gaps.append)
        until_live(publisher, subscriber)
    with publisher_in(tmp_path) as publisher, subscriber:
        until_live(publisher, subscriber)
        last = emit_unheard(publisher, camera_event())
        assert seqs(take(subscriber, 1)) == [last["seq"]]
    assert gaps == []


def test_it_is_told_of_what_has_expired(tmp_path):
    with Journal(tmp_path) as journal:
        extend(journal, (camera_event(time=time.time() - days * 86400) for days in (32, 31, 30.1, 29.9)))
    gaps = []
    with publisher_in(tmp_path) as publisher:
        wait_for(lambda: len(publisher.journal.search()) == 1)
        with Subscriber(**publisher.endpoints, since=1, on_gap=gaps.append) as subscriber:
            assert seqs(take(subscriber, 1)) == [4]
    assert gaps == [Gap(2, 3, "expired")]


def test_it_is_told_when_the_journal_is_replaced(tmp_path):
    gaps, endpoint = [], {"endpoint": f"ipc://{tmp_path}/e", "requests": f"ipc://{tmp_path}/r"}
    with publisher_in(tmp_path / "old", events=endpoint) as publisher:
        subscriber = Subscriber(**publisher.endpoints, on_gap=gaps.append)
        for _ in range(3):
            publisher.emit(camera_event())
        take(subscriber, 3)
    with publisher_in(tmp_path / "new", events=endpoint) as publisher, subscriber:
        publisher.emit(camera_event("camera_down"))
        assert [(each["seq"], each["type"]) for each in take(subscriber, 1)] == [(1, "camera_down")]
    assert gaps == [Gap(1, 3, "reset")]


def test_the_events_endpoint_alone_leads_to_a_local_daemons_journal(publisher):
    publisher.emit(event())
    with Subscriber(publisher.endpoints["events"], since=0) as subscriber:
        assert seqs(take(subscriber, 1)) == [1]


def test_with_no_request_endpoint_to_be_found_it_reports_what_it_missed(tmp_path):
    gaps, endpoint = [], f"tcp://127.0.0.1:{free_port()}"
    with publisher_in(tmp_path, events={"endpoint": endpoint}) as publisher:
        with Subscriber(endpoint, on_gap=gaps.append) as subscriber:
            until_live(publisher, subscriber)
            hole, live = emit_unheard(publisher, event())["seq"], publisher.emit(event())
            assert take(subscriber, 1) == [live]
        assert gaps == [Gap(hole, hole, "missed")]
        with pytest.raises(SettingsError, match="request endpoint"):
            Subscriber(endpoint, since=0)


def test_a_mistyped_endpoint_is_named():
    with pytest.raises(SettingsError, match=r"'127\.0\.0\.1:9571' is no endpoint"):
        Subscriber("127.0.0.1:9571")
