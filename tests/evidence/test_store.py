import shutil
import time
from collections import namedtuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.events.support import ONE, TWO, Clocks, event, spoof
from visaged.evidence.keeping import Keeping
from visaged.evidence.store import EvidenceStore
from visaged.media import Media, Span, SpanSet
from visaged.settings.root import Settings

FACES = (b"best", b"next")
KINDS = ("faces", "scene", "clip")


def store_in(folder, keep=True, keep_days=30, **limits):
    return EvidenceStore(Settings(data_dir=folder, snapshots=limits, events={"keep_days": keep_days}), keep)


def visit(store, name, person=None, at=None, clip=b"clip", camera="door"):
    """Its scene is of the time `at`, and its clip of the 3 s on either side."""
    at = at or time.time()
    store.add_media(Media(name, "scene", Span(camera, at, at), b"scene"))
    store.add_media(Media(name, "clip", Span(camera, at - 3, at + 3), clip))
    store.add(event("left", person, camera, name, time=at), FACES)
    store.save()


def held(store, name):
    return [kind for kind in KINDS if store.read(name, kind)]


def files(folder):
    return [path for path in (folder / "snapshots").rglob("*") if path.is_file()]


def summary(name, at, person=None):
    return {"visit": name, "time": at, "person": person, "resembles": None}


@pytest.fixture
def clocks(monkeypatch):
    return Clocks(monkeypatch)


def test_with_keeping_off_nothing_reaches_the_disk_until_it_is_switched_on(tmp_path):
    store = store_in(tmp_path, keep=False)
    visit(store, "v1")
    assert (store.portraits("v1"), held(store, "v1"), store.best("v2")) == (FACES, ["faces", "scene"], None)
    assert not list(tmp_path.iterdir())
    with store:
        store.configure(Settings(data_dir=tmp_path), keep=True)
    assert held(store_in(tmp_path), "v1") == ["faces", "scene"]


def test_kept_files_are_private_and_outlast_a_crash_that_leaves_no_draft(tmp_path):
    store = store_in(tmp_path)
    visit(store, "v1", ONE)
    store.add(event("appeared", None, visit="open"), FACES)
    store.save()
    (tmp_path / "snapshots/.draft-x").mkdir()
    (tmp_path / "snapshots/.draft-x/v2.faces").write_bytes(b"half")
    again = store_in(tmp_path)
    assert (held(again, "v1"), again.portraits("open"), again.size) == (list(KINDS), FACES, store.size)
    assert [file.stat().st_mode & 0o777 for file in files(tmp_path)] == [0o600] * 4


def test_a_better_scene_replaces_the_kept_one(tmp_path):
    store = store_in(tmp_path)
    visit(store, "v1")
    store.add_media(Media("v1", "scene", Span("door", 5, 5), b"better"))
    store.save()
    assert (store_in(tmp_path).read("v1", "scene"), len(files(tmp_path))) == (b"better", 3)


@pytest.mark.parametrize("keep", [False, True])
def test_they_are_bounded_and_expire_and_say_why(tmp_path, keep, clocks):
    before = summary("v0", time.time() - 60)
    store = store_in(tmp_path, keep, visits=2, hours=1)
    first = summary("v1", time.time())
    for name in ("v1", "v2", "v3"):
        assert name == "v3" or store.why_absent(before) == "not_kept"
        visit(store, name)
    assert [store.best(name) for name in ("v1", "v2", "v3")] == [None, b"best", b"best"]
    assert store.why_absent(first) == "no_room"
    clocks.wait(3601)
    store.expire()
    assert (store.best("v3"), files(tmp_path), store.size) == (None, [], 0)
    assert store.why_absent(first) == "expired"


def test_the_quota_drops_the_oldest_and_no_one_clip_takes_it_all(tmp_path):
    store = store_in(tmp_path, max_mb=1)
    for name in "abcd":
        visit(store, name, clip=bytes(400_000))
    visit(store, "e", clip=bytes(2_000_000))
    assert [len(held(store, name)) for name in "abcde"] == [0, 0, 3, 3, 2]
    assert sum(file.stat().st_size for file in files(tmp_path)) == store.size <= 1e6


