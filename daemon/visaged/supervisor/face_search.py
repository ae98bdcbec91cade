"""A job that finds a person by their face among the visits whose pictures are held."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from visaged.errors import InputError

if TYPE_CHECKING:
    from visaged.jobs.context import JobContext

# The share of other people's visits that may be taken for theirs. It is far more than naming allows,
# since erasing a stranger's face costs little, and the person's own poor views must go too.
_FALSE_MATCH_RATE = 0.001
_SECOND_LOOK_RATE = 0.2  # the share of strangers whose best view is near enough to read the others


def visits_showing(person_id: str, visits: Mapping[str, Sequence[bytes]], context: "JobContext") -> list[str]:
    """`visits` gives each one's JPEG portraits, best first. numpy is imported only where the job runs."""
    import numpy as np

    from visaged.gallery.fitting import features_of, load_enrolled
    from visaged.gallery.photos import read_photo
    from visaged.recognition.vectors import direction

    engine = context.engine
    if engine.calibration is None:
        return list(visits)  # no face can be told from theirs
    enrolled = {each.person.id: each.features for each in load_enrolled(context.gallery, engine)}
    if (theirs := enrolled.get(person_id)) is None:
        return []
    everyone = np.stack([direction(features) for features in enrolled.values()])
    place, found = list(enrolled).index(person_id), []
    for visit, jpegs in visits.items():
        with suppress(InputError):  # a kept file may be damaged
            best = features_of(read_photo(jpegs[0]), engine)[None]
            if not engine.calibration.same_person(best, theirs, _SECOND_LOOK_RATE):
                continue
            features = np.vstack([best, *(features_of(read_photo(jpeg), engine) for jpeg in jpegs[1:])])
            likeness = everyone @ direction(features)
            nearest = likeness[place] >= likeness.max()
            if nearest and engine.calibration.same_person(features, theirs, _FALSE_MATCH_RATE):
                found.append(visit)
    return found
