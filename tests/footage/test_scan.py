"""Real footage through `scan`, with all four models and the default settings. Long clips are sampled."""

import csv
import json
from collections import Counter
from contextlib import redirect_stdout
from io import StringIO
from itertools import islice

import cv2
import pytest

from tests.footage import scenes
from tests.footage.scenes import film_quickly
from visaged.cli.scan import scan
from visaged.demo.sample import FPS, film
from visaged.settings.root import Settings

# Each of these is a visit when there is no body detector.
DOGS = ["Brittany_spaniel", "English_foxhound", "Pembroke", "basset", "golden_retriever", "vizsla"]


def scanned(visaged, clips):
    """The events of each clip. The command runs in this process, since a new one costs more than a clip."""
    settings = Settings(data_dir=visaged.data_dir, models=visaged.models)
    with redirect_stdout(StringIO()) as printed:
        scan(settings, list(map(str, clips)), json=True)
    events = list(map(json.loads, printed.getvalue().splitlines()))
    return [[event for event in events if event["camera"] == str(clip)] for clip in clips]


def of_type(events, kind):
    return [event for event in events if event["type"] == kind]


def name(event, key="person"):
    return event[key] and event[key]["name"]


def names(events):
    """Every name that any event carried."""
    return set(filter(None, map(name, events)))


def endings(events):
    return [name(event) or event["outcome"] for event in of_type(events, "left")]


@pytest.fixture(scope="module")
def doorway(data, enrolled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("doorway")
    grey = list(islice(scenes.frames(data / "scenes/crowd.mp4", "gray"), 3 * FPS, round(11.5 * FPS)))
    clips = {
        "crowd": data / "scenes/crowd.mp4",
        "dim": film_quickly(folder / "dim.mp4", scenes.dimmed(grey, 0.3, 2)),
        "dark": film_quickly(folder / "dark.mp4", scenes.dimmed(grey, 0.15, 1)),
        "backs": scenes.opening(data / "scenes/backs.mp4", folder / "backs.mp4", 48),
        "street": scenes.opening(data / "scenes/street.mp4", folder / "street.mp4", 10),
    } | {dog: data / f"dogs/{dog}.mp4" for dog in DOGS}
    people = {each.name: sorted(each.iterdir()) for each in sorted((data / "chokepoint/P1E").iterdir())}
    return dict(zip(clips, scanned(enrolled(people), clips.values()), strict=True))


@pytest.fixture(scope="module")
def crowd_names(data):
    with (data / "scenes/crowd.csv").open() as file:
        return {row["person"] for row in csv.DictReader(file)} - {"0028", "0029", "0030"}


def test_the_crowd_gives_each_name_once_and_no_spoof(doorway, crowd_names):
    events = doorway["crowd"]
    assert Counter(map(name, of_type(events, "identified"))) == dict.fromkeys(crowd_names, 1)
    assert endings(events).count("stranger") == 3
    assert 24 <= len(endings(events)) <= 26
    assert of_type(events, "spoof") == []


@pytest.mark.parametrize(("light", "unnamed", "fewer", "more"), [("dim", 4, 1, 3), ("dark", 6, 2, 4)])
def test_the_crowd_is_seen_in_poor_light(doorway, crowd_names, light, unnamed, fewer, more):
    """Seven people pass, six of them enrolled, and two more begin to. As many errors are allowed as on 24."""
    assert names(doorway[light]) <= crowd_names
    assert len(names(doorway[light])) >= 6 - unnamed
    assert 7 - fewer <= len(endings(doorway[light])) <= 9 + more


def test_each_back_is_one_visit_at_its_time(doorway):
    starts, ends = (
        [each["stream_time"] for each in of_type(doorway["backs"], kind)] for kind in ("appeared", "left")
    )
    assert (starts, ends) == (pytest.approx([7, 23], abs=2), pytest.approx([19, 44], abs=2))
    assert endings(doorway["backs"]) == ["unclear"] * 2


def test_a_street_of_distant_people_raises_no_stranger(doorway):
    assert of_type(doorway["street"], "stranger") == []
    assert len(endings(doorway["street"])) <= 3


def test_no_dog_is_a_visit(doorway):
    assert [dog for dog in DOGS if doorway[dog]] == []


@pytest.fixture
def scan_scene(data, enrolled, tmp_path):
    def scan_scene(scene, resident):
        visaged = enrolled({"Resident": [data / f"chokepoint/{resident}.mp4"]})
        return scanned(visaged, [film(tmp_path / "scene.mp4", scene(data))])[0]

    return scan_scene


def test_a_tailgater_is_a_visit_of_their_own(scan_scene):
    ended = endings(scan_scene(scenes.tailgater, "P1E/0001/S1_C1"))
    assert (len(ended), ended.count("Resident")) == (2, 1)


def test_a_stranger_who_follows_a_resident_is_a_stranger(scan_scene):
    assert endings(scan_scene(scenes.follower, "P2E/0009/S1_C2")) == ["Resident", "stranger"]


def test_of_two_look_alikes_at_once_only_the_nearer_is_named(scan_scene):
    left, right = sorted(
        of_type(scan_scene(scenes.side_by_side, "P1E/0012/S1_C1"), "left"), key=lambda each: each["box"]
    )
    assert (name(left), name(right)) == ("Resident", None)


@pytest.fixture(scope="module")
def webcam(data, enrolled, tmp_path_factory):
    """Each person is enrolled from two frames of their last clip."""
    folder = tmp_path_factory.mktemp("webcam")
    people = {each.name: sorted(each.iterdir()) for each in (data / "webcam").iterdir()}
    clips = {(person, clip.stem): clip for person, own in people.items() for clip in own[:-1]}
    clips["hoodie", ""] = film_quickly(folder / "hoodie.mp4", scenes.hoodie(data / "webcam/A/again.mkv"))
    motionless = cv2.resize(list(scenes.frames(people["A"][-1]))[1], (320, 240))
    clips["dawn", ""] = film_quickly(folder / "dawn.mp4", scenes.dawn(motionless))
    visaged = enrolled({person: scenes.stills(own[-1], folder, [0, 0.9]) for person, own in people.items()})
    return dict(zip(clips, scanned(visaged, clips.values()), strict=True))


def test_all_webcam_clips_are_named(webcam):
    named = {clip: names(events) for clip, events in webcam.items() if clip[0] in "ABCDE"}
    assert len(named) == 15
    assert named == {clip: {clip[0]} for clip in named}


def test_a_print_on_someones_chest_is_no_visit(webcam):
    assert len(endings(webcam["hoodie", ""])) == 1


def test_someone_whom_dawn_reveals_is_one_visit(webcam):
    assert len(endings(webcam["dawn", ""])) == 1


def test_people_are_named_and_their_printed_photos_are_spoofs(data, enrolled):
    people = sorted((data / "spoof").iterdir())[:4]
    visaged = enrolled({each.name: [each / "enrol.jpg"] for each in people})
    clips = [clip for each in people for clip in sorted(each.glob("*1.mp4"))]
    assert len(clips) == 8
    spoofs = []
    for clip, events in zip(clips, scanned(visaged, clips), strict=True):
        is_real = clip.name.startswith("real")
        assert names(events) == ({clip.parent.name} if is_real else set()), clip
        assert len(of_type(events, "spoof")) <= (not is_real), clip
        spoofs += [name(each, "resembles") in (clip.parent.name, None) for each in of_type(events, "spoof")]
    assert spoofs and all(spoofs)
