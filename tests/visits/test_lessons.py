"""Which visits offer their views to the gallery."""

from dataclasses import replace

import pytest

from tests.visits.stage import CALIBRATION, Actor, Stage, direction, gallery_index_of, person
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.recognition.vectors import unit

S1 = "appeared, identified s1, left s1"
DOUBLE = Actor(9, noise=0.3, resembles=(1, 0.45))


def lessons(stage):
    stage.story()
    return stage.lessons


def test_a_sure_visit_offers_its_views_with_the_hard_ones_that_only_its_track_ties_to_it():
    actor = Actor(1, speed=0)
    stage = Stage(gallery_index_of(1, 2)).play(2, actor).play(3, replace(actor, resembles=(30, 2)))
    (lesson,) = lessons(stage)
    likeness = unit(lesson.features) @ direction(1)
    assert (lesson.person, len(lesson.faces)) == (person(1), len(likeness))
    assert likeness.min() < 0.6 < 0.8 < likeness.max()


@pytest.mark.parametrize(
    ("seconds", "actor"),
    [(5, Actor(9)), (5, Actor(1, live=0.001)), (0.6, Actor(1)), (5, Actor(1, flaw="distorted"))],
    ids=["a stranger", "a photo", "too few views", "a distorted camera"],
)
def test_nothing_is_learned_from(seconds, actor):
    assert lessons(Stage(gallery_index_of(1)).play(seconds, actor)) == []


def test_views_after_a_doubt_are_left_out():
    actor = Actor(1, speed=0)
    stage = Stage(gallery_index_of(1)).play(2, actor).play(1.4, replace(DOUBLE, speed=0))
    (lesson,) = lessons(stage)
    assert (unit(lesson.features) @ direction(1)).min() > 0.8


def test_a_look_alike_who_is_named_200_times_teaches_nothing():
    stage = Stage(gallery_index_of(1), gap=1)
    for _ in range(200):
        stage.play(1.2, replace(DOUBLE)).play(2)
    assert (stage.story(), stage.lessons) == ([S1] * 200, [])


def test_what_was_learned_helps_to_name_but_vouches_for_nothing():
    far = Actor(9, noise=0.3)
    learned = 10 * unit(direction(9) + 0.3 * direction(1))[None].repeat(4, axis=0)
    index = GalleryIndex.fit(
        [Enrolled(person(1), 10 * direction(1)[None], learned=learned)], CALIBRATION, 0.003
    )
    stage = Stage(index).play(3, far)
    assert (stage.story(), stage.lessons) == ([S1], [])
