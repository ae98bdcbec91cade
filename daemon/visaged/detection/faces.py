"""Where, and at what scale, to run the detector."""

import math
from collections.abc import Iterable

from visaged.capture.pixels import View, is_sideways
from visaged.plugins import Detector
from visaged.records import Box, Detection, Picture

# Sides, in pixels of the detector's input.
_REGION_SIDE = 96
_WIDE_SIDE = 24  # for a face that may have moved by more than its own size
_FOLLOWING_SIDE = 48  # leaves the face room to have moved
_CLOSE_SIDE = 64  # dim and grey faces need this much
_LARGEST_FACE = 280  # larger ones need a coarser scale
_SMALLEST_PICTURE = 128  # shrinking further saves next to nothing

SURE_SCORE = 0.88
_CERTAIN_SCORE = 0.91  # no upside-down face scores this high
_TURNED_SCORE = 0.85  # the least for which a face is taken to be turned
_SURER = 0.02  # a difference in score that is more than noise
_MOST_GROWTH = 2
_SMALL_LEAN, TILT = 20, 35  # degrees
_NARROWEST, _WIDEST = 0.67, 0.86  # a face's box, as width over height; 0.77 is usual


def detect(
    picture: Picture, region: Box, scale: float, detector: Detector, roll: float = 0, stretch: float = 1
) -> list[Detection]:
    """The faces in a region that lean by about `roll`, in source pixels. `stretch` widens them first."""
    view = View(picture, region, scale, roll, stretch)
    return [
        Detection(view.box_in_source(found.box), view.in_source(found.landmarks), found.score, roll)
        for found in detector.detect(view.image)
    ]


def search(
    picture: Picture, region: Box, min_face: float, detector: Detector, roll: float = 0
) -> list[Detection]:
    """Faces from `min_face` up, at the smallest scale that finds them and at coarser ones if need be."""
    scale = max(detector.smallest_face / min_face, min(1, _SMALLEST_PICTURE / picture.bounds.side))
    found = detect(picture, region, scale, detector, roll)
    while min(region.width, region.height) * scale > _LARGEST_FACE:
        scale /= 4
        found += detect(picture, region, scale, detector, roll)
    return distinct(found)


def follow(picture: Picture, expected: Box, detector: Detector, roll: float) -> Detection | None:
    """The face nearest to where one is expected, from small regions."""
    found = _around(picture, expected, _FOLLOWING_SIDE, detector, roll)
    if found and found.score >= SURE_SCORE:
        return found
    rough = found or _around(picture, expected, _WIDE_SIDE, detector, roll)
    return refined(picture, rough.box if rough else expected, detector, roll) or found


def refined(picture: Picture, rough: Box, detector: Detector, roll: float = 0) -> Detection | None:
    """Detects again at a larger scale, which steadies the landmarks and rejects most false alarms."""
    return _around(picture, rough, _CLOSE_SIDE, detector, roll)


def upright(picture: Picture, rough: Box, detector: Detector, roll: float) -> Detection | None:
    """As `refined`, for a face whose own roll is not known yet."""
    found = refined(picture, rough, detector, roll)
    if found is None or found.score >= _CERTAIN_SCORE:
        return found
    # A detector finds a tilted or upside-down face too, but puts its landmarks where an upright one has them.
    turns = (180,) if found.score >= SURE_SCORE else (180, TILT, -TILT)
    turned = filter(None, (refined(picture, found.box, detector, roll + turn) for turn in turns))
    best = max(turned, key=lambda each: each.score, default=found)
    return best if best.score > max(_TURNED_SCORE, found.score + _SURER) else found


def roll_to_follow(own: float, usual: float) -> float:
    """Turning a picture costs time, and a detector copes with a small lean unaided."""
    return usual if abs(math.remainder(own - usual, 360)) < _SMALL_LEAN else own


def is_distorted(picture: Picture, found: Detection, detector: Detector) -> bool:
    """Whether a face is out of proportion, and more of a face to the detector once that is put right."""
    proportion = (found.box.width / found.box.height) ** (-1 if is_sideways(found.roll) else 1)
    if _NARROWEST <= proportion <= _WIDEST:
        return False
    stretch = 2 if proportion < _NARROWEST else 0.5
    mended = _around(picture, found.box, _CLOSE_SIDE, detector, found.roll, stretch)
    return mended is not None and mended.score > found.score + _SURER / 2


def _around(
    picture: Picture, expected: Box, face_side: float, detector: Detector, roll: float, stretch: float = 1
) -> Detection | None:
    scale = face_side / expected.side
    region = Box(*expected.centre, 0, 0).grown(_REGION_SIDE / scale / 2 - 2)
    found = detect(picture, region, scale, detector, roll, stretch)
    alike = [each for each in found if 1 / _MOST_GROWTH < each.box.side / expected.side < _MOST_GROWTH]
    return min(alike, key=lambda each: math.dist(each.box.centre, expected.centre), default=None)


def distinct(detections: Iterable[Detection]) -> list[Detection]:
    """One detection a face: the surest."""
    kept: list[Detection] = []
    for found in sorted(detections, key=lambda each: -each.score):
        if not any(_same_face(found.box, other.box) for other in kept):
            kept.append(found)
    return kept


def _same_face(a: Box, b: Box) -> bool:
    return a.intersection(b).area > 0.6 * min(a.area, b.area)
