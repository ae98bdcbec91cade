import re
from pathlib import Path

from visaged.visits.visit import TRANSITIONS


def test_the_manual_draws_every_transition_and_no_other():
    manual = (Path(__file__).parents[2] / "docs" / "visits.md").read_text()
    assert sorted(re.findall(r"(\w+) --> (\w+): (.*)", manual)) == sorted(
        (before.name, after.name, ", ".join(events) or "no event")
        for (before, _), (after, events) in TRANSITIONS.items()
    )
