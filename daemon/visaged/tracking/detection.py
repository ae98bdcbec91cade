"""Where, and at what scale, to run the detector."""

import math
from collections.abc import Iterable

import numpy as np

from visaged.plugins import Detector
from visaged.records import Box, Detection, Picture

# Sides, in pixels of the detector's input.
_REGION_SIDE = 96
_WIDE_SIDE = 24  # for a face that may have moved by more than its own size
_FOLLOWING_SIDE = 48  # leaves the face room to have moved
_CLOSE_SIDE = 64  # dim and grey faces need this much
_LARGEST_FACE = 280  # larger ones need a coarser scale
_SMALLEST_PICTURE = 128  # shrinking further saves next to nothing

_SURE_SCORE = 0.88
_MOST_GROWTH = 2


def detect(picture: Picture, region: Box, scale: float, detector: Detector) -> list[Detection]:
    """The faces in a region, in source pixels."""
    image, shown = picture.cut(region, scale)
    across, down = shown.width / image.shape[1], shown.height / image.shape[0]
    stretch, origin = np.array([across, down], np.float32), np.array(shown[:2], np.float32)
    return [
        Detection(
            Box(
                shown.x + found.box.x * across,
                shown.y + found.box.y * down,
                found.box.width * across,
                found.box.height * down,
            ),
            found.landmarks * stretch + origin,
            found.score,
        )
        for found in detector.detect(image)
    ]


def search(picture: Picture, region: Box, min_face: float, detector: Detector) -> list[Detection]:
    """Faces from `min_face` up, at the smallest scale that finds them and at coarser ones if need be."""
    scale = max(detector.smallest_face / min_face, min(1, _SMALLEST_PICTURE / picture.bounds.side))
    found = detect(picture, region, scale, detector)
    while min(region.width, region.height) * scale > _LARGEST_FACE:
        scale /= 4
        found += detect(picture, region, scale, detector)
    return distinct(found)


def follow(picture: Picture, expected: Box, detector: Detector) -> Detection | None:
    """The face nearest to where one is expected, from small regions."""
    found = _around(picture, expected, _FOLLOWING_SIDE, detector)
    if found and found.score >= _SURE_SCORE:
        return found
    rough = found or _around(picture, expected, _WIDE_SIDE, detector)
    return refined(picture, rough.box if rough else expected, detector) or found


def refined(picture: Picture, rough: Box, detector: Detector) -> Detection | None:
    """A second look from close by, which steadies the landmarks and which few false alarms survive."""
    return _around(picture, rough, _CLOSE_SIDE, detector)


def _around(picture: Picture, expected: Box, face_side: float, detector: Detector) -> Detection | None:
    scale = face_side / expected.side
    region = Box(*expected.centre, 0, 0).grown(_REGION_SIDE / scale / 2 - 2)
    found = detect(picture, region, scale, detector)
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
