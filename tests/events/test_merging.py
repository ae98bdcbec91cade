import json

from tests.events.receivers import Mosquitto
from tests.events.support import ONE, TWO, event, publisher_in
from tests.servers import wait_for


def test_the_broker_keeps_nothing_of_a_merged_record_and_the_survivor_gains_its_sighting(tmp_path):
    with Mosquitto(tmp_path).running() as broker, publisher_in(tmp_path, sinks=[broker.sink()]) as publisher:

        def retained():
            wait_for(lambda: publisher.statistics().sinks["mqtt"].backlog == 0, "the sink to catch up")
            return broker.retained()

        publisher.emit(event())
        assert ONE.id in "".join(retained())
        publisher.forget(ONE.id, survivor=TWO.id)
        after = retained()
    assert ONE.id not in "".join(after)
    assert json.loads(after["visaged/camera/door/last_person"])["name"] == TWO.name
    assert json.loads(after[f"visaged/person/{TWO.id}/last_seen"])["camera"] == "door"
