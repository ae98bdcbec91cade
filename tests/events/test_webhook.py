"""Webhooks, and through them what all sinks share: the cursor, filters, cooldown and reload."""

import base64
import hmac
import logging
import threading
import time

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.events.receivers import Receiver
from tests.events.support import ONE, TWO, camera_event, event, publisher_in, seqs, settings_in, try_out
from tests.servers import wait_for
from visaged.errors import SettingsError
from visaged.settings.root import Settings
from visaged.settings.section import validated
from visaged.sinks import Unavailable
from visaged_plugins.retry_after import retry_seconds
from visaged_plugins.sinks.webhook import signature


def sink_of(publisher, name="webhook"):
    return publisher.statistics().sinks[name]


def test_the_signature_is_that_of_the_standard_webhooks_test_vector():
    key = base64.b64decode("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")
    signed = signature(key, "msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", b'{"test": 2432232314}')
    assert signed == "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="


@pytest.mark.parametrize("source", ["secret", "secret_file", "secret_env", "secret_credential"])
def test_each_post_is_signed_wherever_the_secret_comes_from(tmp_path, receiver, monkeypatch, source):
    (tmp_path / "hook").write_bytes(b"\xef\xbb\xbfopen sesame\r\n")
    monkeypatch.setenv("HOOK", "whsec_" + base64.b64encode(b"open sesame").decode())
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    value = {"secret": "open sesame", "secret_file": tmp_path / "hook", "secret_env": "HOOK"}.get(
        source, "hook"
    )
    sink = receiver.sink(**{source: value}, headers={"Authorization": "Bearer x"})
    with publisher_in(tmp_path, sinks=[sink]) as publisher:
        sent = publisher.emit(event())
        assert receiver.through(1) == [sent]
    ((headers, body),) = receiver.attempts
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert base64.b64decode(headers["webhook-signature"][3:]) == hmac.digest(b"open sesame", signed, "sha256")
    assert headers["authorization"] == "Bearer x"


@pytest.mark.parametrize("key_bytes", [24, 25, 32])
@pytest.mark.parametrize("padding", ["=", ""])
def test_the_standard_webhooks_library_accepts_a_post(tmp_path, receiver, key_bytes, padding):
    secret = "whsec_" + base64.b64encode(bytes(range(200, 200 + key_bytes))).decode().replace("=", padding)
    with publisher_in(tmp_path, sinks=[receiver.sink(secret=secret)]) as publisher:
        sent = publisher.emit(event())
        receiver.through(1)
    ((headers, body),) = receiver.attempts
    assert Webhook(secret).verify(body, dict(headers)) == sent
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(body.replace(b"door", b"yard"), dict(headers))


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("Tue, 14 Nov 2023 22:15:00 GMT", 100),
        ("Tue Nov 14 22:15:00 2023", 100),
        ("Tue, 14 Nov 2023 22:00:00 GMT", 0),
        ("Tue, 14 Nov 99999999999 22:00:00 GMT", 0),
        pytest.param("9" * 5000, float("inf"), id="huge"),
        ("-5", 0),
        ("nan", 0),
        ("", 0),
    ],
)
def test_retry_after_is_a_number_or_a_date(monkeypatch, header, seconds):
    monkeypatch.setattr(time, "time", lambda: 1_700_000_000)
    assert retry_seconds(header) == seconds


@pytest.mark.parametrize(
    ("status", "headers"), [(429, {"Retry-After": "600"}), (503, {"Retry-After": "9" * 30}), (410, {})]
)
def test_a_receiver_that_asks_to_be_left_alone_is_and_loses_nothing(
    tmp_path, receiver, caplog, status, headers
):
    receiver.status, receiver.headers = lambda _: status, headers
    # The retries of a sink whose receiver is down show that the usual pause has passed many times.
    with publisher_in(tmp_path, sinks=[receiver.sink(), Receiver().sink(id="down")]) as publisher:
        publisher.emit(camera_event())
        wait_for(lambda: sink_of(publisher).failures)
        publisher.emit(camera_event())
        later = sink_of(publisher, "down").failures + 5
        wait_for(lambda: sink_of(publisher, "down").failures > later)
        assert (sink_of(publisher).up, sink_of(publisher).backlog) == (False, 2)
    assert len(receiver.attempts) == 1
    assert f"answered {status}" in caplog.text
    receiver.status = lambda _: 204
    with publisher_in(tmp_path, sinks=[receiver.sink()]):
        assert seqs(receiver.through(2)) == [1, 2]


