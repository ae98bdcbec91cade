"""From a camera to a phone, in real time: it takes half a minute, and a machine that keeps up."""

from itertools import chain

import cv2
import numpy as np

from tests.daemon import Daemon
from tests.events.receivers import Ntfy
from tests.servers import wait_for
from visaged.demo.sample import SIZE, empty_room, film, walk


def test_a_lone_stranger_gives_one_pictured_alert_and_one_ahead_of_a_resident_none(enrolled, faces, tmp_path):
    resident, stranger = faces[0], faces[5]
    scenes = {
        "lone": chain(empty_room(2), walk(stranger, 3), empty_room(4)),
        "accompanied": chain(empty_room(2), walk(stranger, 2.5), empty_room(0.5), walk(resident[4:], 3)),
    }
    cameras = [{"id": name, "url": film(tmp_path / f"{name}.mp4", scene)} for name, scene in scenes.items()]
    with Ntfy() as ntfy:
        settings = {"cameras": cameras, "sinks": [ntfy.sink(types=["stranger"], unaccompanied=True)]}
        with Daemon(enrolled({"Resident": resident[:4]}), service={"workers": 1}, **settings) as daemon:
            guest = daemon.wait("stranger", camera="accompanied")
            assert daemon.wait("identified", camera="accompanied")["seq"] > guest["seq"]
            daemon.wait("left", camera="lone")
            wait_for(lambda: ntfy.events and daemon.metric("sink_backlog_events") == 0)
            assert "s3cret" not in daemon.log
    (alert,) = ntfy.events
    assert alert["title"] == "A stranger is at lone"
    assert cv2.imdecode(np.frombuffer(alert["picture"], np.uint8), cv2.IMREAD_COLOR).shape[1::-1] == SIZE
