"""A printed photo, a back and a real face, over RTSP and through every interface."""

from itertools import chain, islice

import cv2

from tests.daemon import Daemon
from tests.footage.scenes import film_quickly, frames
from tests.servers import Mediamtx
from tests.web.support import AWKWARD_NAME, Console
from visaged.demo.sample import FPS, empty_room


def test_a_photo_a_back_and_a_face(data, enrolled, tmp_path):
    subject = data / "spoof/0001"
    scenes = {
        "print": frames(subject / "print1.mp4"),
        "real": frames(subject / "real1.mp4"),
        "back": islice(frames(data / "scenes/backs.mp4"), 9 * FPS, 12 * FPS),
    }
    clips = {}
    for camera, pictures in scenes.items():
        pictures = list(pictures)
        cv2.imwrite(tmp_path / f"{camera}.png", pictures[FPS])
        pause = empty_room(4, pictures[0].shape[1::-1])
        clips[camera] = film_quickly(tmp_path / f"{camera}.mp4", chain(pause, pictures))
    visaged = enrolled({AWKWARD_NAME: [subject / "enrol.jpg"]})

    with Mediamtx(tmp_path, clips) as server:
        cameras = [{"id": camera, "url": server.url(camera)} for camera in clips]
        settings = {"cameras": cameras, "recognition": {"visit_gap": 1}, "service": {"workers": 1}}
        with Daemon(visaged, **settings) as daemon, Console(daemon) as console:
            spoof = daemon.wait("spoof", camera="print")
            assert (spoof["person"], spoof["resembles"]["name"], spoof["live"]) == (None, AWKWARD_NAME, False)
            assert daemon.wait("left", visit=spoof["visit"])["outcome"] == "unclear"
            assert daemon.wait("identified", camera="real", name=AWKWARD_NAME)["live"] is True
            back = daemon.wait("left", camera="back", outcome="unclear", face_seen=False)
            assert daemon.find("identified", camera="print") == daemon.find("spoof", camera="real") == []
            assert daemon.metric("spoofs_total", camera="print") >= 1
            assert daemon.metric("visits_not_seen_total", camera="back") >= 1
            assert daemon.metric("model_missing") == 0
            daemon.reload(cameras=[])  # they would only cost CPU from here on

            for camera, live in (("print", False), ("real", True)):
                image = (tmp_path / f"{camera}.png").read_bytes()
                (face,) = daemon.request(op="check", image=image)["faces"]
                assert (face["person"]["name"], face["live"]) == (AWKWARD_NAME, live)
                assert console.json("POST", "/api/check", files={"image": image})["faces"] == [face]

            console.json("DELETE", f"/api/people/{spoof['resembles']['id']}")
            assert console.get(spoof["snapshot"]).status_code == 404
            assert console.get(back["snapshot"]).status_code == 200
