"""The notify sink, before an HTTP server that reads ntfy's protocol, and a mail server."""

import io
import logging
import tempfile
import time
from datetime import datetime

import httpx
import pytest

from tests.events.receivers import MailServer, Ntfy
from tests.events.support import (
    ONE,
    TWO,
    camera_event,
    caught_up,
    event,
    files_holding,
    publisher_in,
    spoof,
    try_out,
)
from tests.servers import wait_for
from visaged.errors import SettingsError
from visaged.events import Person
from visaged.sinks import Unavailable


@pytest.fixture
def ntfy():
    with Ntfy() as ntfy:
        yield ntfy


@pytest.fixture
def log(caplog):
    """All that reaches the root logger, as in the daemon. `caplog` also hears loggers that do not."""
    caplog.set_level(logging.DEBUG)
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)


def send(publisher, *events):
    for each in events:
        publisher.emit(each)
    caught_up(publisher)


def visit(name, *verdicts, outcome="unclear", **ending):
    events = [event("appeared", None), *verdicts, event("left", None, outcome=outcome, **ending)]
    return [each | {"visit": name} for each in events]


def corrected(person, previous, outcome="known", **fields):
    return event("corrected", person, previous=previous and previous.as_field(), outcome=outcome, **fields)


EVERY_KIND = [
    ("named", [event()], "known"),
    ("stranger", [event("stranger", None)], "stranger"),
    ("spoof", [spoof()], "unclear"),
    ("undecided", [], "unclear"),
    ("misnamed", [event(person=TWO), corrected(None, TWO, "stranger")], "stranger"),
    ("recognised", [event("stranger", None), corrected(ONE, None)], "known"),
    ("withdrawn", [event(), corrected(None, ONE, "unclear")], "unclear"),
]


@pytest.mark.parametrize(
    ("types", "titles"),
    [
        (
            [],
            [
                "Subject Zq-One is at door",
                "A stranger is at door",
                "A photo or screen showing Subject Zq-One is at door",
                "Someone was at door",
                "Subject Zq-Two is at door",
                "Correction: A stranger is at door, not Subject Zq-Two",
                "A stranger is at door",
                "Correction: Subject Zq-One is at door",
                "Subject Zq-One is at door",
                "Correction: Someone is at door, not Subject Zq-One",
            ],
        ),
        (
            ["stranger", "camera_down"],
            [
                "A stranger is at door",
                "Correction: A stranger is at door, not Subject Zq-Two",
                "A stranger is at door",
                "Correction: Subject Zq-One is at door",
                "Camera door is down",
            ],
        ),
    ],
)
def test_each_visit_gives_one_message_and_then_only_corrections(tmp_path, ntfy, types, titles):
    with publisher_in(tmp_path, sinks=[ntfy.sink(types=types, max_age=86400)]) as publisher:
        for name, verdicts, outcome in EVERY_KIND:
            send(publisher, *visit(name, *verdicts, outcome=outcome))
        send(publisher, camera_event("camera_down"))
    assert ntfy.titles == titles


def test_a_restart_within_a_visit_repeats_nothing_and_its_correction_still_follows(tmp_path, ntfy):
    sinks = [ntfy.sink(types=["identified", "left"], only_people=[ONE.name])]
    past = {"past": True, "corrected_at": time.time()}
    with publisher_in(tmp_path, sinks=sinks) as publisher:
        send(publisher, event(), event("left", None, visit="never told", outcome="stranger"))
    with publisher_in(tmp_path, sinks=sinks) as publisher:
        send(publisher, corrected(ONE, None, visit="never told", **past), corrected(TWO, ONE, **past))
    assert ntfy.titles == [f"{ONE.name} is at door", f"Correction: {TWO.name} was at door, not {ONE.name}"]


