"""Turns, scales and moves a face so that its landmarks fall on a template."""

import cmath
import math
from typing import cast

import cv2
import numpy as np

from visaged.records import MARGIN, PORTRAIT_SIDE, Box, Floats, Picture, Pixels

# ArcFace's five points in a crop of 112 pixels, as x + iy in the portrait.
TEMPLATE = np.array(
    [38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j]
) + MARGIN * (1 + 1j)
_TEMPLATE_CENTRE = complex(TEMPLATE.mean())
_TEMPLATE_SHAPE = TEMPLATE - _TEMPLATE_CENTRE


def placement(landmarks: Floats) -> tuple[complex, complex]:
    """The least-squares `turn` and `shift` for which portrait = turn * source + shift."""
    points = landmarks[:, 0] + 1j * landmarks[:, 1]
    centre = complex(points.mean())
    shape = points - centre
    turn = complex(np.vdot(shape, _TEMPLATE_SHAPE) / max(np.vdot(shape, shape).real, 1e-6)) or 1
    return turn, _TEMPLATE_CENTRE - turn * centre


def roll_of(landmarks: Floats) -> float:
    """The degrees by which a face leans clockwise."""
    return -math.degrees(cmath.phase(placement(landmarks)[0]))


def portrait_of(picture: Picture, landmarks: Floats) -> Pixels:
    turn, shift = placement(landmarks)
    centre = (PORTRAIT_SIDE / 2 * (1 + 1j) - shift) / turn
    reach = PORTRAIT_SIDE / 2 * (abs(turn.real) + abs(turn.imag)) / abs(turn) ** 2 + 1
    region = Box(centre.real - reach, centre.imag - reach, 2 * reach, 2 * reach)
    # Shrinking first keeps a large face from aliasing.
    image, shown = picture.cut(region, min(1, 1.5 * abs(turn)))
    across, down = shown.width / image.shape[1], shown.height / image.shape[0]
    origin = turn * complex(shown.x + (across - 1) / 2, shown.y + (down - 1) / 2) + shift
    matrix = np.array(
        [
            [turn.real * across, -turn.imag * down, origin.real],
            [turn.imag * across, turn.real * down, origin.imag],
        ]
    )
    size = (PORTRAIT_SIDE, PORTRAIT_SIDE)
    return cast(Pixels, cv2.warpAffine(image, matrix, size, borderMode=cv2.BORDER_REPLICATE))
