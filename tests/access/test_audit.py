"""The audit log, the daemon's way into it, and the command line's."""

import getpass
import json
import resource
import subprocess
import time

import pytest

from tests.events.support import ONE, TWO, files_holding
from visaged.access.audit import AuditLog, AuditQuery, entries_about
from visaged.access.entries import PERIOD_SECONDS, Attempt, Entry, Subject
from visaged.access.recorder import Recorder
from visaged.cli.auditing import run_audited
from visaged.gallery.records import NewPicture
from visaged.gallery.store import Gallery

START = time.time() // PERIOD_SECONDS * PERIOD_SECONDS - 86400
VIEW = Attempt("Reception", "console", "view", "get_picture", "done", 200, "192.0.2.1")
RENAME = Attempt("root", "command", "change", "rename", "done", 0, sudo_user="anna")
STRANGER = Attempt(None, "api", "erase", "forget_person", "refused", 401)


def entry(attempt, *people, at=0):
    return Entry(attempt, {Subject("person", each.id) for each in people}, START + at)


def found(data_dir, **query):
    with AuditLog(data_dir) as log:
        return log.search(AuditQuery(**query), {each.id: each.name for each in (ONE, TWO)})[::-1]


def names(record):
    return [each["name"] for each in record["people"]]


@pytest.fixture
def command(visaged):
    return visaged.in_process


