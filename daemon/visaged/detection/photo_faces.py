"""The faces in a single picture."""

from visaged.capture.pixels import Still
from visaged.detection.alignment import portrait_of
from visaged.detection.faces import SURE_SCORE, TILT, distinct, is_distorted, refined, search, upright
from visaged.detection.quality import assess
from visaged.plugins import Detector
from visaged.records import Detection, Face, Pixels

MIN_FACE = 32
MAX_FACES = 200
_SMALLEST_SHARE = 1 / 50  # of a large photo's side: smaller faces are not what it is a photo of


def faces_in(image: Pixels, detector: Detector) -> list[Face]:
    """From left to right, flawed ones included."""
    still = Still(image)
    found = _found_at(0, still, detector) or distinct(
        each
        for roll in (90, -90, 180, TILT, -TILT)
        for each in _found_at(roll, still, detector)
        if each.score >= SURE_SCORE
    )
    faces = [assess(still, each, MIN_FACE, is_distorted(still, each, detector)) for each in found]
    return sorted(faces, key=lambda face: face.box.x)


def _found_at(roll: float, still: Still, detector: Detector) -> list[Detection]:
    smallest = max(MIN_FACE, still.bounds.side * _SMALLEST_SHARE)
    rough = [found.box for found in search(still, still.bounds, smallest, detector, roll)[:MAX_FACES]]
    # A tight crop is mostly face, and a detector that wants to see a head may pass it over.
    return distinct(filter(None, (upright(still, box, detector, roll) for box in rough or [still.bounds])))


def realigned(portrait: Pixels, detector: Detector) -> Pixels:
    """A stored portrait as this detector would have aligned it, or unchanged if it sees no face there."""
    still = Still(portrait)
    found = refined(still, still.bounds.grown(-0.19 * still.bounds.side), detector)
    return portrait_of(still, found.landmarks) if found else portrait
