import json
import re
import subprocess
import time

import pytest

from tests.events.emitter import killed_afterwards
from tests.events.receivers import Mosquitto
from tests.events.support import ONE, TWO, camera_event, event, publisher_in, seqs, settings_in, try_out
from tests.servers import program, wait_for
from visaged.errors import SettingsError
from visaged.events import Person
from visaged.sinks import Unavailable
from visaged_plugins.sinks.held_events import HeldEvents


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path).running() as broker:
        yield broker


def delivered(publisher):
    wait_for(lambda: publisher.statistics().sinks["mqtt"].backlog == 0, "the sink to catch up")


def payloads(client, count):
    wait_for(lambda: len(client.heard) >= count, f"{count} messages")
    return [json.loads(each.payload) for each in client.heard]


def mentions(broker, text):
    return [
        topic for topic, payload in broker.retained().items() if text.encode() in topic.encode() + payload
    ]


def test_home_assistant_finds_each_entity_and_its_state(tmp_path, broker):
    odd = Person("c3", 'Subject {{ 3 }} "+/#"')
    sinks = [broker.sink(picture=True, cameras=["door"], prefix="home/faces")]
    with (
        publisher_in(tmp_path, snapshot=lambda _: b"jpeg", people=[odd], sinks=sinks) as publisher,
        broker.client("home/faces/camera/door/event") as client,
    ):
        publisher.emit(camera_event())
        publisher.emit(event(person=odd, time=4_000_000_000))
        publisher.emit(event(person=odd, camera="yard", visit="v2", time=4_000_000_001))
        delivered(publisher)
        retained = broker.retained()
        (fired,) = payloads(client, 1)

    shown = {}
    for topic, payload in retained.items():
        if topic.startswith("homeassistant/"):
            assert re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", topic, re.ASCII)
            config = json.loads(payload)
            assert retained[config["availability_topic"]] == b"online"
            state = retained.get(config.get("state_topic") or config["image_topic"])
            if template := config.get("value_template"):
                state = json.loads(state)[re.fullmatch(r"{{ value_json\.(\w+) }}", template)[1]]
            if "event_types" in config:
                assert fired["event_type"] in config["event_types"]
            shown[config["device"]["name"], config["name"]] = state
    assert shown == {
        ("door", "Connected"): b"online",
        ("door", "Last person"): odd.name,
        ("door", "Visit"): None,  # a retained event would fire again at each restart
        ("door", "Last face"): b"jpeg",
        ("door", "Last stranger"): None,
        (odd.name, "Last seen"): "2096-10-02T07:06:40+00:00",
        (odd.name, "Last camera"): "door",
    }
    assert (fired["event_type"], fired["name"]) == ("identified", odd.name)


def test_no_face_is_sent_unless_asked_for(tmp_path, broker):
    with publisher_in(tmp_path, snapshot=lambda _: b"jpeg", sinks=[broker.sink()]) as publisher:
        publisher.emit(event())
        delivered(publisher)
        assert mentions(broker, "jpeg") == []


def test_every_event_arrives_after_the_broker_was_down(tmp_path):
    broker = Mosquitto(tmp_path)
    with publisher_in(tmp_path, sinks=[broker.sink()]) as publisher:
        with broker.running():
            with broker.client("visaged/events/#", session="keeper"):
                pass
            publisher.emit(camera_event())
            delivered(publisher)
        for visit in range(30):
            publisher.emit(event(visit=str(visit)))
        wait_for(lambda: not publisher.statistics().sinks["mqtt"].up)
        with broker.running(), broker.client("visaged/events/#", session="keeper") as client:
            assert seqs(payloads(client, 31)) == list(range(1, 32))
            assert broker.retained()["visaged/status"] == b"online"


def test_a_late_event_updates_last_seen_and_fires_no_event_entity(tmp_path, broker):
    with (
        publisher_in(tmp_path, sinks=[broker.sink()]) as publisher,
        broker.client("visaged/camera/+/event") as client,
    ):
        publisher.emit(event(time=time.time() - 61))
        publisher.emit(event("stranger", None, visit="v2"))
        assert seqs(payloads(client, 1)) == [2]
        assert json.loads(broker.retained()[f"visaged/person/{ONE.id}/last_seen"])["camera"] == "door"


def test_a_correction_takes_the_sighting_back_whatever_the_filters(tmp_path, broker):
    with publisher_in(tmp_path, sinks=[broker.sink(types=["identified"])]) as publisher:
        publisher.emit(event())
        delivered(publisher)
        publisher.emit(event("corrected", TWO, previous=ONE.as_field()))
        delivered(publisher)
        retained = broker.retained()
    assert json.loads(retained["visaged/camera/door/last_person"])["name"] == TWO.name
    assert json.loads(retained[f"visaged/person/{ONE.id}/last_seen"]) == {"camera": None, "time": None}


