"""The sequential test, the ceiling, the site's corrections and "not them"."""

from dataclasses import replace

import numpy as np
import pytest

from tests.visits.stage import CALIBRATION, Actor, Stage, direction, gallery_index_of, person
from visaged.recognition.calibration import Line
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.recognition.vectors import unit
from visaged.tracking.window import SIZE
from visaged.visits.verdict import Look, judge, threshold

S1, UNCLEAR = "appeared, identified s1, left s1", "appeared, left unclear"
SITE = CALIBRATION.model_copy(update={"typical": 2**0.5, "typical_on_camera": 2**0.5})
BLUR = 50  # a direction that a bad camera adds to every face


def at(distance, **others):
    """Someone whose every view is that far from person 1."""
    shares = np.linspace(0, 3, 3000)
    found = np.linalg.norm(unit(direction(9) + shares[:, None] * direction(1)) - direction(1), axis=1)
    return Actor(9, noise=0, resembles=(1, float(shares[abs(found - distance).argmin()])), **others)


def index_of(features, calibration=SITE):
    people = [Enrolled(person(n), 10 * unit(each)[None]) for n, each in enumerate(features, 1)]
    return GalleryIndex.fit(people, calibration, 0.003)


@pytest.mark.parametrize(("distance", "frames"), [(1.1, 1), (1.17, 3), (1.22, SIZE)])
def test_the_nearer_the_match_the_fewer_views_it_takes(distance, frames):
    stage = Stage(gallery_index_of(1)).play(3, at(distance))
    assert (stage.story(), stage.events[1]["frames"], stage.events[2]["frames"]) == ([S1], frames, frames)


def test_a_glimpse_is_judged_on_what_there_is_once_it_has_gone():
    stage = Stage(gallery_index_of(1)).play(0.2, at(1.2))
    assert [event["type"] for event in stage.events] == ["appeared"]
    assert stage.play(2).story() == [S1]


def test_a_name_from_one_lucky_view_is_corrected_on_the_full_window():
    stage = Stage(gallery_index_of(1)).play(0.2, at(1.1, speed=0)).play(3, at(1.35, speed=0))
    assert stage.story() == ["appeared, identified s1, corrected stranger, left stranger"]
    assert (stage.events[2]["frames"], stage.events[2]["previous"]["name"]) == (SIZE, "s1")


def test_good_views_get_no_more_room_than_the_persons_own_need():
    own = Line(intercept=1.9, window=-0.07, weakest=10)
    index = index_of([direction(1)], CALIBRATION.model_copy(update={"own": own, "safe": Line(intercept=1)}))
    stories = [Stage(index).play(3, at(1.15, strength=strength)).story() for strength in (10, 12)]
    assert stories == [[S1], [UNCLEAR]]
    limits = [threshold(index, person(1), np.full((SIZE, 1), each), Look()) for each in (6, 10, 12, 20)]
    assert limits == pytest.approx([1.2, 1.2, 1.06, 1])


def test_a_gallery_from_a_bad_camera_names_none_of_its_strangers_and_still_names_its_own():
    def seen(number):
        return 10 * unit(direction(number) + 0.65 * direction(BLUR))[None]

    def names(index, numbers):
        return [judge(index, seen(number), Look(is_last=True)).person for number in numbers]

    enrolled = [seen(number)[0] for number in range(1, 4)]
    assert sum(map(bool, names(index_of(enrolled, CALIBRATION), range(100, 300)))) > 20
    index = index_of(enrolled)
    assert sum(map(bool, names(index, range(100, 300)))) <= 2
    assert names(index, range(1, 4)) == list(index.people)
    assert "unusually alike" in index.warning


def test_it_costs_faces_from_another_camera_nothing():
    features = [direction(number) + 0.65 * direction(BLUR) for number in range(1, 13)]
    face = 10 * unit(direction(1) - 0.2 * direction(BLUR))[None]
    tight, plain = (
        threshold(index_of(features, each), person(1), face, None) for each in (SITE, CALIBRATION)
    )
    assert tight == pytest.approx(plain)


def test_an_ordinary_gallery_tightens_nothing():
    index = index_of([direction(number) for number in range(1, 13)])
    assert (index.tightening, index.warning) == (0, None)


@pytest.mark.parametrize(("blur", "story"), [(0, S1), (0.6, UNCLEAR)])
def test_a_camera_whose_visitors_look_alike_asks_for_closer_matches(blur, story):
    stage = Stage(index_of([direction(1)]))
    for first in range(20, 32, 4):
        crowd = [Actor(first + n, x=100 + 400 * n, noise=0.2, resembles=(BLUR, blur)) for n in range(4)]
        stage.play(2, *crowd).play(12)
    assert (stage.neighbours.tightening > 0.1) == bool(blur)
    assert stage.play(3, at(1.17)).story()[-1] == story


def test_a_large_gallery_of_good_photos_gives_up_the_margin_but_a_bad_one_does_not():
    cautious = SITE.model_copy(update={"margin": 0.08})
    face = 10 * direction(1)[None]
    good, bad = (
        threshold(
            index_of([direction(n) + blur * direction(0) for n in range(1, 401)], cautious),
            person(1),
            face,
            None,
        )
        for blur in (0, 0.6)
    )
    assert bad < cautious.threshold(0.003, 400, 1) < good - 0.04


def test_not_them_holds_for_that_faces_other_visits_and_spares_the_person():
    double = replace(at(1.0), noise=0.7)
    assert Stage(gallery_index_of(1)).play(3, double).story() == [S1]
    face = unit(direction(9) + double.resembles[1] * direction(1))
    that_visit = 10 * unit(np.array([face + direction(60) + 0.5 * direction(view) for view in (61, 62, 63)]))
    index = GalleryIndex.fit([Enrolled(person(1), 10 * direction(1)[None], that_visit)], CALIBRATION, 0.003)
    assert "identified" not in Stage(index).play(3, double).story()[0]
    assert Stage(index).play(3, Actor(1)).story() == [S1]