def printed(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_an_hour_of_live_pictures_makes_four_entries_and_each_change_makes_one(tmp_path):
    recorder = Recorder(tmp_path, 90)
    for tick in range(36_000):
        recorder.note(entry(VIEW, TWO if tick == 5000 else ONE, at=tick / 10))
        if tick % 4000 == 0:
            recorder.note(entry(RENAME, ONE, at=tick / 10))
            recorder.flush()
    recorder.flush()
    views = found(tmp_path, action="view")
    assert [(each["time"] - START, each["count"]) for each in views] == [(900 * n, 9000) for n in range(4)]
    assert views[0]["last"] == pytest.approx(START + 899.9, abs=0.01)
    assert [names(each) for each in views] == [[ONE.name, TWO.name]] + [[ONE.name]] * 3
    assert [each["count"] for each in found(tmp_path, action="change")] == [1] * 9


def test_refusals_from_endless_addresses_are_all_counted_in_a_few_entries(tmp_path):
    recorder = Recorder(tmp_path, 90)
    for number in range(20_000):
        recorder.note(entry(STRANGER._replace(address=f"2001:db8::{number:x}")))
    recorder.note(entry(VIEW._replace(outcome="refused", status=403)))
    recorder.flush()
    *strangers, viewer = found(tmp_path)
    assert (len(strangers), sum(each["count"] for each in strangers)) == (21, 20_000)
    assert viewer["actor"] == "Reception"


def test_filters_and_a_persons_own_entries(tmp_path):
    with AuditLog(tmp_path) as log:
        log.write(
            [entry(VIEW, ONE, TWO), entry(RENAME, TWO, at=10), entry(STRANGER, at=20), entry(VIEW, at=30)]
        )
    for query, ids in [
        ({"actor": "reception"}, [1]),
        ({"actor": "anna"}, [2]),
        ({"outcome": "refused"}, [3]),
        ({"since": START + 20}, [1, 3]),
        ({"until": START + 10}, [1]),
        ({"after": 3, "person": TWO.id}, [1, 2]),
        ({"actor": "' OR 1 --"}, []),
    ]:
        assert [each["id"] for each in found(tmp_path, **query)] == ids, query
    assert [(each["action"], names(each)) for each in entries_about(tmp_path, ONE)] == [("view", [ONE.name])]
    assert [names(each) for each in entries_about(tmp_path, ONE, {TWO.id: ONE.id})] == [[ONE.name]] * 2


def test_entries_expire_by_the_period_that_was_last_set(visaged, command, tmp_path):
    with AuditLog(visaged.data_dir) as log:
        log.keep_for(365)
        log.write([entry(RENAME._replace(actor=f"aged-{days}"), at=-days * 86400) for days in (400, 200, 5)])
    assert len(printed(command("audit", "--action", "change", "--json"))) == 2
    (tmp_path / "short.toml").write_text("[audit]\nkeep_days = 30")
    command("people", "--config", tmp_path / "short.toml")
    assert [each["actor"] for each in found(visaged.data_dir, action="change")] == ["aged-5"]
    assert not files_holding(visaged.data_dir, "aged-200")


def test_entries_wait_in_memory_while_the_log_cannot_be_written(tmp_path):
    (tmp_path / "audit.db").write_text("not a database" * 99)
    recorder = Recorder(tmp_path, 90)
    with recorder.running():
        for attempt in (RENAME, VIEW, VIEW):
            recorder.note(entry(attempt, ONE))
            recorder.flush()
        assert "audit.db" in recorder.failure
        (tmp_path / "audit.db").unlink()
    assert recorder.failure is None
    assert [(each["action"], each["count"]) for each in found(tmp_path)] == [("change", 1), ("view", 2)]


def test_commands_are_recorded_and_forget_leaves_no_name(visaged, command, faces, tmp_path):
    (photo := tmp_path / "Zelda Quill.pgm").write_bytes(faces[0][0].read_bytes())
    person = printed(command("enroll", "Zelda Quill", photo, "--json", SUDO_USER="anna"))[0]["person"]
    command("pictures", "zelda quill", "--save", tmp_path / "Zelda")
    command("rename", "Zelda Quill", "Zelda Marsh")
    command("export", tmp_path / "Zelda.zip")
    command("remove-picture", "Zelda Marsh", 99)
    command("forget", "Zelda Mars")
    assert "anna as" in command("audit", "--person", "Zelda Marsh").stdout
    assert [names(each) for each in printed(command("audit", "--action", "enrol", "--json"))] == [
        ["Zelda Marsh"]
    ]

    assert command("forget", "Zelda Marsh").exit_code == 0

    entries = [each for each in printed(command("audit", "--json")) if each["operation"] != "audit"]
    them = [{"id": person["id"], "name": None}]
    assert [(each["operation"], each["action"], each["outcome"], each["people"]) for each in entries] == [
        ("enroll", "enrol", "done", them),
        ("pictures", "export", "done", them),
        ("rename", "change", "done", them),
        ("export", "export", "done", them),
        ("remove_picture", "erase", "refused", them),
        ("forget", "erase", "refused", []),
        ("forget", "erase", "done", them),
    ]
    assert {(each["actor"], each["via"]) for each in entries} == {(getpass.getuser(), "command")}
    assert [each["sudo_user"] for each in entries[:2]] == ["anna", None]
    assert not files_holding(visaged.data_dir, "elda")


def test_a_token_is_printed_once_and_is_not_in_the_log(visaged, command):
    (added,) = printed(command("--json", "token", "add", "Night desk", "--role", "admin"))
    assert added["link"].endswith(f"/#token={added['token']}")
    listed = printed(command("token", "list", "--json"))
    assert listed[1:] == [{"name": "Night desk", "role": "admin", "added": added["added"]}]
    assert command("token", "add", "Other", "--role", "owner").exit_code == 2
    assert command("token", "revoke", "night desk").exit_code == 0
    assert [each["name"] for each in printed(command("token", "list", "--json"))] == ["console"]
    changes = [(each["operation"], each["things"]) for each in found(visaged.data_dir, action="change")]
    assert changes == [
        (f"token_{verb}", [{"kind": "token", "id": "Night desk"}]) for verb in ("add", "revoke")
    ]
    assert not files_holding(visaged.data_dir, added["token"])


def test_a_command_that_no_list_knows_is_recorded_as_a_change(gallery, settings):
    def later(settings, name):
        raise OSError

    person, _ = gallery.add("Someone", [NewPicture(b"png", "detector", "source")])
    with pytest.raises(OSError):
        run_audited(later, settings, {"name": "someone"})
    (record,) = entries_about(settings.data_dir, person)
    assert (record["operation"], record["action"], record["outcome"]) == ("later", "change", "failed")


def test_a_log_with_no_room_does_not_stop_an_erasure(visaged, command):
    """A cap on the size of files fails writes as a full disk does."""
    with Gallery(visaged.data_dir) as gallery:
        gallery.add("Leaving", [NewPicture(b"png", "detector", "source")])
    with AuditLog(visaged.data_dir) as log:  # while it is open, the next write must lengthen its -wal file
        log.write(entry(RENAME) for _ in range(20_000))
        room = (visaged.data_dir / "audit.db-wal").stat().st_size
        done = subprocess.run(
            visaged.command("forget", "Leaving"),
            env=visaged.env,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0 and "not in the audit log" in done.stderr
    assert printed(command("people", "--json")) == []


def test_looking_at_files_starts_no_log(visaged, command, faces):
    command("check", faces[0][0], "--method", "absent")
    command("scan", "absent.mp4", "--camera", "absent")
    assert not (visaged.data_dir / "audit.db").exists()
