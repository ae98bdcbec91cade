"""Where to run the body detector, and how a body relates to a face."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from visaged.capture.pixels import Still, View, is_sideways, lifted
from visaged.plugins import BodyDetector
from visaged.recognition.vectors import unit
from visaged.records import PORTRAIT_SIDE, Body, Box, Face, Floats, Picture, Pixels

# A standing adult, in sides of their face.
_HEIGHT, _WIDTH, _BUST = 11.0, 4.5, 2.0
_SMALLEST_INPUT, _CLOSE_INPUT, _LARGEST_INPUT = 192, 256, 416  # the longer side, in pixels
_SAME_CREATURE = 0.6  # overlap


def find_bodies(
    picture: Picture, regions: Sequence[Box], min_face: float, detector: BodyDetector, roll: float
) -> list[Body]:
    """The people and animals that reach into the regions, at the least scale that finds a near person."""
    region = Box.around(regions).grown(_WIDTH * min_face).intersection(picture.bounds)
    if not region.area:
        return []
    longer = max(region.width, region.height)
    side = min(max(longer * detector.smallest_body / (_HEIGHT * min_face), _SMALLEST_INPUT), _LARGEST_INPUT)
    return bodies_in(picture, region, detector, roll, min(side, longer))


def bodies_in(
    picture: Picture, region: Box, detector: BodyDetector, roll: float, side: float = _CLOSE_INPUT
) -> list[Body]:
    region = region.intersection(picture.bounds)
    view = View(picture, region, side / max(1, region.width, region.height), roll)
    found = [
        each._replace(box=view.box_in_source(each.box), roll=roll, colours=_colours(view.image, each.box))
        for each in detector.detect(view.image)
    ]
    # A detector may take one shape for both a person and an animal.
    return [
        each
        for each in found
        if not any(
            other.score > each.score and other.box.overlap(each.box) > _SAME_CREATURE for other in found
        )
    ]


def head_of(body: Body) -> Box:
    """Where the face would be. A body may be cut off, so its width counts as well as its height."""
    width, height = _upright_size(body)
    side = max(height / _HEIGHT, min(width, height) / _WIDTH)
    centre = complex(*body.box.centre) + _down(body.roll) * (0.8 * side - height / 2)
    return Box(centre.real, centre.imag, 0, 0).grown(side / 2)


def body_below(face: Box, roll: float) -> Box:
    """All that someone with this face may cover."""
    feet = complex(*face.centre) + _down(roll) * _HEIGHT * face.side
    return Box.around([face, Box(feet.real, feet.imag, 0, 0)]).grown(_WIDTH / 2 * face.side)


def misfit(body: Body, face: Box) -> float:
    """How badly a face fits as this body's own: from 0, to 1 and over where it cannot be."""
    width, height = _upright_size(body)
    if width < _BUST * face.side and body.box.intersection(face).area > 0.9 * face.area:
        return 0.5  # little more than a head is in view, which has none of a body's proportions
    offset = (complex(*face.centre) - complex(*body.box.centre)) / _down(body.roll)
    misfits = (
        abs(offset.imag) / (0.45 * width),
        abs((offset.real + height / 2) / face.side - 0.9) / 1.3,
        abs(math.log(face.side / head_of(body).side / 1.4)) / math.log(2.6),
    )
    return max(misfits) if max(misfits) >= 1 else sum(misfits) / 3


def portrait_of_body(picture: Picture, body: Body) -> Face:
    """Stands in for the face of a visit that shows none."""
    square = Box(*body.box.centre, 0, 0).grown(0.55 * max(body.box[2:]))
    image, shown = picture.cut(square, PORTRAIT_SIDE / square.side)
    rows, columns = (max(0, PORTRAIT_SIDE - side) for side in image.shape[:2])
    padded = np.pad(image, ((rows // 2, rows - rows // 2), (columns // 2, columns - columns // 2), (0, 0)))
    portrait = np.rot90(lifted(padded[:PORTRAIT_SIDE, :PORTRAIT_SIDE], image.mean()), round(body.roll / 90))
    return Face(shown, portrait, body.score, "hidden")


def _colours(image: Pixels, body: Box) -> Floats:
    """Down the middle of the head and trunk, with brightness and contrast taken out."""
    strip, _ = Still(image).cut(
        Box(body.x + body.width / 4, body.y, body.width / 2, min(body.height, 3 * body.width)), 1
    )
    bands = np.asarray(cv2.resize(strip, (1, 8), interpolation=cv2.INTER_AREA), np.float32).ravel()
    return unit(bands - bands.mean())


def _down(roll: float) -> complex:
    """The direction from head to feet, as x + iy."""
    return complex(-math.sin(math.radians(roll)), math.cos(math.radians(roll)))


def _upright_size(body: Body) -> tuple[float, float]:
    width, height = body.box[2:]
    return (height, width) if is_sideways(body.roll) else (width, height)
