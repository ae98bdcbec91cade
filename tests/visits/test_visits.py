import re
from random import Random
from statistics import NormalDist

import numpy as np
import pytest

from tests.visits.stage import CALIBRATION, Actor, Stage, direction, gallery_index_of, person
from visaged.events import Person
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.tracking.window import SIZE
from visaged.visits.verdict import judge

S1, S2 = "appeared, identified s1, left s1", "appeared, identified s2, left s2"
STRANGER, UNCLEAR = "appeared, stranger, left stranger", "appeared, left unclear"


@pytest.fixture
def stage():
    return Stage(gallery_index_of(1, 2, 3))


def test_strong_evidence_names_at_the_first_view_and_is_then_checked_seldom(stage):
    assert stage.play(20, Actor(1)).story() == [S1]
    assert stage.events[1]["stream_time"] == 0
    assert stage.embedded <= SIZE + 6


@pytest.mark.parametrize("enrolled", [(), (1,), (1, 2)])
def test_a_stranger_is_one_whatever_the_size_of_the_gallery(enrolled):
    assert Stage(gallery_index_of(*enrolled)).play(30, Actor(9)).story() == [STRANGER]


def test_a_visit_ends_after_the_gap_and_the_next_is_another(stage):
    stage.play(2, Actor(1)).play(9.8)
    assert stage.events[-1]["type"] == "identified"
    stage.play(0.6)
    assert (stage.events[-1]["type"], stage.events[-1]["stream_time"]) == ("left", 1.8)
    assert stage.play(2, Actor(1)).story() == [S1, S1]


def test_no_face_stays_in_memory_once_its_visit_has_ended(stage):
    assert stage.play(3, Actor(9)).faces_held()
    assert not stage.play(12).faces_held()


@pytest.mark.parametrize(("number", "story"), [(1, S1), (9, STRANGER)])
def test_a_visit_survives_an_occlusion_a_turned_head_and_a_reflection(stage, number, story):
    stage.play(2, Actor(number)).play(5)
    back = Actor(number, x=900)
    stage.play(2, back).play(3, Actor(number, x=back.x, flaw="turned"))
    stage.play(2, Actor(number, x=1100), Actor(number, x=300, speed=-40))
    stage.play(2, Actor(number, x=1180), Actor(number, x=600, quality=0.15, strength=3, mirrored=True))
    assert stage.story() == [story]


@pytest.mark.parametrize(("second", "story"), [(2, S2), (9, STRANGER)])
@pytest.mark.parametrize("looks_like", [None, 1])
def test_the_name_stays_behind_when_a_track_jumps(stage, second, story, looks_like):
    first = Actor(1)
    stage.play(1, first).play(4, Actor(second, x=first.x, looks_like=looks_like))
    assert stage.story() == [S1, story]


def test_the_name_stays_behind_when_a_lost_track_finds_a_turned_stranger(stage):
    first = Actor(1)
    stage.play(2, first).play(0.4).play(8, Actor(9, x=first.x + 16, flaw="turned", quality=0.2))
    assert stage.story() == [S1, UNCLEAR]
    assert [
        event["stream_time"] for event in stage.events if event["type"] == "left" and event["person"]
    ] == [1.8]


def test_someone_who_looks_away_beside_a_resident_is_still_a_visit(stage):
    assert stage.play(3, Actor(1), Actor(9, x=600, flaw="turned", quality=0.2)).story() == [S1, UNCLEAR]


def test_a_stranger_who_comes_back_looking_away_is_not_a_second_alarm(stage):
    back = Actor(9, x=600, flaw="turned", quality=0.2)
    stage.play(3, Actor(9)).play(2).play(6, back).play(3, Actor(9, x=back.x))
    assert stage.story() == [STRANGER, UNCLEAR]


def test_someone_who_has_stood_still_is_no_poster(stage):
    actor = Actor(1)
    stage.play(3, actor).play(5, Actor(1, x=actor.x, speed=0)).play(2, Actor(1, x=900))
    assert stage.story() == [S1]


def test_people_who_cross_keep_their_own_visits(stage):
    stage.play(6, Actor(1, x=100, speed=100), Actor(2, x=700, speed=-100))
    assert sorted(stage.story()) == [S1, S2]


@pytest.mark.parametrize("flaw", ["cut_off", "turned", "blurred"])
def test_flawed_views_give_no_verdict(stage, flaw):
    assert stage.play(5, Actor(1, flaw=flaw)).play(11).play(5, Actor(9, flaw=flaw)).story() == [UNCLEAR] * 2


@pytest.mark.parametrize("flaw", ["small", "doubtful"])
def test_what_may_not_be_a_face_is_no_visit(stage, flaw):
    assert stage.play(5, Actor(1, flaw=flaw)).story() == []


@pytest.mark.parametrize("actor", [Actor(9, strength=7), Actor(1, strength=3), Actor(1, strength=np.nan)])
def test_weak_features_give_no_verdict(stage, actor):
    assert stage.play(10, actor).story() == [UNCLEAR]


