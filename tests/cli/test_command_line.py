"""The command line as people type it."""

import json
import re
import signal
import subprocess
import sys
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import av
import pytest

from visaged.cli.main import app
from visaged.cli.options import command_first
from visaged.cli.times import parse_time
from visaged.configuration import configure, reconfigure
from visaged.demo.sample import film, walk
from visaged.errors import InputError, ModelError, SettingsError, StorageError
from visaged.recognition.calibration import Calibration
from visaged.settings.camera import Regions
from visaged.supervisor.regions import DrawnRegions


@pytest.fixture(scope="module")
def clip(faces, tmp_path_factory):
    return film(tmp_path_factory.mktemp("clip") / "walk.mp4", walk(faces[0][:3]))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--data-dir d --json people Ann", "people --data-dir d --json Ann"),
        ("--engine=classic scan -- -a.mp4", "scan --engine=classic -- -a.mp4"),
        ("--models m evaluate --config c stills DIR", "evaluate stills --models m --config c DIR"),
        ("--data-dir people forget evaluate", "forget --data-dir people evaluate"),
        ("--data-dir d --help", "--help"),
        ("scan a.mp4 --json", "scan a.mp4 --json"),
    ],
)
def test_common_options_may_come_before_the_command(typed, meant):
    assert command_first(typed.split()) == meant.split()


def test_the_usual_ways_to_ask(visaged, tmp_path):
    assert visaged("--version").stdout == f"visaged {version('visaged')}\n"
    assert "--annotate" in visaged("scan", "-h").stdout
    assert (
        f"No one is enrolled in {tmp_path}/typo" in visaged("--data-dir", tmp_path / "typo", "people").stderr
    )


def test_a_file_that_fails_is_named_with_the_cause(visaged):
    assert visaged("import", "absent.zip", succeeds=False).stderr == (
        "visaged: absent.zip: No such file or directory\n"
    )


def test_a_plot_without_matplotlib_is_refused_before_the_work(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match=r"--plot needs matplotlib.*\[plot\]"):
        app(["evaluate", "stills", "absent", "--plot", "a.png"])


@pytest.mark.parametrize("experiment", ["stills", "sets", "visits"])
def test_a_plots_name_is_checked_before_the_work(visaged, experiment):
    assert (
        "ends in .png" in visaged("evaluate", experiment, "absent", "--plot", "a.xyz", succeeds=False).stderr
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ("remove-picture", "A", "9" * 5000),
        ("remove-picture", "A", "9" * 30),
        ("events", "--since=" + "9" * 5000),
        ("events", "--since", "9" * 30),
    ],
    ids=range(4),
)
def test_a_number_out_of_range_is_refused_in_one_line(visaged, arguments):
    assert re.fullmatch(r"visaged: .{,60} out of range\n", visaged(*arguments, succeeds=False).stderr)


def test_an_endless_span_of_time_reaches_back_to_1970():
    assert parse_time("9" * 5000 + "h", datetime(2025, 3, 1)) == 0


@pytest.mark.parametrize("value", ["9" * 5000, "9" * 400, "[" * 10_000 + "]" * 10_000], ids=range(3))
def test_an_extreme_calibration_or_regions_file_is_refused_in_one_line(tmp_path, value):
    file = tmp_path / "regions.json"
    file.write_text('{"door": {"zones": [[[0, 0], [1, 1], [0, X]]]}}'.replace("X", value))
    with pytest.raises(StorageError, match=r"regions\.json is damaged: .{,80}$"):
        DrawnRegions(tmp_path)
    calibration = (
        '{"tails": [{"centre": X, "spread": 1}], "margin": 0, "stranger": 1, "faint": 1, "clear": 2}'
    )
    file.write_text(calibration.replace("X", value))
    with pytest.raises(ModelError, match=r"is not a calibration: .{,80}$"):
        Calibration.read(file)


def test_a_forgotten_name_enrols_no_one_under_a_photos_name(visaged, faces):
    assert "name comes first" in visaged("enroll", *faces[0][:3], succeeds=False).stderr
    assert visaged.json("people") == []


def test_a_tilde_that_names_no_home_is_part_of_the_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft.toml").touch()
    settings = configure(Path("~draft.toml"), data_dir=Path("~no-such-user"))
    assert settings.data_dir == tmp_path / "~no-such-user"


def test_the_file_is_not_blamed_for_a_bad_option(tmp_path):
    file = tmp_path / "visaged.toml"
    file.touch()
    settings = configure(file)
    for option in ({"engine": "x"}, {"http": {"listen": "80"}}, {"cameras": [{"url": "rstp://camera"}]}):
        with pytest.raises(SettingsError, match=r"^(engine|http\.listen|cameras\[1\]): "):
            reconfigure(settings, **option)
    file.write_text("[http]\nlisten = '80'")
    with pytest.raises(SettingsError, match=r"visaged\.toml: http\.listen: "):
        reconfigure(settings, http={"listen": None, "metrics": "127.0.0.1:0"})


def test_events_says_that_it_needs_keys_where_it_would_get_silence(visaged, tmp_path):
    visaged("keygen", "--folder", tmp_path)
    (tmp_path / "visaged.toml").write_text(
        "[events]\nendpoint = 'tcp://127.0.0.1:9'\n"
        "server_key = 'server.key_secret'\nclient_keys = ['client.key']"
    )
    assert "--client-key" in visaged("events", "--config", tmp_path / "visaged.toml", succeeds=False).stderr


def test_an_annotated_copy_may_have_a_colon_in_its_name(visaged, clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    visaged("scan", clip, "--annotate", "seen-12:30.mp4")
    with av.open(tmp_path / "seen-12:30.mp4") as copy, av.open(clip) as original:
        assert copy.streams.video[0].frames == original.streams.video[0].frames
    assert "absent/a.mp4" in visaged("scan", clip, "--annotate", "absent/a.mp4", succeeds=False).stderr


def test_scan_obeys_a_mask_that_was_drawn_in_the_console(visaged, clip, tmp_path):
    (tmp_path / "visaged.toml").write_text("[[cameras]]\nid = 'door'\nurl = 'rtsp://192.0.2.10'")
    scan = ("scan", clip, "--camera", "door", "--config", tmp_path / "visaged.toml")
    assert visaged.json(*scan)
    DrawnRegions(visaged.data_dir).replace("door", Regions(masks=[[(0, 0), (1, 0), (1, 1), (0, 1)]]))
    assert visaged.json(*scan) == []


def test_ctrl_c_does_not_wait_for_the_other_recordings(visaged, clip, tmp_path):
    """Standard input is a recording that never ends."""
    with av.open(clip) as video, av.open(tmp_path / "walk.ts", "w") as output:
        stream = output.add_stream_from_template(video.streams.video[0])
        for packet in video.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)
    endless = ["sh", "-c", 'while cat "$0"; do :; done', tmp_path / "walk.ts"]
    command = visaged.command("scan", "--json", clip, "/dev/stdin")
    with (
        subprocess.Popen(endless, stdout=subprocess.PIPE) as source,
        subprocess.Popen(
            command,
            env=visaged.env,
            stdin=source.stdout,
            stdout=subprocess.PIPE,
        ) as scan,
    ):
        try:
            assert json.loads(scan.stdout.readline())["camera"] == str(clip)
            scan.send_signal(signal.SIGINT)
            assert scan.wait(60) == 130
        finally:
            scan.kill()