def test_forget_clears_what_the_broker_retains(tmp_path, broker):
    sinks = [broker.sink(picture=True, types=["identified"])]
    with publisher_in(tmp_path, snapshot=lambda _: b"their face", sinks=sinks) as publisher:
        publisher.emit(event())
        delivered(publisher)
        assert mentions(broker, ONE.name) and mentions(broker, "their face")
        publisher.forget(ONE.id)
        publisher.emit(event("left", outcome="known"))
        delivered(publisher)
        assert [mentions(broker, trace) for trace in (ONE.name, ONE.id, "their face")] == [[], [], []]
        assert mentions(broker, TWO.name)


@pytest.mark.parametrize(
    "earlier",
    [
        {"prefix": "old"},
        {"prefix": "a/b/c", "discovery_prefix": "ha/x"},
        {"prefix": "old", "people": False},
        {"discovery_prefix": "ha"},
    ],
    ids=str,
)
def test_forget_reaches_earlier_prefixes(tmp_path, broker, earlier):
    sinks = [broker.sink(picture=True, **earlier)]
    with publisher_in(tmp_path, snapshot=lambda _: b"their face", sinks=sinks) as publisher:
        publisher.emit(event("stranger", None))
        publisher.emit(event("corrected", previous=None, outcome="known"))
        publisher.emit(event(person=TWO, camera="yard", visit="v2"))
        delivered(publisher)
    with publisher_in(tmp_path, sinks=[broker.sink()]) as publisher:
        wait_for(lambda: "homeassistant/sensor/visaged/person_b2_last_seen/config" in broker.retained())
        others = mentions(broker, TWO.name)
        publisher.forget(ONE.id)
        delivered(publisher)
        assert [mentions(broker, trace) for trace in (ONE.name, ONE.id, "their face")] == [[], [], []]
        assert sorted(mentions(broker, TWO.name)) == sorted(others)


def test_forget_leaves_the_prefix_of_another_running_daemon(tmp_path, broker):
    with (
        publisher_in(
            tmp_path / "other", snapshot=lambda _: b"jpeg", sinks=[broker.sink(prefix="b", picture=True)]
        ) as other,
        publisher_in(tmp_path, sinks=[broker.sink()]) as publisher,
    ):
        other.emit(event())
        delivered(other)
        publisher.forget(ONE.id)
        delivered(publisher)
        assert broker.retained()["b/camera/door/face"] == b"jpeg"
        assert len(mentions(broker, ONE.name)) == 3


def test_visits_wait_while_home_assistant_restarts_and_other_topics_do_not(tmp_path, broker):
    def fired(count):
        return [(each["event_type"], each["name"]) for each in payloads(entity, count)]

    def says(status):
        """Returns once the sink has heard it: the broker passed it on before it answered the sink."""
        entity.publish("homeassistant/status", status, qos=1).wait_for_publish()
        publisher.emit(camera_event())
        delivered(publisher)

    with (
        publisher_in(tmp_path, sinks=[broker.sink()]) as publisher,
        broker.client("visaged/camera/door/event") as entity,
        broker.client("visaged/events/identified/#") as plain,
    ):
        publisher.emit(event("appeared", None))
        delivered(publisher)
        says("offline")
        publisher.emit(event())
        publisher.emit(event(person=TWO, visit="v2"))
        payloads(plain, 2)
        publisher.forget(ONE.id)
        delivered(publisher)
        assert fired(1) == [("appeared", None)]
        says("online")
        assert fired(3)[1:] == [("identified", TWO.name), ("forgotten", None)]
        says("online")
        assert fired(4)[3:] == [("forgotten", None)]


@pytest.mark.parametrize(
    ("hold", "seconds", "visits"),
    [
        (15, 14, []),
        (15, 16, ["new", "old", "ended"]),  # Home Assistant never said that it was back
        (180, 27, ["new", "old"]),  # the old one's last chance, and the order is kept
        (15, 40, ["new", "ended"]),
        (180, 70, []),
    ],
)
def test_a_held_event_goes_out_before_it_is_late_or_never(monkeypatch, hold, seconds, visits):
    monkeypatch.setattr(time, "time", lambda: 1000)
    now, fired = 0, []
    held = HeldEvents(max_age=60, clock=lambda: now)
    held.hold_for(1000)
    held.hold_for(hold)
    held.add(event(visit="new"))
    held.add(event(visit="old", time=970))
    held.add(event("left", visit="ended", time=880))
    now = seconds
    held.release(fired.append)
    assert [each["visit"] for each in fired] == visits


def test_what_went_while_the_daemon_was_down_is_cleared_and_other_topics_are_left(tmp_path, broker):
    with broker.client("none") as neighbour:
        neighbour.publish("homeassistant/sensor/other/x/config", b"{}", 1, retain=True).wait_for_publish()
    with publisher_in(tmp_path, sinks=[broker.sink()]) as publisher:
        publisher.emit(event(camera="yard"))
        delivered(publisher)
    assert mentions(broker, "yard") and mentions(broker, ONE.name)
    with publisher_in(tmp_path, cameras=["door"], people=[TWO], sinks=[broker.sink()]) as publisher:
        wait_for(lambda: not mentions(broker, "yard") + mentions(broker, ONE.name), "them to be cleared")
        assert mentions(broker, "door")
        publisher.reload(settings_in(tmp_path, cameras=["gate"], sinks=[broker.sink()]))
        wait_for(lambda: mentions(broker, "gate") and not mentions(broker, "door"), "the reload")
    assert mentions(broker, "/other/")


