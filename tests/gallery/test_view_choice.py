"""Which views are kept. Each view here is a direction, so that its likeness to the others is known."""

import numpy as np
import pytest

from visaged.gallery.view_choice import MOST_LEARNED, choose_views

AXES = np.eye(64, dtype=np.float32)
ENROLLED = AXES[:1]


def near(cosine, axis=63):
    """A view at that cosine from the enrolled picture, and as long as real features are."""
    return 10 * (cosine * AXES[0] + (1 - cosine**2) ** 0.5 * AXES[axis])


def choose(offered, camera, cameras):
    return choose_views(np.stack(offered), camera, ENROLLED, AXES[1 : 1 + len(cameras)], cameras)


def test_the_three_views_that_add_most_are_kept():
    offered = [near(cosine, 50 + row) for row, cosine in enumerate([0.99, 0.5, 0.75, 0.6, 0.4])]
    assert choose(offered, "door", []) == ([1, 3, 4], [])


def test_views_of_one_moment_count_once():
    assert choose([near(0.5), near(0.45), near(0.52)], "door", []) == ([1], [])


def test_a_view_that_was_learned_before_adds_nothing():
    assert choose([AXES[1], near(0.95)], "gate", ["door"]) == ([], [])


def test_no_views_add_nothing():
    assert choose_views(AXES[:0], "door", ENROLLED, AXES[:0], []) == ([], [])


@pytest.mark.parametrize(
    ("cosine", "camera", "held", "kept"),
    [(0.85, "door", 1, []), (0.85, "gate", 1, [0]), (0.65, "door", 1, [0]), (0.65, "door", MOST_LEARNED, [])],
)
def test_a_new_camera_need_add_less_and_a_full_person_needs_more(cosine, camera, held, kept):
    assert choose([near(cosine)], camera, ["door"] * held).keep == kept


def test_the_oldest_views_of_the_busiest_camera_give_way():
    assert choose(AXES[60:62], "door", ["gate"] * 2 + ["door"] * 22) == ([0, 1], [2, 3])
    assert choose(AXES[60:62], "gate", ["gate"] * 2 + ["door"] * 22) == ([0, 1], [2, 3])


def test_one_visit_does_not_push_out_three_cameras():
    cameras = [f"camera {number}" for number in range(MOST_LEARNED)]
    assert choose([near(0.6, 60), near(0.3, 61), near(0.5, 62)], "new", cameras) == ([1], [0])