def test_someone_who_lingers_far_away_is_still_named_at_the_door(stage):
    far = Actor(1, quality=0.3, strength=4, speed=1)
    assert stage.play(25, far).play(2, Actor(1, x=far.x)).story() == [S1]


def test_lingering_gives_a_stranger_hardly_more_chances_than_walking_by():
    def named(seconds):
        stages = (Stage(gallery_index_of(*range(1, 11), rate=0.1)) for _ in range(24))
        visits = (stage.play(seconds, Actor(100 + n, noise=1)).story() for n, stage in enumerate(stages))
        return sum("identified" in " ".join(story) or "corrected" in " ".join(story) for story in visits)

    assert 0 < named(2) <= named(30) <= named(2) + 3


def test_late_looks_add_up_to_a_small_part_of_one_chance():
    tail = NormalDist(CALIBRATION.tail(1).centre, CALIBRATION.tail(1).spread)
    late = sum(tail.cdf(CALIBRATION.threshold(0.003, 1, 1, look)) for look in range(7, 20_000))
    assert late < 0.1 * 0.003


def test_two_close_candidates_give_no_guess():
    twins = [Enrolled(person(n), 10 * (direction(1) + 0.1 * direction(n))[None]) for n in (2, 3)]
    assert Stage(GalleryIndex.fit(twins, CALIBRATION, 0.003)).play(5, Actor(1)).story() == [UNCLEAR]


def test_a_disowned_face_loses_the_name_and_its_owner_keeps_it():
    owner, lookalike = direction(1), direction(1) + direction(9)
    features = [10 * each[None] for each in (owner, lookalike)]
    assert judge(GalleryIndex.fit([Enrolled(person(1), features[0])], CALIBRATION, 0.003), features[1]).person
    gallery_index = GalleryIndex.fit([Enrolled(person(1), *features)], CALIBRATION, 0.003)
    assert [judge(gallery_index, each).person for each in features] == [person(1), None]


def test_without_a_calibration_no_one_is_named():
    gallery_index = GalleryIndex.fit([Enrolled(person(1), 10 * direction(1)[None])], None, 0.003)
    assert Stage(gallery_index).play(5, Actor(1)).story() == [UNCLEAR]


def test_enrolling_a_stranger_who_is_still_there_corrects_the_visit(stage):
    actor = Actor(9)
    stage.play(20, actor).take(stage.visits.adopt(gallery_index_of(1, 9)))
    assert stage.play(0.6, actor).story() == ["appeared, stranger, corrected s9, left s9"]
    assert stage.events[2]["previous"] is None


def test_a_forgotten_name_is_withdrawn_and_never_said_again(stage):
    actor = Actor(1)
    stage.play(1, actor).take(stage.visits.adopt(gallery_index_of(2, 3)))
    stage.play(3, actor).story()
    assert stage.events[2]["previous"] == {"id": "id1", "name": None}
    assert "s1" not in str(stage.events[2:])


def test_an_open_visit_follows_a_rename(stage):
    renamed = GalleryIndex.fit(
        [Enrolled(Person("id1", "first"), 10 * direction(1)[None])], CALIBRATION, 0.003
    )
    stage.play(1, Actor(1)).take(stage.visits.adopt(renamed))
    assert stage.story() == ["appeared, identified s1, left first"]


def test_a_poster_gives_one_visit_however_often_it_is_hidden(stage):
    for _ in range(4):
        stage.play(6, Actor(9, speed=0)).play(15)
    assert stage.story() == [STRANGER]


@pytest.mark.parametrize("hidden", [0, 1.2])
def test_a_portrait_on_the_wall_does_not_hide_its_subjects_arrival(stage, hidden):
    portrait = Actor(1, speed=0)
    assert stage.play(40, portrait).play(hidden).play(2, Actor(1, x=500)).play(2, portrait).story() == [
        S1,
        S1,
    ]


@pytest.mark.parametrize("seed", range(25))
def test_any_scene_keeps_the_contract(seed):
    chance = Random(seed)
    stage = Stage(gallery_index_of(1, 2, 3), gap=3)
    for _ in range(10):
        actors = [
            Actor(
                chance.choice([1, 2, 3, 8, 9]),
                x=chance.choice([300, 340, 700]) + 400 * place,
                speed=chance.choice([0, 40, -40]),
                quality=chance.choice([0.2, 0.9]),
                flaw=chance.choice([None, None, None, "turned"]),
                strength=chance.choice([3, 7, 10, 10]),
            )
            for place in range(chance.randrange(3))
        ]
        stage.play(chance.choice([0.2, 1, 4]), *actors)
        if chance.random() < 0.2:
            stage.take(stage.visits.adopt(gallery_index_of(*chance.sample([1, 2, 3, 9], 2))))
    for story in stage.story():
        assert re.fullmatch(r"appeared(, (identified s\d|stranger)(, corrected \w+)*)?, left \w+", story)
        assert "s8" not in story
    for visit in {event["visit"] for event in stage.events}:
        events = [event for event in stage.events if event["visit"] == visit]
        assert [event["time"] for event in events] == sorted(event["time"] for event in events)
        assert events[-1]["person"] == events[-2]["person"]