def test_delivery_goes_on_once_retry_after_has_passed(tmp_path, receiver):
    statuses = [429, 204]
    receiver.status, receiver.headers = lambda _: statuses.pop(0), {"Retry-After": "1"}
    with publisher_in(tmp_path, sinks=[receiver.sink()]) as publisher:
        sent = publisher.emit(camera_event())
        assert receiver.through(1) == [sent]


def test_every_event_arrives_after_an_outage_that_spans_a_restart(tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    receiver = Receiver()
    sinks = [receiver.sink()]
    with publisher_in(tmp_path, sinks=sinks) as publisher:
        with receiver:
            publisher.emit(camera_event())
            wait_for(lambda: sink_of(publisher).delivered)
        for _ in range(20):
            publisher.emit(camera_event())
        wait_for(lambda: sink_of(publisher).failures > 2)
        assert (sink_of(publisher).up, sink_of(publisher).backlog) == (False, 20)
    assert caplog.text.count("retrying") == 1
    with publisher_in(tmp_path, sinks=sinks) as publisher, receiver:
        publisher.emit(camera_event())
        assert seqs(receiver.through(22)) == list(range(1, 23))
    assert "s3cret" not in caplog.text


def test_errors_are_retried_and_only_an_event_that_is_itself_refused_is_passed_over(tmp_path, receiver):
    statuses = [500, 401, 404, 429, 302, 503, 400]
    receiver.status = lambda event: statuses.pop(0) if statuses else 422 if event["seq"] == 2 else 200
    with publisher_in(tmp_path, sinks=[receiver.sink()]) as publisher:
        for _ in range(3):
            publisher.emit(camera_event())
        assert seqs(receiver.through(3)) == [1, 3]
        assert sink_of(publisher).dropped == 1
    assert len({headers["webhook-id"] for headers, _ in receiver.attempts}) == 3


def test_a_hung_receiver_holds_up_no_other_sink_and_no_shutdown(tmp_path, receiver):
    released = threading.Event()
    with Receiver() as hung:
        hung.status = lambda _: released.wait() and 200
        with publisher_in(tmp_path, sinks=[hung.sink(id="hung", timeout=300), receiver.sink()]) as publisher:
            publisher.emit(camera_event())
            publisher.emit(camera_event())
            receiver.through(2)
        assert hung.events == []
        released.set()


def test_a_name_forgotten_during_an_outage_is_not_delivered(tmp_path, receiver):
    receiver.status = lambda _: 503
    with publisher_in(tmp_path, sinks=[receiver.sink()]) as publisher:
        publisher.emit(event())
        wait_for(lambda: receiver.attempts)
        publisher.forget(ONE.id)
        failures = sink_of(publisher).failures
        wait_for(lambda: sink_of(publisher).failures > failures)
        receiver.status = lambda _: 200
        assert [each["person"] for each in receiver.through(2)] == [
            {"id": ONE.id, "name": None},
            {"id": ONE.id},
        ]


def test_events_flow_while_the_journal_cannot_be_written(tmp_path, receiver):
    with publisher_in(tmp_path, sinks=[receiver.sink()]) as publisher:
        publisher.journal._writer.execute("PRAGMA query_only = true")
        publisher.emit(event())
        publisher.emit(event())
        assert [each["durable"] for each in receiver.through(2)] == [False, False]


def test_strangers_and_unclear_visits_with_the_picture(tmp_path, receiver):
    sink = receiver.sink(types=["stranger", "left"], outcomes=["unclear"], cameras=["door"], picture=True)
    with publisher_in(tmp_path, snapshot={"s": b"\xff\xd8"}.get, sinks=[sink]) as publisher:
        publisher.emit(event("stranger", None, visit="s"))
        publisher.emit(event("stranger", None, camera="yard"))
        publisher.emit(event("left", None, visit="s", outcome="stranger"))
        publisher.emit(event())
        publisher.forget(ONE.id)
        publisher.emit(event("left", None, visit="u", outcome="unclear"))
        posted = [(each["seq"], each["picture"], each["snapshot"]) for each in receiver.through(6)]
    assert posted == [(1, "/9g=", "/api/visits/s/snapshot"), (6, None, "/api/visits/u/snapshot")]


def test_cooldown_is_per_person_and_camera_and_spares_corrections(tmp_path, receiver):
    now = time.time()
    with publisher_in(tmp_path, sinks=[receiver.sink(cooldown=60)]) as publisher:
        for seconds, each in [
            (0, event()),
            (1, event("left", outcome="known")),
            (30, event()),
            (31, event(person=TWO)),
            (32, event(camera="yard")),
            (33, event("corrected", previous=None)),
            (34, event("corrected", previous=None)),
            (59, event()),
            (61, event()),
        ]:
            publisher.emit(each | {"time": now + seconds})
        assert seqs(receiver.through(9)) == [1, 2, 4, 5, 6, 7, 9]


def test_a_late_delivery_is_marked(tmp_path, receiver):
    with publisher_in(tmp_path, sinks=[receiver.sink()], recognition={"visit_gap": 120}) as publisher:
        publisher.emit(event(time=time.time() - 61))
        publisher.emit(event())
        publisher.emit(event("left", time=time.time() - 121, outcome="known"))
        assert [each.get("replayed") for each in receiver.through(3)] == [True, None, None]


def test_a_reload_starts_new_sinks_from_now_and_bad_settings_change_nothing(tmp_path, receiver):
    with publisher_in(tmp_path) as publisher:
        publisher.emit(camera_event())
        publisher.reload(settings_in(tmp_path, sinks=[receiver.sink()]))
        publisher.emit(camera_event())
        with pytest.raises(SettingsError, match="absent"):
            publisher.reload(settings_in(tmp_path, sinks=[receiver.sink(secret_file=tmp_path / "absent")]))
        publisher.emit(camera_event())
        publisher.reload(settings_in(tmp_path, sinks=[receiver.sink(types=["camera_down"])]))
        publisher.emit(camera_event())
        publisher.emit(camera_event("camera_down"))
        assert seqs(receiver.through(5)) == [2, 3, 5]
        publisher.reload(settings_in(tmp_path))
        assert publisher.statistics().sinks == {}


def test_https_needs_a_trusted_certificate_and_no_proxy_is_used(tmp_path, certificate, receiver, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", receiver.url)
    monkeypatch.setenv("NO_PROXY", "")
    with Receiver(certificate) as secure:
        sinks = [secure.sink(id="wary"), secure.sink(ca_file=certificate[0])]
        with publisher_in(tmp_path, sinks=sinks) as publisher:
            publisher.emit(camera_event())
            wait_for(lambda: sink_of(publisher, "wary").failures)
            assert seqs(secure.through(1)) == [1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"url": "127.0.0.1/hook?token=s3cret"}, "url: it must be an http"),
        ({"headers": {"X": "s3cret\r\nY: 1"}}, "one line"),
        ({"secret": ""}, "empty"),
        ({"secret": "whsec_s3cre"}, "not base64"),
        ({"pictures": True}, "did you mean picture"),
        ({"type": "pigeon"}, "mqtt, notify, webhook"),
    ],
)
def test_wrong_settings_are_named_without_their_secrets(tmp_path, options, cause):
    with (
        pytest.raises(SettingsError, match=cause) as error,
        publisher_in(tmp_path, sinks=[Receiver().sink(**options)]),
    ):
        pass
    assert "s3cret" not in str(error.value)


def test_two_sinks_cannot_share_a_place_in_the_journal():
    with pytest.raises(SettingsError, match="`id` of its own"):
        validated(Settings, {"sinks": [{"type": "webhook"}] * 2})


def test_a_test_is_signed_and_a_failure_gives_its_reason(receiver):
    secret = "whsec_" + base64.b64encode(bytes(24)).decode()
    try_out(receiver.sink(secret=secret))
    ((headers, body),) = receiver.attempts
    assert Webhook(secret).verify(body, dict(headers))["type"] == "test"
    receiver.status = lambda _: 401
    with pytest.raises(Unavailable, match="answered 401"):
        try_out(receiver.sink())
