"""FLDA, the clustering and the transport solver each decide names on the live path."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from tests.visits.stage import CALIBRATION, Actor, Stage, direction, person
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.recognition.vectors import unit

S1 = "appeared, identified s1, left s1"
LIGHT = 50  # the direction along which lighting moves everyone's features


def test_flda_sees_through_what_varies_within_each_person():
    def pictures(number):
        lit = direction(number) + np.linspace(-1, 1, 30, dtype=np.float32)[:, None] * direction(LIGHT)
        return Enrolled(person(number), 10 * unit(lit))

    index = GalleryIndex.fit([pictures(1), pictures(2)], CALIBRATION, 0.003)
    in_glare = Actor(1, noise=0.05, resembles=(LIGHT, 10))
    assert Stage(index).play(3, in_glare).story() == [S1]


def test_a_windows_clusters_are_moved_onto_the_persons_at_least_cost():
    poses = np.array([direction(pose) for pose in (11, 12, 13)])
    no_flda = CALIBRATION.model_copy(update={"shrinkage": 1})
    index = GalleryIndex.fit([Enrolled(person(1), 10 * np.repeat(poses, 2, axis=0))], no_flda, 0.003)
    actor = Actor(1, noise=0, speed=0, resembles=(11, 0.6))
    stage = Stage(index).play(0.4, actor).play(0.2, replace(actor, resembles=(12, 0.6)))
    assert stage.story() == [S1]

    views = unit(direction(1) + 0.6 * poses[:2])
    totals = np.vstack([np.kron(np.eye(2), np.ones(3)), np.kron(np.ones(2), np.eye(3))])
    cheapest = linprog(cdist(views, poses).ravel(), A_eq=totals, b_eq=[2 / 3, 1 / 3, 1 / 3, 1 / 3, 1 / 3])
    named = stage.events[1]
    assert (named["frames"], named["distance"]) == (3, pytest.approx(cheapest.fun, abs=1e-4))