def test_a_broker_that_drops_part_of_a_long_listing_still_gets_events_and_erasures(tmp_path):
    people = [Person(f"id{n}", f"Subject {n}" + "." * 20_000) for n in range(300)]
    broker = Mosquitto(tmp_path, "allow_anonymous true", "max_queued_messages 30")
    with broker.running():
        for erased in people[:2]:
            with publisher_in(tmp_path, people=people, sinks=[broker.sink()]) as publisher:
                publisher.forget(erased.id)
                delivered(publisher)
        with broker.client("visaged/person/id1/#") as client:
            client.subscribe("visaged/person/id2/#")
            payloads(client, 1)
    assert client.heard[0].topic == "visaged/person/id2/last_seen"


def test_discovery_is_sent_again_when_home_assistant_starts(tmp_path, broker):
    with (
        broker.client("homeassistant/event/visaged/camera_door_visit/config") as client,
        publisher_in(tmp_path, sinks=[broker.sink()]),
    ):
        payloads(client, 1)
        client.publish("homeassistant/status", "online")
        first, second, *_ = payloads(client, 2)
    assert first == second


def test_the_status_goes_offline_at_a_clean_end_and_by_the_will(tmp_path, broker):
    def status_becomes(status):
        wait_for(lambda: broker.retained().get("visaged/status") == status, status)

    for daemon in (publisher_in, killed_afterwards):
        with daemon(tmp_path, sinks=[broker.sink()]):
            status_becomes(b"online")
        status_becomes(b"offline")


def test_tls_and_credentials(tmp_path, certificate, caplog):
    cert, key = certificate
    (tmp_path / "password").write_text("p@ss w#rd\n")
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", tmp_path / "users", "visaged", "p@ss w#rd"], check=True
    )
    files = {"cafile": cert, "certfile": cert, "keyfile": key, "password_file": tmp_path / "users"}
    broker = Mosquitto(
        tmp_path, "require_certificate true", *(f"{name} {path}" for name, path in files.items())
    )
    login = {"username": "visaged", "tls": True, "cert_file": cert, "key_file": key}
    sinks = [
        broker.sink(**login, ca_file=cert, password_file=tmp_path / "password"),
        broker.sink(**login, ca_file=cert, password="wr0ng", id="mistaken", prefix="a"),
        broker.sink(**login, password="p@ss w#rd", id="wary", prefix="b"),
        broker.sink(id="plain", prefix="c"),
    ]
    with broker.running(), publisher_in(tmp_path, sinks=sinks) as publisher:
        publisher.emit(event())
        delivered(publisher)
        wait_for(lambda: caplog.text.count("retrying") == 3)
        assert [each.delivered for each in publisher.statistics().sinks.values()] == [1, 0, 0, 0]
    for cause in ("mistaken: .*Not authorized", "wary: .*certificate verify failed", "plain: .*`tls`"):
        assert re.search(cause, caplog.text)
    assert not re.search("wr0ng|w#rd", caplog.text)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prefix": "faces/#"}, "prefix"),
        ({"host": "mqtt://127.0.0.1:1883"}, "with no mqtt://"),
        ({"host": "127.0.0.1:1883"}, "no port"),
        ({"ca_file": "ca.pem"}, "need tls = true"),
        ({"tls": True, "ca_file": "absent.pem"}, "absent.pem"),
        ({"password": "x"}, "needs a username"),
    ],
)
def test_wrong_settings_are_named(tmp_path, options, cause):
    with (
        pytest.raises(SettingsError, match=cause),
        publisher_in(tmp_path, sinks=[Mosquitto(tmp_path).sink(**options)]),
    ):
        pass


def test_a_stranger_who_is_named_afterwards_is_no_longer_the_last_stranger(tmp_path, broker):
    topic, named = "visaged/camera/door/stranger_face", {"previous": None, "outcome": "known", "past": True}
    with publisher_in(tmp_path, snapshot=str.encode, sinks=[broker.sink(picture=True)]) as publisher:
        for visit in ("earlier", "later"):
            publisher.emit(event("stranger", None, visit=visit))
        publisher.emit(event("corrected", visit="earlier", **named))
        delivered(publisher)
        assert broker.retained()[topic] == b"later"
        publisher.emit(event("corrected", visit="later", **named))
        delivered(publisher)
        assert topic not in broker.retained()


def test_a_test_reaches_the_broker_and_leaves_the_running_sink_alone(tmp_path, broker):
    with publisher_in(tmp_path, sinks=[broker.sink()]) as publisher:
        publisher.emit(camera_event())
        delivered(publisher)
        before = broker.retained()
        with broker.client("visaged/+") as client:
            try_out(broker.sink())
            wait_for(lambda: len(client.heard) > 1)
            assert broker.retained() == before
        assert [each.payload for each in client.heard] == [b"online", b"test"]
    with pytest.raises(Unavailable, match="cannot reach the broker"):
        try_out(Mosquitto(tmp_path).sink())
