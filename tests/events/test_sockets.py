"""The request protocol, and who may connect."""

import os
import socket
import stat
from concurrent.futures import Future
from pathlib import Path

import msgpack
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

import visaged
from tests.events.support import camera_event, publisher_in, seqs, take
from tests.servers import free_port, wait_for
from visaged.client.curve import generate_keys
from visaged.client.requests import Client, NoAnswerError, connected
from visaged.client.wire import MAX_REQUEST_BYTES
from visaged.errors import InputError, SettingsError, VisagedError
from visaged.publishing import requests


@pytest.fixture(scope="module")
def publisher(tmp_path_factory):
    with publisher_in(tmp_path_factory.mktemp("data"), events={"request_rate": 10_000}) as publisher:
        yield publisher


def reply_to(publisher, *frames, kind=zmq.REQ):
    with connected(kind, publisher.endpoints["requests"], None) as client:
        client.rcvtimeo = 30_000
        client.send_multipart(frames)
        return msgpack.unpackb(client.recv())


def test_a_check_reaches_the_checker_as_it_was_asked(publisher, tmp_path):
    (tmp_path / "door.jpg").write_bytes(b"\xff\xd8")
    endpoint = publisher.endpoints["requests"]
    asked = {"person": "Subject 1", "method": "2dpca"}
    assert visaged.check(tmp_path / "door.jpg", **asked, requests=endpoint) == [
        {"image": b"\xff\xd8", **asked}
    ]
    assert visaged.check(camera="door", requests=endpoint) == [{"camera": "door"}]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ([1, 2], "msgpack map"),
        ({}, "`op` must be"),
        ({"op": "replay"}, "since"),
        ({"op": "replay", "since": -1}, "since"),
        ({"op": "replay", "since": 2**64 - 1}, "since"),
        ({"op": "replay", "since": 0, "limit": 10**6}, "limit"),
        ({"op": "replay", "since": 0, "untill": 3}, "untill"),
        ({"op": "check"}, "either `image` or `camera`"),
        ({"op": "check", "image": "door.jpg"}, "image"),
        ({"op": "check", "camera": {"a": {}}}, "msgpack map"),
        ({"op": "check", "camera": "x" * 5000}, "short strings"),
    ],
)
def test_a_malformed_request_gets_its_cause(publisher, request_, cause):
    reply = reply_to(publisher, msgpack.packb(request_))
    assert reply["code"] == "invalid"
    assert cause in reply["error"]


scalars = st.none() | st.integers(-5, 2**63) | st.floats() | st.text(max_size=5) | st.binary(max_size=5)
keys = st.sampled_from(["since", "until", "limit", "image", "camera", b"op"])
maps = st.builds(
    lambda op, rest: {"op": op, **rest}, st.sampled_from(["replay", "check"]), st.dictionaries(keys, scalars)
)


@given(st.lists(st.binary(max_size=20) | maps.map(msgpack.packb), min_size=1, max_size=2))
def test_any_request_is_answered_and_the_server_goes_on(publisher, frames):
    assert reply_to(publisher, *frames).get("code") in (None, "invalid")
    assert reply_to(publisher, msgpack.packb({"op": "status"}), kind=zmq.DEALER)["v"] == 1


def test_an_oversized_request_is_refused_at_either_end(publisher):
    image = bytes(MAX_REQUEST_BYTES + 1)
    assert "32 MiB" in reply_to(publisher, msgpack.packb({"op": "check", "image": image}))["error"]
    with pytest.raises(InputError, match="32 MiB"):
        visaged.check(image, requests=publisher.endpoints["requests"])


def test_a_flood_is_refused_while_others_are_served(tmp_path):
    with (
        publisher_in(tmp_path, events={"request_rate": 5}) as publisher,
        connected(zmq.DEALER, publisher.endpoints["requests"], None) as flood,
    ):
        flood.rcvtimeo = 30_000
        for _ in range(50):
            flood.send(msgpack.packb({"op": "status"}))
        assert "latest" in reply_to(publisher, msgpack.packb({"op": "status"}))
        assert {msgpack.unpackb(flood.recv()).get("code") for _ in range(50)} == {None, "busy"}


def test_slow_checks_are_bounded_and_hold_up_no_replay(tmp_path):
    futures = []

    def check(_):
        futures.append(Future())
        return futures[-1]

    with (
        publisher_in(tmp_path, check) as publisher,
        connected(zmq.DEALER, publisher.endpoints["requests"], None) as client,
    ):
        client.rcvtimeo = 30_000
        for _ in range(requests.MAX_PENDING_CHECKS + 1):
            client.send(msgpack.packb({"op": "check", "camera": "door"}))
        assert msgpack.unpackb(client.recv())["code"] == "busy"
        publisher.emit(camera_event())
        assert seqs(reply_to(publisher, msgpack.packb({"op": "replay", "since": 0}))["events"]) == [1]
        futures[1].set_exception(InputError("there is no such camera"))
        assert msgpack.unpackb(client.recv()) == {"error": "there is no such camera", "code": "invalid"}
        futures[2].set_exception(KeyError("an inner detail"))
        assert msgpack.unpackb(client.recv()) == {"error": "the daemon's log says why", "code": "failed"}
        futures[0].set_result([])
        assert msgpack.unpackb(client.recv()) == {"faces": []}


