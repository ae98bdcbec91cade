import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from visaged.configuration import configure, reconfigure
from visaged.errors import SettingsError
from visaged.plugins import plugin_class
from visaged.settings import folders, loading
from visaged.settings.camera import CameraSettings
from visaged.settings.root import Settings
from visaged.settings.section import Section
from visaged.settings.sinks import SinkSettings

EXAMPLE = Path(__file__).parents[2] / "config" / "visaged.toml"
CLEAN = (
    '[recognition]\nmin_face = 64\n\n[[cameras]]\nid = "door"\nurl = "rtsp://camera/1"\ntransport = "udp"\n'
)


@pytest.fixture
def load(tmp_path):
    def load(text, **overrides):
        (tmp_path / "visaged.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return configure(tmp_path / "visaged.toml", **overrides)

    return load


def test_the_example_holds_the_defaults():
    assert configure(EXAMPLE).model_dump() == Settings().model_dump()


def test_the_example_mentions_every_setting():
    tables = [value for _, value in Settings() if isinstance(value, Section)]
    sinks = [plugin_class("sinks", name).Options for name in ("mqtt", "notify", "webhook")]
    models = [Settings, CameraSettings, SinkSettings, *map(type, tables), *sinks]
    keys = {field.alias or key for model in models for key, field in model.model_fields.items()}
    assert keys - set(re.findall(r"\w+", EXAMPLE.read_text())) == set()


def test_the_examples_in_the_example_are_valid(load):
    settings = load(re.sub(r"^#(?=\S)", "", EXAMPLE.read_text(), flags=re.MULTILINE))
    assert [sink.type for sink in settings.sinks] == ["mqtt", "webhook", "notify"]
    assert settings.cameras[0].zones[0][1] == (0.8, 0)


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("64", '"64"'),
        CLEAN.replace("1", "1 "),
        CLEAN[:-1],
    ],
    ids=["bom", "crlf", "quoted number", "space after a url", "no last newline"],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(load, typed):
    assert load(typed).model_dump() == load(CLEAN).model_dump()
    assert load(typed).recognition.min_face == 64


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("min_face", "minface"), r"recognition\.minface: .*did you mean min_face\?"),
        (CLEAN.replace("[recognition]", "[recogniton]"), r"did you mean recognition\?"),
        (CLEAN.replace("transport", "trasnport"), r"cameras\[1\]\.trasnport: .*did you mean transport\?"),
        (CLEAN + 'pasword = "hunter2"', r"cameras\[1\]\.pasword: .*did you mean password\?"),
        (CLEAN.replace("udp", "pigeon"), r"cameras\[1\]\.transport: .*'tcp' or 'udp'"),
        (CLEAN.replace("rtsp:", "rtps:"), r"cameras\[1\]: .*'rtps'.*rtsp"),
        (CLEAN.replace("camera/1", "admin:hunter2/1"), r"cameras\[1\]\.url: the URL must look like"),
        (CLEAN.replace("[[cameras]]", "[cameras]"), r"cameras: it must be a list"),
        (CLEAN.replace("64", "6"), r"recognition\.min_face: .*24"),
        (CLEAN.replace("door", "front door"), r"cameras\[1\]\.id: "),
        (CLEAN.replace("min_face = 64", 'engine = "classic"'), r"belongs above the first table"),
        ("min_face = 64", r"min_face: .*belongs under recognition"),
        (CLEAN + "password = hunter2", r"line 8"),
        (CLEAN + 'password = "hunter2"\npassword_env = "X"', r"only one of password and password_env"),
        (CLEAN + '[[cameras]]\nid = "door"\nurl = "rtsp://other"', r"more than one has the id 'door'"),
        ('[http]\nlisten = "9570"', r"http\.listen: write it as HOST:PORT"),
        (f'runtime_dir = "/{"x" * 100}"', r"runtime_dir: .*93 bytes"),
        (CLEAN.encode("utf-16"), r"save it as UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_without_the_password(load, text, message):
    with pytest.raises(SettingsError, match=rf"visaged\.toml: .*{message}") as refusal:
        load(text)
    assert "hunter2" not in str(refusal.value)


def test_paths_start_at_the_file_and_arguments_at_the_working_directory(load, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/someone")
    text = """data_dir = "data"\ncache_dir = "~/cache"
        cameras = [{url = "clips/a.mp4", password_file = "pw"}]
        sinks = [{type = "webhook", url = "http://127.0.0.1/", secret_file = "secret"}]"""
    settings = load(text, models=Path("models"))
    assert (settings.data_dir, settings.cache_dir) == (tmp_path / "data", Path("/home/someone/cache"))
    assert settings.models == Path.cwd() / "models"
    assert settings.cameras[0].url.get_secret_value() == str(tmp_path / "clips/a.mp4")
    assert settings.cameras[0].password_file == tmp_path / "pw"
    assert settings.sinks[0].options["secret_file"] == tmp_path / "secret"


def test_cameras_are_numbered_around_the_ids_that_are_taken(load):
    text = 'cameras = [{url = "rtsp://a"}, {url = "rtsp://b"}, {url = "rtsp://c", id = "cam2"}]'
    assert [camera.id for camera in load(text).cameras] == ["cam1", "cam3", "cam2"]


def test_overrides_outlast_a_reload(load):
    settings = load("[events]\nkeep_days = 3", events={"endpoint": "ipc:///e", "requests": None})
    settings.origin.file.write_text('[events]\nkeep_days = 4\nendpoint = "ipc:///other"')
    events = reconfigure(settings).events
    assert (events.keep_days, events.endpoint) == (4, "ipc:///e")


@pytest.mark.parametrize("session", ["/tmp", "", "/missing"])
def test_each_data_directory_has_its_own_short_runtime_directory(monkeypatch, session):
    monkeypatch.setenv("XDG_RUNTIME_DIR", session)
    first, again, second = (
        Settings(data_dir=f"/{'x' * 200}/{end}").runtime_dir for end in ("a", "b/../a", "b")
    )
    assert first == again != second
    assert len(bytes(first / "requests.sock")) <= 107
    assert first.parent.is_dir()


def test_a_command_in_a_login_session_finds_a_daemon_that_has_none(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_RUNTIME_DIR", "/missing")
    folders.make_runtime_dir(daemons := Settings(data_dir=tmp_path).runtime_dir)
    monkeypatch.setenv("XDG_RUNTIME_DIR", "/tmp")
    commands = Settings(data_dir=tmp_path).runtime_dir
    daemons.rmdir()
    assert commands == daemons != Settings(data_dir=tmp_path).runtime_dir


def test_a_runtime_directory_that_others_can_write_to_is_refused(tmp_path):
    tmp_path.chmod(0o777)
    with pytest.raises(SettingsError, match="others cannot write"):
        folders.make_runtime_dir(tmp_path)


class TestBesideTheSystemService:
    @pytest.fixture(autouse=True)
    def system(self, tmp_path, monkeypatch):
        self.file = tmp_path / "system.toml"
        self.file.write_text("[recognition]\nmin_face = 77")
        monkeypatch.setenv("VISAGED_SYSTEM_CONFIG", str(self.file))

    def test_commands_use_its_settings_data_and_sockets(self):
        settings = loading.load_settings()
        assert settings.recognition.min_face == 77
        assert (settings.data_dir, settings.runtime_dir) == (Path("/var/lib/visaged"), Path("/run/visaged"))

    def test_another_file_of_settings_still_uses_its_data(self, tmp_path):
        self.file.write_text('data_dir = "/srv/faces"')
        (tmp_path / "other.toml").touch()
        settings = loading.load_settings(tmp_path / "other.toml")
        assert (settings.data_dir, settings.runtime_dir) == (Path("/srv/faces"), Path("/run/visaged"))

    def test_another_data_directory_keeps_clear_of_its_sockets_and_cache(self, tmp_path):
        settings = loading.load_settings(data_dir=tmp_path)
        assert settings.runtime_dir != Path("/run/visaged")
        assert settings.cache_dir != Path("/var/cache/visaged")

    def test_a_user_without_access_is_told_what_to_run(self, monkeypatch):
        monkeypatch.setattr(os, "geteuid", lambda: 1000)
        monkeypatch.setattr(os, "access", lambda *_: False)
        monkeypatch.setattr(sys, "argv", ["visaged", "enroll", "Subject 1", "rtsp://a:hunter2@camera"])
        with pytest.raises(SettingsError, match=r"Run: sudo visaged enroll 'Subject 1' URL$"):
            configure(None)

    def test_whoever_runs_a_command_the_files_belong_to_the_folders_owner(self, tmp_path):
        data_dir = tmp_path / "data"
        data_dir.mkdir()
        if os.geteuid() == 0:
            os.chown(data_dir, 12345, 12345)
        self.file.write_text('data_dir = "data"\ncache_dir = "cache"')
        subprocess.run([sys.executable, "-m", "visaged", "people"], check=True)
        assert {file.stat().st_uid for file in data_dir.iterdir()} == {data_dir.stat().st_uid}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a = " + "[" * 10_000 + "]" * 10_000, "nested too deeply"),
        ("a = " + "{a = " * 10_000, "nested too deeply"),
        ("[[cameras]]\nurl = 'a.mp4'\nzones = " + "[" * 100 + "]" * 100, "nested too deeply"),
        ("a." * 100_000 + "a = 1", "nested too deeply"),
        ("[" + "'a' . \"b\"." * 50_000 + "c]", "nested too deeply"),
        ("[recognition]\nmin_face = " + "9" * 5000, "over 64 bits"),
        ("[[cameras]]\nurl = 'a.mp4'\nid = 0x" + "f" * 5000, "over 64 bits"),
        ("[recognition]\nrate = " + "9" * 5000 + ".0", "finite number"),
        ("#" * 2**21, "over the limit of 1 MB"),
    ],
    ids=["lists", "tables", "zones", "key", "header", "decimal", "hexadecimal", "float", "long"],
)
def test_an_extreme_file_is_refused_in_one_line(load, text, cause):
    with pytest.raises(SettingsError, match=rf"visaged\.toml: .{{,60}}{cause}$"):
        load(text)
