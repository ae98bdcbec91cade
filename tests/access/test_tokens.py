"""Tokens and sessions, as they are stored."""

import hashlib
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.events.support import Clocks
from visaged.access import sessions as sessions_module
from visaged.access.sessions import Sessions
from visaged.access.tokens import Tokens, digest_of
from visaged.errors import InputError, NotFoundError, StorageError


@pytest.fixture
def tokens(tmp_path):
    return Tokens(tmp_path)


@pytest.fixture
def sessions(tmp_path, tokens):
    return Sessions(tmp_path, tokens)


def test_no_secret_is_stored_and_all_is_private(tmp_path, tokens, sessions):
    token, secret = tokens.add(" Front  desk ", "viewer")
    cookie = sessions.start(token)
    assert Tokens(tmp_path).find(hashlib.sha256(secret.encode()).hexdigest()) == token
    assert (token.name, token.role) == ("Front desk", "viewer")
    for path in tmp_path.rglob("*"):
        stored = path.name + (path.read_text() if path.is_file() else "")
        assert secret not in stored and cookie[-32:] not in stored
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("", "empty"),
        ("a\0b", "control"),
        ("..", "starts with"),
        ("a/b", "no slash"),
        ("x" * 65, "64 characters"),
        ("Console", "there is a token called 'console'"),
        ("ZOE\N{COMBINING DIAERESIS}", "there is a token called 'Zoë'"),
    ],
)
def test_a_name_that_cannot_be_used_is_told_why(tokens, name, cause):
    tokens.add("Zoë", "viewer")
    with pytest.raises(InputError, match=cause):
        tokens.add(name, "admin")
    assert [(each.name, each.role) for each in tokens.all()] == [("console", "admin"), ("Zoë", "viewer")]


def test_a_name_that_is_added_twice_at_once_makes_one_token(tmp_path):
    def add(_):
        with suppress(InputError):
            return Tokens(tmp_path).add("Reception", "viewer")

    with ThreadPoolExecutor(8) as pool:
        assert len(list(filter(None, pool.map(add, range(8))))) == 1


def test_revoking_ends_that_tokens_sessions_for_good_and_no_others(tokens, sessions):
    cookies = [sessions.start(each) for each in (tokens.add("A", "viewer")[0], tokens.all()[0])]
    other = sessions.start(kept := tokens.add("B", "admin")[0])
    old_secret = tokens.console.read()
    for name in ("a", "console"):
        tokens.revoke(name)
    with pytest.raises(NotFoundError):
        tokens.revoke("A")
    tokens.add("A", "admin")
    assert [sessions.token_of(each) for each in (*cookies, other)] == [None, None, kept]
    assert tokens.find(digest_of(old_secret)) is None
    assert tokens.find(digest_of(tokens.console.read())).role == "admin"


def test_a_damaged_token_is_named_and_shuts_no_other_out(tmp_path, tokens):
    damaged, sound = (tokens.add(name, "admin")[0] for name in "AB")
    (tmp_path / "tokens" / f"{damaged.digest}.json").write_text("{")
    with pytest.raises(StorageError, match="delete it"):
        tokens.find(damaged.digest)
    assert tokens.find(sound.digest) == sound


def test_a_session_outlasts_a_restart_until_it_is_ended_or_expires(tmp_path, tokens, sessions, monkeypatch):
    token = tokens.add("A", "viewer")[0]
    ended, kept = sessions.start(token), sessions.start(token)
    sessions.end(ended)
    restarted, clocks = Sessions(tmp_path, Tokens(tmp_path)), Clocks(monkeypatch)
    clocks.wait(29 * 86400)
    assert (restarted.token_of(ended), restarted.token_of(kept)) == (None, token)
    assert restarted.token_of(kept.replace(token.digest, tokens.all()[0].digest)) is None
    clocks.wait(86400)
    assert restarted.token_of(kept) is None
    assert restarted.token_of(kept.replace(".", ".9", 1)) is None
    restarted.start(token)
    assert len(list((tmp_path / "sessions").iterdir())) == 1


def test_endless_signing_in_ends_only_that_tokens_oldest_sessions(tokens, sessions, monkeypatch):
    monkeypatch.setattr(sessions_module, "MAX_SESSIONS", 3)
    clocks, viewer = Clocks(monkeypatch), tokens.add("A", "viewer")[0]
    cookies = [sessions.start(tokens.all()[0])]
    for _ in range(5):
        clocks.wait(1)
        cookies.append(sessions.start(viewer))
    assert [bool(sessions.token_of(each)) for each in cookies] == [True, False, False, True, True, True]
