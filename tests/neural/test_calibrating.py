import shutil

import pytest
from scipy.stats import beta

from tests.visits.stage import AXES, CALIBRATION, direction, person
from visaged.demo.sample import film, walk
from visaged.errors import InputError, ModelError
from visaged.evaluation import calibrating
from visaged.evaluation.footage import Looks
from visaged.evaluation.rates import Rate
from visaged.plugins import ModelContext
from visaged.recognition.gallery_index import Enrolled
from visaged_plugins.features.arcface import ArcFace
from visaged_plugins.networks.files import SFACE
from visaged_plugins.networks.sface_graph import rewritten


def true_share_within(distance):
    """For random directions, a quarter of the squared distance follows a beta distribution."""
    return beta((AXES - 1) / 2, (AXES - 1) / 2).cdf(distance**2 / 4)


def random_trials(people, visits, looks):
    enrolled = [Enrolled(person(number), 10 * direction(number)[None]) for number in range(people)]
    strangers = [
        Looks(f"v{number}", [10 * direction([number, look, 1])[None] for look in range(looks)])
        for number in range(visits)
    ]
    return calibrating.trials(enrolled, strangers, CALIBRATION)


def test_the_fitted_tail_holds_deeper_than_it_was_measured():
    calibration = calibrating.with_tails(CALIBRATION, random_trials(200, 300, 1))
    for rate, people in ((0.003, 1), (0.003, 12), (0.003, 1000)):
        assert 1 / 3 < true_share_within(calibration.threshold(rate, people, 1)) * people / rate < 3


def test_the_margin_pays_for_repeated_looks():
    trials = random_trials(12, 150, 4)
    calibration = calibrating.with_margin(CALIBRATION, trials)
    assert 0.2 < 4 * true_share_within(calibration.threshold(0.01, 1, 1)) / 0.01 < 1.2
    assert calibrating.cross_validated(CALIBRATION, trials, 0.01).share < 0.012


def test_too_little_footage_is_refused():
    with pytest.raises(InputError, match=r"gives 12 pairs.*needs 100"):
        random_trials(3, 4, 1)


def test_the_interval_for_no_events_is_the_rule_of_three_at_one_side_of_2_5_percent():
    assert Rate(0, 300).interval == pytest.approx((0, 1 - 0.025 ** (1 / 300)))


def test_an_operators_model_names_no_one_until_it_is_calibrated(visaged, models, faces, tmp_path):
    (tmp_path / "own.onnx").write_bytes(rewritten((models / SFACE.name).read_bytes(), int8=True))
    config = tmp_path / "visaged.toml"
    config.write_text('[features]\ntype = "arcface"\npath = "own.onnx"\nmean = 0\ndeviation = 1\n')
    for number, pictures in enumerate(faces[2:14]):
        (folder := tmp_path / "labelled" / f"s{number}").mkdir(parents=True)
        for picture in pictures[:4]:
            shutil.copy(picture, folder)
    clips = [film(tmp_path / f"{number}.mp4", walk(faces[number][3:7])) for number in (0, 1)]
    visaged("enroll", "s0", faces[0][0], "--config", config)

    before = visaged("scan", *clips, "--config", config)
    assert "visaged calibrate" in before.stderr
    assert before.stdout.count("unclear") == 2
    visaged("calibrate", tmp_path / "labelled", "--config", config)
    after = visaged.json("scan", *clips, "--config", config)
    assert [(each["camera"], each["person"]["name"]) for each in after if each["type"] == "identified"] == [
        (str(clips[0]), "s0")
    ]


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "own.onnx").write_text("<html>")
    with pytest.raises(ModelError, match="cannot load"):
        ArcFace(
            ArcFace.Options(path=tmp_path / "own.onnx"), ModelContext(None, tmp_path, "CPUExecutionProvider")
        )


def test_evaluate_visits_counts_what_was_learned_from_others(visaged, faces, tmp_path):
    for number in range(2):
        for folder, pictures in (("people", faces[number][:3]), ("visits", faces[number][2:6])):
            (tmp_path / folder / f"s{number}").mkdir(parents=True)
            film(tmp_path / folder / f"s{number}/a.mp4", walk(pictures))
    shutil.copy(tmp_path / "visits/s0/a.mp4", tmp_path / "visits/s1/mislabelled.mp4")
    folders = tmp_path / "people", tmp_path / "visits", "--learn", tmp_path / "visits"
    (report,) = visaged.json("evaluate", "visits", *folders)
    assert (report["lessons_from_others"]["count"], report["lessons_from_others"]["of"]) == (1, 3)


def test_evaluate_visits_runs_the_open_set_protocol(visaged, faces, tmp_path):
    for number in range(4):
        (folder := tmp_path / "people" / f"s{number}").mkdir(parents=True)
        film(folder / "a.mp4", walk(faces[number][:3], 0.6))
        film(folder / "b.mp4", walk(faces[number][3:7]))
    shutil.copy(tmp_path / "people/s0/b.mp4", tmp_path / "people/s3/mislabelled.mp4")

    (report,) = visaged.json("evaluate", "visits", tmp_path / "people", "--plot", tmp_path / "plot.png")
    counts = {
        name: (rate["count"], rate["of"])
        for name, rate in report.items()
        if isinstance(rate, dict) and "of" in rate
    }
    assert counts == {
        "wrong_names": (1, 5),
        "wrong_names_of_enrolled": (0, 5),
        "misses": (1, 5),
        "false_alarms": (1, 5),
        "strangers_caught": (4, 5),
    }
    assert report["parts"]["flda"]["share"] == 1
    assert list(report["misses_by_rule"]) == ["visaged", "best single frame of 12", "mean embedding"]
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
