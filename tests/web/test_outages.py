"""Outages, as the journal tells them."""

import pytest

from tests.events.support import camera_event, event, extend
from visaged.events import Query
from visaged.journal.outages import MOST_CHANGES, find_outages
from visaged.journal.store import Journal


def up(camera, time):
    return camera_event("camera_up", camera, time=time)


def down(camera, time):
    return camera_event("camera_down", camera, time=time, reason="cut")


HISTORY = [
    *(up("door", 0), up("yard", 1)),
    *(down("door", 100), up("door", 200)),
    event(camera="yard", time=300),
    # A restart, after which one camera sees someone before the other is up; and at once another.
    *(up("yard", 1000), event(camera="yard", visit="v2", time=1001), up("door", 1002)),
    *(up("door", 1010), up("yard", 1011)),
    *(down("door", 2000), down("door", 3000), up("yard", 3001)),
]
CUT, STILL_CUT = ("door", 100, 200, "cut"), ("door", 2000, None, "cut")
STOPS = [(None, 2000, 3001, None), (None, 1002, 1011, None), (None, 300, 1002, None)]


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        (Query(), [STILL_CUT, *STOPS, CUT]),
        (Query(camera="yard"), STOPS),
        (Query(since=120, until=130), [CUT]),
        (Query(since=200, until=300), []),
        (Query(since=500, until=600), STOPS[-1:]),
        (Query(since=9000), [STILL_CUT]),
    ],
)
def test_those_that_overlap_a_period_are_found(tmp_path, period, expected):
    with Journal(tmp_path) as journal:
        extend(journal, HISTORY)
        assert find_outages(journal, ["door", "yard"], period) == (expected, True)


def test_a_camera_that_comes_and_goes_gives_its_latest_and_says_so(tmp_path):
    with Journal(tmp_path) as journal:
        extend(journal, [(down if n % 2 else up)("door", n) for n in range(10 * MOST_CHANGES + 1)])
        found, complete = find_outages(journal, ["door"], Query(since=0.5))
    assert (len(found), found[0].until, complete) == (MOST_CHANGES / 2, 10 * MOST_CHANGES, False)