def test_a_disk_that_fills_loses_the_oldest_evidence_and_keeps_room_for_events(tmp_path, monkeypatch):
    others = 0

    def usage(_):
        used = others + sum(file.stat().st_size for file in files(tmp_path))
        return namedtuple("Usage", "total used free")(10**6, used, 10**6 - used)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    store = store_in(tmp_path)
    for name in "abc":
        visit(store, name, clip=bytes(400_000))
    assert [len(held(store, name)) for name in "abc"] == [0, 3, 3]
    others = 190_000
    store.tidy()
    assert [len(held(store, name)) for name in "abc"] == [0, 0, 3]
    others = 10**6
    visit(store, "d")
    assert (held(store, "d"), files(tmp_path)) == (["faces", "scene"], [])


def test_a_clock_that_is_wrong_for_a_moment_erases_nothing(tmp_path, clocks):
    (tmp_path / "journal.db").touch()
    visit(store_in(tmp_path), "before")
    clocks.step(40 * 86400)
    store = store_in(tmp_path)
    for name, step in (("ahead", -80 * 86400), ("behind", 40 * 86400)):
        store.add(event(visit=name), FACES)
        store.save()
        clocks.wait(8)
        clocks.step(step)
        store.expire()
        store.tidy()
    assert len(files(tmp_path)) == 5
    clocks.wait(86400)
    store.expire()
    assert files(tmp_path) == []


def test_what_aged_while_the_daemon_was_down_expires(tmp_path, clocks):
    visit(store_in(tmp_path), "v1")
    clocks.wait(86401)
    store_in(tmp_path).expire()
    assert files(tmp_path) == []


def test_no_scene_or_clip_outlasts_the_journal_that_says_who_is_in_it(tmp_path):
    store = store_in(tmp_path, keep_days=0.1)
    visit(store, "v1", at=time.time() - 9000)
    store.tidy()
    assert held(store, "v1") == ["faces"]


@pytest.mark.parametrize("keep", [False, True])
def test_forgetting_erases_their_visits_and_whatever_else_shows_them(tmp_path, keep):
    store, now = store_in(tmp_path, keep), time.time()
    visit(store, "theirs", ONE, now - 100)
    visit(store, "beside", TWO, now - 100)
    visit(store, "just after", None, now - 96)
    visit(store, "later", TWO, now - 80)
    visit(store, "elsewhere", TWO, now - 100, camera="yard")
    visit(store, "enrolled", None, now - 60)
    store.add(spoof(visit="photo"), FACES)
    store.add(event(visit="open", time=now - 20), FACES)
    store.attribute("enrolled", ONE.id)
    store.forget({ONE.id}, [Span.of_stay("door", now - 101, now - 99)])
    visit(store, "open", None, now - 10)
    visit(store, "cut afterwards", None, now - 15)

    whole = list(KINDS[: 2 + keep])
    expected = {name: [] for name in ("theirs", "enrolled", "photo", "open")} | {
        "beside": ["faces"],
        "just after": ["faces", "scene"],
        "later": whole,
        "elsewhere": whole,
        "cut afterwards": ["faces"],
    }
    assert {name: held(store, name) for name in expected} == expected
    assert len(files(tmp_path)) == keep * sum(map(len, expected.values()))
    assert store.why_absent(summary("beside", now - 100)) == "forgotten"


def test_a_file_that_cannot_be_deleted_stops_no_event_but_fails_an_erasure(tmp_path):
    store = store_in(tmp_path)
    visit(store, "v1", ONE)
    (clip,) = (tmp_path / "snapshots").glob("*.mp4")
    clip.unlink()
    clip.mkdir()
    store.forget({ONE.id})
    with pytest.raises(OSError, match="mp4"):
        store.confirm_erased()
    clip.rmdir()
    store.confirm_erased()


SPANS = st.builds(
    lambda camera, start, length: Span(camera, start, start + length),
    st.sampled_from("ab"),
    st.integers(0, 30),
    st.integers(0, 6),
)


@given(st.lists(st.lists(SPANS, max_size=4), max_size=3), SPANS)
def test_a_set_of_spans_agrees_with_a_search_of_them_all(batches, asked):
    spans = SpanSet()
    for batch in batches:
        spans.update(batch)
    assert spans.overlaps(asked) == any(
        each.camera == asked.camera and each.start <= asked.end and asked.start <= each.end
        for batch in batches
        for each in batch
    )


def test_the_later_word_on_keeping_holds(tmp_path):
    keeping = Keeping(tmp_path, in_settings=False)
    assert (keeping.is_on, keeping.is_decided) == (False, False)
    keeping.choose(True)
    assert Keeping(tmp_path, in_settings=False).is_on
    keeping.follow_settings(True)
    keeping.follow_settings(False)
    assert not Keeping(tmp_path, in_settings=False).is_on
