"""The MQTT sink before a real Home Assistant, which runs the documented automation and the blueprint."""

import json
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.events.receivers import Mosquitto
from tests.events.support import ONE, TWO, event, publisher_in, spoof
from tests.events.test_docs import blocks
from tests.servers import program, wait_for
from visaged.events import Person

BLUEPRINTS = Path(__file__).parents[2] / "config/blueprints"
CROWD = [Person(f"id{number}", f"Guest {number}") for number in range(12)]


class HomeAssistant:
    def __init__(self, folder):
        self.folder = folder
        self.broker = Mosquitto(folder, "allow_anonymous true", "listener 0 broker.sock")
        self.broker_run = ExitStack()

    @contextmanager
    def running(self):
        python = Path(program("hass")).resolve().with_name("python")
        loopback = f'{program("ip")} link set lo up && exec "$@"'
        isolated = [program("unshare"), "--map-root-user", "--net", "sh", "-c", loopback, "sh"]
        if subprocess.run([*isolated, "true"]).returncode:
            pytest.skip("this user may not make a network namespace")
        automation, from_blueprint = blocks("integrations.md", "yaml")
        (self.folder / "from_blueprint.yaml").write_text(from_blueprint)
        shutil.copytree(BLUEPRINTS, self.folder / "blueprints/automation/visaged")
        (self.folder / "automation.yaml").write_text(automation)
        command = [*isolated, python, "-I", Path(__file__).with_name("homeassistant_process.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with self.broker_run, (self.folder / "hass.log").open("w") as log:
            self.broker_run.enter_context(self.broker.running())
            with subprocess.Popen(command, cwd=self.folder, stderr=log, **pipes) as self._process:
                try:
                    self.ask("states")
                    yield self
                finally:
                    self._process.kill()

    @property
    def log(self):
        return (self.folder / "hass.log").read_text()

    def ask(self, request):
        print(request, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, self.log
        return json.loads(answer)

    def state(self, entity):
        return self.ask("states").get(entity, {})

    def shows(self, text):
        return [entity for entity, state in self.ask("states").items() if text in json.dumps(state)]

    @contextmanager
    def watching(self, data_dir, **options):
        """A publisher whose entities are all available. A visit's picture is its id."""
        sinks = [self.broker.sink(picture=True)]
        with publisher_in(data_dir, snapshot=str.encode, sinks=sinks, **options) as publisher:
            wait_for(lambda: self.state("event.door_visit") and not self.shows('"state": "unavailable"'))
            self.settle(publisher)
            yield publisher
        wait_for(lambda: self.state("event.door_visit")["state"] == "unavailable")

    def settle(self, publisher):
        """Returns once Home Assistant has taken in all that was published."""
        seq = publisher.emit(event("appeared", None, camera="door", visit="marker"))["seq"]
        wait_for(lambda: self.state("event.door_visit").get("seq") == seq, "the Visit entity to fire")

    def notified(self, after, count):
        wait_for(lambda: len(self.ask("notified")) >= after + count, f"{count} notifications")
        return self.ask("notified")[after:]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with HomeAssistant(tmp_path_factory.mktemp("hass")).running() as hass:
        yield hass


@pytest.fixture
def hass(running):
    """It may log no warning during a test."""
    before = running.log
    yield running
    assert running.log.removeprefix(before) == ""


def test_the_documented_automation_tells_of_each_of_a_crowd(hass, tmp_path):
    before = len(hass.ask("notified"))
    with hass.watching(tmp_path, people=CROWD) as publisher:
        for person in CROWD:
            publisher.emit(event("appeared", None, visit=person.id))
            publisher.emit(event(person=person, visit=person.id))
        assert hass.notified(before, 12) == [f"{person.name} is at the door" for person in CROWD]
        assert hass.state("sensor.door_last_person")["state"] == "Guest 11"
        assert hass.state("sensor.guest_3_last_camera")["state"] == "door"


def test_a_strangers_picture_outlasts_the_resident_who_follows(hass, tmp_path):
    with hass.watching(tmp_path) as publisher:
        publisher.emit(event("stranger", None, visit="stranger"))
        publisher.emit(event("appeared", None, visit="resident"))
        publisher.emit(event(visit="resident"))
        wait_for(lambda: hass.state("event.door_visit").get("name") == ONE.name)
        assert hass.ask("image image.door_last_face") == "resident"
        assert hass.ask("image image.door_last_stranger") == "stranger"


def test_the_blueprint_sends_a_pictured_alert_and_replaces_it_with_a_correction(hass, tmp_path):
    odd = Person("c3", "<b>{{ 1 + 1 }}")

    def alert(each):
        def found():
            return [sent for sent in hass.ask("alerts") if sent["tag"] == f"visaged-{each['visit']}"]

        before = len(found())
        publisher.emit(each)
        (sent,) = wait_for(lambda: found()[before:], "the alert")
        return sent["message"], sent["picture"]

    with hass.watching(tmp_path, people=[odd]) as publisher:
        assert alert(event("stranger", None, visit="caller")) == ("A stranger is at door", "caller")
        publisher.emit(event(visit="unwanted"))
        assert alert(spoof(visit="print")) == ("A photo or screen is at door", "print")
        named = event("corrected", odd, visit="caller", previous=None, outcome="known")
        assert alert(named) == ("Correction: ‹b>{{ 1 + 1 }} is at door", "caller")
        assert "visaged-unwanted" not in [each["tag"] for each in hass.ask("alerts")]


def test_correcting_a_past_visit_puts_the_sensors_right_and_announces_no_arrival(hass, tmp_path):
    def shown():
        names = "door_last_person", "subject_zq_one_last_seen", "subject_zq_two_last_seen"
        return [hass.state(f"sensor.{name}").get("state") for name in names]

    noon = time.time() // 86400 * 86400 - 43200
    first, second = (datetime.fromtimestamp(noon + each, UTC).isoformat() for each in (0, 60))
    with hass.watching(tmp_path) as publisher:
        publisher.emit(event("left", visit="first", time=noon, outcome="known"))
        publisher.emit(event("left", visit="second", time=noon + 60, outcome="known"))
        wait_for(lambda: shown() == [ONE.name, second, "unknown"], "the wrong name")
        past = {"visit": "second", "time": noon + 60, "past": True, "corrected_at": time.time()}
        publisher.emit(event("corrected", TWO, previous=ONE.as_field(), outcome="known", **past))
        wait_for(lambda: shown() == [TWO.name, first, second], "the right name")
        publisher.emit(event("corrected", None, previous=TWO.as_field(), outcome="unclear", **past))
        wait_for(lambda: shown() == [ONE.name, first, "unknown"], "no name")
        assert hass.state("event.door_visit")["visit"] == "marker"
        assert hass.ask("image image.door_last_face") == "marker"


def test_forgetting_and_removing_a_camera_leave_no_trace_and_no_error(hass, tmp_path):
    with hass.watching(tmp_path) as publisher:
        publisher.emit(event(camera="yard"))
        wait_for(lambda: {"event.yard_visit", "sensor.yard_last_person"} < {*hass.shows(ONE.name)})
        publisher.forget(ONE.id)
        hass.settle(publisher)
        wait_for(lambda: not hass.shows(ONE.name), "the name to go")
        assert hass.state("event.yard_visit")["event_type"] == "forgotten"
        assert hass.shows(TWO.name)
    with hass.watching(tmp_path, cameras=["door"], people=[]):
        wait_for(lambda: not hass.shows("yard") + hass.shows(TWO.name), "their entities to go")


def test_a_visit_during_an_outage_of_the_broker_fires_once(running, tmp_path):
    hass = running  # it logs errors of its own when it loses the broker
    with hass.watching(tmp_path) as publisher:
        before = len(hass.ask("notified"))
        hass.broker_run.close()
        publisher.emit(event(person=TWO, visit="late", time=time.time() - 61))
        publisher.emit(event(time=time.time() - 12))
        wait_for(lambda: not publisher.statistics().sinks["mqtt"].up)
        hass.broker_run.enter_context(hass.broker.running())
        hass.notified(before, 1)
        publisher.emit(event(person=CROWD[0], visit="next"))
        assert hass.notified(before, 2) == [f"{ONE.name} is at the door", "Guest 0 is at the door"]
