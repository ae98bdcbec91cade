"""What is stored, what it may use, and what is shown of it."""

import json
from pathlib import Path
from typing import get_args

import pytest

from visaged.capture.stream import open_stream
from visaged.configuration import configure, reconfigure, stored_entry
from visaged.errors import SettingsError, SourceError
from visaged.plugins import plugin_class
from visaged.settings.camera import CameraSettings
from visaged.setup import limits
from visaged.setup.secrecy import changed, public_values, shown_address
from visaged.setup.store import SetupStore

CAMERA = {"url": "rtsp://camera.invalid/main", "username": "viewer", "password": "s3cret"}
HOOK = {
    "type": "webhook",
    "url": "https://hooks.invalid/s3cret",
    "secret": "s3cret",
    "headers": {"A": "s3cret"},
}
BROKER = {"type": "mqtt", "host": "broker.invalid", "username": "visaged", "password": "s3cret"}


def notify(url):
    return {"type": "notify", "url": url}


def kind_of(table):
    return "sinks" if "type" in table else "cameras"


@pytest.fixture
def entry(tmp_path):
    def entry(table, **setup):
        return stored_entry(
            kind_of(table), "new", table, configure(None, data_dir=tmp_path / "data", setup=setup)
        )

    return entry


@pytest.mark.parametrize(
    ("table", "setting", "value"),
    [
        ({"url": "/srv/own/a.mp4"}, "paths", "/srv/own"),
        ({"url": "FILE:///srv/own/a.mp4"}, "paths", "/srv/own"),
        ({"url": "/dev/video9"}, "paths", "/dev/video9"),
        ({"url": "v4l2:///dev/video9"}, "paths", "/dev/video9"),
        (CAMERA | {"substream": "/srv/own/a.mp4"}, None, None),
        (CAMERA | {"ca_file": "/srv/own/ca.crt"}, "paths", "/srv/own/ca.crt"),
        (CAMERA | {"hardware_decoder": "cuda"}, "hardware_decoders", "cuda"),
        ({"url": CAMERA["url"], "password_file": "/srv/own/pw"}, None, None),
        ({"url": CAMERA["url"], "password_env": "PATH"}, "variables", "PATH"),
        ({"url": "concat://a"}, None, None),
        (BROKER | {"tls": True, "cert_file": "/srv/own/a.crt"}, "paths", "/srv/own"),
        ({"type": "webhook", "url": HOOK["url"], "secret_credential": "hook"}, "credentials", "hook"),
        ({"type": "notify", "url_file": "/srv/own/urls"}, "paths", "/srv/own"),
        ({"type": "notify", "urls": ["ntfy://topic", "syslog://"]}, "apprise_schemes", "syslog"),
        (notify("DBus://"), "apprise_schemes", "dbus"),
        (notify("slack://a/b/c?format=text&%20TEMPL%41TE=/srv/own/t"), "apprise_options", "template"),
        (notify("mailtos://a:b@mail.invalid?to=a;pgpprv=/srv/own/key"), "apprise_options", "pgpprv"),
        ({"type": "shell"}, None, None),
    ],
)
def test_this_machine_is_closed_until_a_setting_opens_it(entry, table, setting, value):
    with pytest.raises(SettingsError, match=rf"setup\.{setting or ''}"):
        entry(table)
    if setting:
        assert entry(table, **{setting: [value]})


@pytest.mark.parametrize(
    "table",
    [
        {"url": "clip.mp4"},
        {"url": "~/clip.mp4"},
        {"url": "concat:/srv/own/a|/srv/own/b"},
        {"url": "/srv/own/../other/a.mp4"},
        {"url": "/srv/owner/a.mp4"},
        {"url": "/srv/own/\0"},
        {"url": ["/srv/other"]},
        notify("ntfy://topic,syslog://"),
        notify("ntfy://topic\nsyslog://"),
        notify({"a": "syslog://"}),
    ],
)
def test_other_spellings_do_not_pass(entry, table):
    with pytest.raises(SettingsError):
        entry(table, paths=["/srv/own"])


def test_no_link_playlist_or_setting_leads_out_of_a_listed_folder(entry, tmp_path, clips):
    (own := tmp_path / "own").mkdir()
    (own / "link.mp4").symlink_to(clips("tiny"))
    (own / "copy.mp4").write_bytes(clips("tiny").read_bytes())
    (own / "list.mp4").write_text("ffconcat version 1.0\nfile link.mp4\n")

    def first_packet(camera):
        with open_stream(camera) as stream:
            return next(stream.packets()).data.size

    assert first_packet(entry({"url": f"{own}/copy.mp4"}, paths=[own]))
    assert first_packet(CameraSettings(id="operators", url=f"{own}/list.mp4"))
    with pytest.raises(SourceError):
        first_packet(entry({"url": f"{own}/list.mp4", "playlists": True}, paths=[own]))
    with pytest.raises(SettingsError, match=r"setup\.paths"):
        entry({"url": f"{own}/link.mp4"}, paths=[own])
    with pytest.raises(SettingsError, match=r"setup\.paths"):
        entry({"url": CAMERA["url"], "password_file": f"{tmp_path}/data/console.token"}, paths=[tmp_path])


