"""People who show no face, people who hide behind others, and photos that pose as people."""

from dataclasses import replace

import pytest

from tests.visits.stage import CALIBRATION, Actor, Stage, direction, gallery_index_of, person
from visaged.recognition.gallery_index import Enrolled, GalleryIndex

S1, STRANGER, UNCLEAR = (
    "appeared, identified s1, left s1",
    "appeared, stranger, left stranger",
    "appeared, left unclear",
)
SPOOF = "appeared, spoof, left unclear"


@pytest.fixture
def stage():
    return Stage(gallery_index_of(1, 2, 3))


def last(stage, kind):
    return [event for event in stage.events if event["type"] == kind][-1]


def test_someone_who_never_turns_round_is_one_visit_with_the_box_of_their_body(stage):
    assert stage.play(20, Actor(1, has_body=True, turned_away=True)).story() == [UNCLEAR]
    assert (last(stage, "left")["face_seen"], last(stage, "left")["box"][2:]) == (False, [240, 660])
    assert stage.embedded == 0


def test_the_same_visit_takes_the_name_when_they_turn_round(stage):
    back = Actor(1, has_body=True, turned_away=True)
    assert stage.play(4, back).play(2, replace(back, turned_away=False)).story() == [S1]
    assert (stage.events[0]["stream_time"], last(stage, "left")["face_seen"]) == (0, True)


def test_someone_who_turns_away_for_a_minute_is_the_same_visit(stage):
    actor = Actor(1, has_body=True, speed=5)
    back = replace(actor, x=110, turned_away=True)
    assert stage.play(2, actor).play(60, back).play(2, replace(back, turned_away=False)).story() == [S1]


def test_the_name_stays_behind_when_the_body_that_turns_round_is_anothers(stage):
    actor = Actor(1, has_body=True, speed=5)
    back = replace(actor, x=110, turned_away=True)
    stage.play(2, actor).play(3, back).play(4, replace(back, number=9, turned_away=False))
    assert stage.story() == [S1, STRANGER]


def test_backs_in_turn_are_a_visit_each(stage):
    for _ in range(3):
        stage.play(6, Actor(9, has_body=True, turned_away=True)).play(4)
    assert stage.story() == [UNCLEAR] * 3


def test_a_faint_face_beside_a_resident_is_a_visit_unless_it_is_their_mirror_image():
    def story(faint):
        return Stage(gallery_index_of(1)).play(5, Actor(1), faint).story()

    assert story(Actor(9, x=600, quality=0.15, strength=7)) == [S1, UNCLEAR]
    assert story(Actor(1, x=900, speed=-40, quality=0.15, strength=7, mirrored=True)) == [S1]


def lookalikes(share):
    """Person 1 is enrolled, and is `share` of what the second actor's features are made of."""
    return Actor(1, noise=0.3), Actor(9, x=900, noise=0.3, resembles=(1, share))


@pytest.mark.parametrize("head_start", [0, 1])
def test_of_two_people_seen_at_once_only_the_nearer_keeps_the_name(head_start):
    resident, double = lookalikes(0.55)
    stage = Stage(gallery_index_of(1)).play(head_start, resident).play(3, resident, double).play(3, double)
    assert stage.story() == [S1, UNCLEAR]
    assert last(stage, "identified")["box"][0] < 900


def test_a_double_who_came_first_loses_the_name_to_its_owner():
    resident, double = lookalikes(0.55)
    assert Stage(gallery_index_of(1)).play(3, double).play(3, resident, double).story() == [
        "appeared, identified s1, corrected unclear, left unclear",
        S1,
    ]


def test_a_stranger_who_resembles_the_last_visitor_splits_off():
    # The visitor is half the enrolled face and half the stranger's, which shares nothing with it.
    index = GalleryIndex.fit([Enrolled(person(1), 10 * direction(1)[None])], CALIBRATION, 0.003)
    stage = Stage(index).play(3, Actor(1, noise=0.2, resembles=(9, 0.9))).play(3).play(3, Actor(9, x=900))
    assert stage.story() == [S1, STRANGER]
    assert [event["stream_time"] for event in stage.events if event["type"] == "left"] == [2.8, 8.8]


@pytest.mark.parametrize(("number", "resembles"), [(1, {"id": "id1", "name": "s1"}), (9, None)])
def test_a_photo_gives_one_spoof_and_no_name(stage, number, resembles):
    stage.play(8, Actor(number, live=0.001)).play(2).play(3, Actor(number, x=900, live=0.001))
    assert stage.story() == [SPOOF]
    assert {key: last(stage, "spoof")[key] for key in ("person", "resembles", "live")} == {
        "person": None,
        "resembles": resembles,
        "live": False,
    }


def test_a_photo_that_is_shown_for_a_moment_takes_no_name(stage):
    assert "identified" not in str(stage.play(1).play(0.4, Actor(1, live=0.001)).story())


def test_a_photo_does_not_join_its_subjects_visit_or_hide_their_arrival(stage):
    stage.play(2, Actor(1, live=0.9)).play(1).play(2, Actor(1, x=900, live=0.001)).play(1)
    assert stage.play(2, Actor(1, x=1500, live=0.9)).story() == [S1, SPOOF]


def test_a_stranger_who_raises_a_photo_before_their_face_gets_no_name(stage):
    attacker = Actor(9, live=0.9)
    assert stage.play(2, attacker).play(4, Actor(1, x=attacker.x, live=0.001)).story() == [STRANGER, SPOOF]


def test_a_poster_that_was_always_there_is_no_spoof(stage):
    assert stage.play(40, Actor(1, speed=0, live=0.001)).story() == [UNCLEAR]
    assert last(stage, "left")["live"] is False


@pytest.mark.parametrize(("score", "live"), [(0.9, True), (0.2, True), (None, None)])
def test_a_person_is_named_and_live_says_whether_that_could_be_judged(stage, score, live):
    assert stage.play(3, Actor(1, live=score)).story() == [S1]
    assert last(stage, "identified")["live"] is live


def test_someone_who_steps_in_for_a_lost_face_does_not_keep_its_visit_when_it_returns(stage):
    first, second = Actor(8, speed=0, flaw="turned"), Actor(9, x=205, speed=0)
    stage.play(0.4, first).play(0.2).play(0.2, second).play(3, replace(first, flaw=None), second)
    assert stage.story() == [STRANGER, STRANGER]