def test_a_check_that_never_ends_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(requests, "CHECK_SECONDS", 0)
    with (
        publisher_in(tmp_path, lambda _: Future()) as publisher,
        pytest.raises(VisagedError, match="in time"),
    ):
        visaged.check(camera="door", requests=publisher.endpoints["requests"], timeout=0.5)


def test_a_check_with_no_daemon_says_so(tmp_path):
    with pytest.raises(NoAnswerError, match="visaged run"):
        visaged.check(b"", requests=f"ipc://{tmp_path}/none", timeout=0.1)


def test_default_sockets_are_for_the_user_and_group_alone(tmp_path):
    umask = os.umask(0)
    try:
        with publisher_in(tmp_path) as publisher:
            paths = [Path(each.removeprefix("ipc://")) for each in publisher.endpoints.values()]
            modes = [stat.S_IMODE(each.stat().st_mode) for each in (*paths, paths[0].parent)]
    finally:
        os.umask(umask)
    assert modes == [0o660, 0o660, 0o750]
    assert list(paths[0].parent.iterdir()) == []


def test_a_path_that_is_in_use_is_not_taken_over(publisher, tmp_path):
    (tmp_path / "notes").write_text("kept")
    for endpoint, cause in [
        (publisher.endpoints["events"], "in use"),
        (f"ipc://{tmp_path}/notes", "no socket"),
    ]:
        with pytest.raises(SettingsError, match=cause), publisher_in(tmp_path, events={"endpoint": endpoint}):
            pass
    assert (tmp_path / "notes").read_text() == "kept"
    assert Path(publisher.endpoints["events"].removeprefix("ipc://")).is_socket()


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        with (
            pytest.raises(SettingsError, match=f"{endpoint}: Address already in use"),
            publisher_in(tmp_path, events={"requests": endpoint}),
        ):
            pass


@pytest.mark.parametrize("key", ["endpoint", "requests"])
@pytest.mark.parametrize(
    ("endpoint", "cause"),
    [
        ("tcp://*:*", "needs CURVE"),
        ("tcp://0.0.0.0:*", "needs CURVE"),
        ("tcp://[::]:*", "needs CURVE"),
        ("tcp://127.0.0.1", "needs a port"),
        ("tcp://127.0.0.1:99999", "needs a port"),
        ("127.0.0.1:9571", "no endpoint"),
        ("ipc://@open-to-all", "no endpoint"),
        ("ipc:///" + "x" * 120, "too long"),
    ],
)
def test_an_open_or_mistyped_endpoint_is_refused(tmp_path, key, endpoint, cause):
    with pytest.raises(SettingsError, match=cause), publisher_in(tmp_path, events={key: endpoint}):
        pass


def test_curve_admits_the_listed_clients_alone(tmp_path):
    server, listed, unlisted = (generate_keys(tmp_path, name) for name in ("server", "listed", "unlisted"))
    curve = {
        "endpoint": f"tcp://127.0.0.1:{free_port()}",
        "requests": f"tcp://localhost:{free_port()}",
        "server_key": server.secret,
        "client_keys": [listed.public],
    }
    intruders = [None, visaged.Keys(server.public, unlisted.secret)]
    with publisher_in(tmp_path, events=curve) as publisher:
        ears = [connected(zmq.SUB, curve["endpoint"], keys) for keys in intruders]
        for ear in ears:
            ear.subscribe(b"")
        for keys in intruders:
            with Client(curve["requests"], keys) as client, pytest.raises(NoAnswerError):
                client.ask("status", timeout=0.5)
        with visaged.Subscriber(
            **publisher.endpoints, keys=visaged.Keys(server.public, listed.secret)
        ) as admitted:
            assert admitted.answered
            wait_for(lambda: publisher.emit(camera_event()) == take(admitted, 1)[0])
        for ear in ears:
            with ear:
                assert not ear.poll(100)


def test_curve_needs_both_a_secret_key_and_a_list_of_clients(tmp_path):
    server = generate_keys(tmp_path, "server")
    (tmp_path / "junk").write_text('public-key = "short"')
    for keys, cause in [
        ({"server_key": server.secret}, "client_keys"),
        ({"server_key": server.public, "client_keys": [server.public]}, "no secret key"),
        ({"server_key": server.secret, "client_keys": [tmp_path / "junk"]}, "damaged"),
        ({"server_key": server.secret, "client_keys": [tmp_path / "absent"]}, "absent"),
    ]:
        settings = {"endpoint": "tcp://127.0.0.1:*", **keys}
        with pytest.raises(SettingsError, match=cause), publisher_in(tmp_path, events=settings):
            pass