def test_the_picture_is_the_scene_or_else_the_face_and_needs_no_file(tmp_path, ntfy, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    pictures = {"scene": {"a": b"Zq-scene"}.get, "snapshot": {"a": b"face", "b": b"face"}.get}
    with publisher_in(tmp_path, sinks=[ntfy.sink(link_hours=1)], **pictures) as publisher:
        send(publisher, event(visit="a"), *visit("b", face_seen=False), event(visit="c"))
    assert [each["picture"] for each in ntfy.events] == [b"Zq-scene", b"face", None]
    link = httpx.URL(ntfy.events[0]["message"].partition("Clip: ")[2])
    assert link.path == "/evidence/a/clip" and publisher.links.admit(link.path, **link.params)
    assert "They showed no face." in ntfy.events[1]["message"]
    assert files_holding(tmp_path, "Zq-scene") == []
    assert not any("x-icon" in headers for headers, _ in ntfy.attempts)


def test_a_server_that_takes_no_files_gets_the_words(tmp_path, ntfy):
    ntfy.status = lambda message: 400 if message["picture"] else 200
    with publisher_in(tmp_path, scene=str.encode, sinks=[ntfy.sink()]) as publisher:
        send(publisher, event())
    (message,) = ntfy.events
    assert message["message"].endswith("The picture was refused.")


def test_one_recipient_who_is_refused_causes_no_repeats_to_the_others_of_that_address(tmp_path, ntfy):
    ntfy.status = lambda message: 403 if message["topic"] == "closed" else 200
    sink = ntfy.sink(url=ntfy.url.replace("?", "/closed?"))
    with publisher_in(tmp_path, sinks=[sink]) as publisher:
        send(publisher, event())
        assert (len(ntfy.events), publisher.statistics().sinks["notify"].dropped) == (1, 1)


def test_an_address_that_is_down_loses_nothing_and_neither_delays_nor_repeats_another(tmp_path, ntfy, log):
    down, then = Ntfy(), time.time() - 3600
    (tmp_path / "urls").write_bytes(f"\ufeff# phones\r\n{down.url}\r\n\r\n {ntfy.url} \r\n".encode())
    sinks = [{"type": "notify", "url_file": tmp_path / "urls"}]
    with publisher_in(tmp_path, sinks=sinks) as publisher:
        publisher.emit(event("left", None, visit="a", time=then, outcome="unclear"))
        publisher.emit(event("stranger", None, visit="b"))
        wait_for(lambda: publisher.statistics().sinks["notify"].delivered == 2)
        wait_for(lambda: publisher.statistics().sinks["notify"].failures > 1)
        assert not publisher.statistics().sinks["notify"].up
    with publisher_in(tmp_path, sinks=[{"type": "notify", "urls": [ntfy.url, down.url]}]) as publisher, down:
        caught_up(publisher)
    assert len(ntfy.events) == len(down.events) == 2
    late = down.events[0]["message"]
    assert f"{datetime.fromtimestamp(then):%b %Y at %H:%M:%S}" in late and "This message is late." in late
    assert "address 1 (ntfy) cannot be reached" in log.getvalue() and "s3cret" not in log.getvalue()


NAME = '<b>Zoë</b> *&* [x](y) =?utf-8?q?Bob?= @everyone "\\n"'


def test_a_name_stays_text_in_a_mails_and_ntfys_headers(tmp_path, ntfy):
    with MailServer() as server:
        sinks = [{"type": "notify", "urls": [ntfy.url, server.url]}]
        with publisher_in(tmp_path, scene=str.encode, sinks=sinks) as publisher:
            send(publisher, event(person=Person("c3", NAME)))
    (mail,) = server.mails
    for title in (mail["subject"], *ntfy.titles):
        assert title.replace("\u2060", "") == f"{NAME} is at door"
    assert [each.get_content() for each in mail.iter_attachments()] == [b"v1"]


@pytest.mark.parametrize(
    ("address", "escaped"),
    [
        ("matrix://user:token@{}/?mode=matrix&format=html", "&gt;Zoë&lt;"),
        ("rocket://web/hook@{}/", r"\*&\*"),
        ("mmost://{}/token", "Zoë"),  # Markdown, which Apprise takes for plain text
    ],
)
def test_a_name_stays_text_in_html_and_markdown(tmp_path, receiver, address, escaped):
    receiver.status = lambda _: 200
    sinks = [{"type": "notify", "url": address.format(receiver.url.split("/")[2])}]
    with publisher_in(tmp_path, sinks=sinks) as publisher:
        send(publisher, event(person=Person("c3", NAME)))
    (message,) = receiver.events
    assert escaped in message["text"]
    assert not any(markup in message["text"] for markup in ("<b>", "](", "@everyone"))


def test_a_test_goes_to_every_address_and_names_those_that_fail(ntfy):
    with Ntfy() as closed:
        closed.status = lambda _: 401
        with pytest.raises(Unavailable, match=r"^address 1 \(ntfy\) answered 401$"):
            try_out({"type": "notify", "urls": [closed.url, ntfy.url]})
    assert ntfy.titles == ["Test from visaged"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "give url, urls, url_file"),
        ({"url": " "}, "its url is empty"),
        ({"urls": ["json://127.0.0.1", "nfty://s3cret"]}, "cannot use address 2"),
        ({"url": "s3cret"}, "cannot use address 1"),
        ({"url_env": "VISAGED_UNSET"}, "url_env: no environment variable"),
        ({"url": "json://127.0.0.1/s3cret", "people": ["A"]}, "people: there is no such setting"),
    ],
)
def test_wrong_settings_are_named_without_their_secrets(tmp_path, log, options, cause):
    sinks = [{"type": "notify", **options}]
    with pytest.raises(SettingsError, match=cause) as error, publisher_in(tmp_path, sinks=sinks):
        pass
    assert "s3cret" not in str(error.value) + log.getvalue()
