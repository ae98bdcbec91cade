"""`demo` and `doctor`."""

import json
import socket

import pytest

from tests.daemon import toml
from tests.servers import Mediamtx, free_port


def test_the_demo_names_its_people_and_no_stranger_and_leaves_no_trace(visaged):
    events = visaged.json("demo")
    endings = [(event["outcome"], event["person"] is not None) for event in events if event["type"] == "left"]
    assert sorted(endings) == [("known", True)] * 3 + [("stranger", False)] * 2
    assert len({event["person"]["name"] for event in events if event["type"] == "identified"}) == 3
    assert not visaged.data_dir.exists()


def test_without_models_the_demo_says_so_and_goes_on_with_the_classic_engine(visaged, tmp_path):
    demo = visaged("demo", "--models", tmp_path)
    assert "goes on with the classic engine" in demo.stderr
    assert "identified   Subject" in demo.stdout


def test_the_doctor_describes_each_camera_and_names_each_fault(visaged, clips, tmp_path):
    with (
        Mediamtx(
            tmp_path, {name: clips(name) for name in ("hevc", "sparse", "tiny")}, {"viewer": "s3cret"}
        ) as server,
        socket.create_server(("127.0.0.1", 0)) as taken,
    ):
        cameras = {
            "good": {"url": server.url("hevc", "viewer:s3cret"), "substream": server.url("tiny")},
            "sparse": {"url": server.url("sparse", "viewer:s3cret")},
            "refused": {"url": server.url("hevc", "viewer:s3cret2")},
            "absent": {"url": server.url("hevc", "viewer:s3cret", free_port())},
        }
        settings = {
            "cameras": [{"id": name, **camera} for name, camera in cameras.items()],
            "http": {"listen": f"127.0.0.1:{taken.getsockname()[1]}"},
        }
        (tmp_path / "visaged.toml").write_text(toml(settings))
        lines = visaged.json(
            "doctor", "--config", tmp_path / "visaged.toml", "--seconds", 6.2, succeeds=False
        )
    found = {line["subject"].removeprefix("camera "): line for line in lines}

    assert {name for name, line in found.items() if not line["ok"]} == {"ports", "refused", "absent"}
    assert "already in use" in found["ports"]["summary"]
    assert "password was refused" in found["refused"]["summary"]
    assert "connection refused" in found["absent"]["summary"]
    good, sparse = found["good"], found["sparse"]
    assert (good["codec"], good["size"], good["substream"]["size"]) == ("hevc", [384, 216], [192, 108])
    assert (good["keyframe_interval"], sparse["keyframe_interval"]) == pytest.approx((1, 3), abs=0.2)
    assert 50 < good["face_sizes"]["median"] < 100  # the pictures of the face are 83 by 101
    assert ["I-frame interval" in str(each["advice"]) for each in (good, sparse)] == [False, True]
    assert "s3cret" not in json.dumps(lines)


def test_a_source_that_is_no_url_and_no_file_is_refused_without_its_password(visaged):
    refusal = visaged("run", "--source", "admin:s3cret@camera/live", succeeds=False).stderr
    assert "no such file" in refusal
    assert "s3cret" not in refusal


def test_the_doctor_names_a_sink_whose_password_cannot_be_read(visaged, tmp_path):
    config = tmp_path / "visaged.toml"
    config.write_text(
        '[[sinks]]\ntype = "mqtt"\nhost = "127.0.0.1"\nusername = "u"\npassword_file = "absent"\n'
    )
    findings = {each["subject"]: each for each in visaged.json("doctor", "--config", config, succeeds=False)}
    assert not findings["sink mqtt"]["ok"]
    assert "absent" in findings["sink mqtt"]["summary"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('bodies = { type = "yolo" }', "bodies: none of the bodies is called 'yolo': use yolox"),
        ('liveness = { type = "minifasnet", side = 9 }', "liveness.side: there is no such setting"),
    ],
)
def test_a_wrong_table_of_a_model_is_refused_before_anything_loads(visaged, tmp_path, line, message):
    (tmp_path / "visaged.toml").write_text(line)
    assert message in visaged("history", "--config", tmp_path / "visaged.toml", succeeds=False).stderr