def test_every_path_that_a_plugin_takes_is_in_a_key_that_is_checked():
    def is_path(annotation):
        return annotation is Path or any(map(is_path, get_args(annotation)))

    models = [plugin_class("sources", name).Options for name in (*limits.SOURCE_SCHEMES, "file", "v4l2")]
    models += [CameraSettings, *(plugin_class("sinks", name).Options for name in limits.SINK_TYPES)]
    fields = [(key, field) for model in models for key, field in model.model_fields.items()]
    assert {key.rpartition("_")[2] for key, field in fields if is_path(field.annotation)} == {"file"}


@pytest.mark.parametrize(
    "table",
    [
        CAMERA,
        {"url": "http://viewer:s3cret@camera.invalid/s3cret?pwd=s3cret", "substream": "rtsp://a/s3cret"},
        {"url": "unknown://camera.invalid/s3cret", "token": "s3cret"},
        HOOK,
        HOOK | {"url": "https://s3cret@hooks.invalid?a=s3cret"},
        BROKER,
        notify("tgram://s3cret/1"),
        {"type": "notify", "urls": ["ntfy://s3cret"]},
        {"type": "uninstalled", "key": "s3cret"},
    ],
)
def test_no_secret_is_shown(table):
    assert "s3cret" not in json.dumps(
        [public_values(kind_of(table), table), shown_address(kind_of(table), table)]
    )


@pytest.mark.parametrize(
    ("old", "changes", "is_kept"),
    [
        (CAMERA, {"rotate": 90}, True),
        (CAMERA, {"url": "rtsp://CAMERA.invalid/other", "substream": "rtsp://camera.invalid/sub"}, True),
        (CAMERA, {"url": "rtsp://other.invalid/main"}, False),
        (CAMERA, {"url": "rtsp://camera.invalid:8554/main"}, False),
        (CAMERA, {"url": "http://camera.invalid/main"}, False),
        (CAMERA, {"url": "rtsp://camera.invalid@other.invalid/main"}, False),
        ({"url": "rtsp://viewer:s3cret@camera.invalid/"}, {"substream": "rtsp://other.invalid/"}, False),
        (HOOK, {"cooldown": 5}, True),
        (HOOK, {"url": "https://hooks.invalid/other", "secret": "new"}, False),
        (BROKER, {"host": "other.invalid"}, False),
        (BROKER | {"tls": True}, {"tls": None}, False),
        (notify("tgram://s3cret/1"), {"type": "webhook"}, False),
    ],
)
def test_a_secret_is_kept_only_for_the_same_receiver(old, changes, is_kept):
    if is_kept:
        assert changed(kind_of(old), old, changes) == old | changes
    else:
        with pytest.raises(SettingsError, match="never sent to a new address"):
            changed(kind_of(old), old, changes)


def test_a_login_in_a_new_url_replaces_the_old_one():
    url = {"url": "rtsp://admin:new@other.invalid/main"}
    assert changed("cameras", CAMERA, url) == url


def test_commands_see_the_stored_entries_that_are_right(tmp_path):
    cameras = {"door": CAMERA, "hall": CAMERA, "gate": CAMERA | {"rotate": "left"}, "no good": CAMERA}
    SetupStore(tmp_path).write({"cameras": cameras, "sinks": {"hook": HOOK}})
    (file := tmp_path / "visaged.toml").write_text('cameras = [{id = "hall", url = "rtsp://file.invalid"}]')
    settings = reconfigure(configure(file, data_dir=tmp_path), cameras=None)
    hosts = {camera.id: camera.address().host for camera in settings.cameras}
    assert hosts == {"hall": "file.invalid", "door": "camera.invalid"}
    assert [name for _, name in settings.stored.set_aside] == ["hall", "gate", "no good"]

    replaced = reconfigure(reconfigure(settings, cameras=[{"url": "rtsp://source.invalid"}]))
    assert ([each.id for each in replaced.cameras], [each.name for each in replaced.sinks]) == (
        ["cam1"],
        ["hook"],
    )

    (tmp_path / "setup.json").write_text('{"cameras": {"door": {"password": "s3c')
    damaged = reconfigure(settings)
    assert [each.id for each in damaged.cameras] == ["hall"]
    assert damaged.stored.warnings() == [
        f"{tmp_path}/setup.json is damaged: restore it, or delete it and set up again"
    ]
