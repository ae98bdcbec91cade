"""Five landmarks for a face box, by supervised descent (Xiong and De la Torre, 2013).

Each stage looks at the face as the landmarks so far would align it, and a linear map of what it sees moves
them. tools/fit_classic.py fits the maps. Points are complex numbers, so a similarity is `z * scale + shift`.
"""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from visaged.records import Box, Floats, Pixels
from visaged_plugins.histograms import gradient_histograms

Points = NDArray[np.complex128]  # (5,), in the order of Detection.landmarks

STAGES_FILE = Path(__file__).with_suffix(".npy")  # (stages, features, 10)
# The usual landmarks, from the centre of the cascade's box and in units of its side.
USUAL: Points = np.array([-0.19 - 0.11j, 0.19 - 0.11j, 0.1j, -0.16 + 0.26j, 0.16 + 0.26j])
_VIEW = 40  # pixels across what a stage looks at
_CELLS = 10
_SPAN = 1.0  # of that view, in box sides
_CENTRE = 0.05j


def usual_landmarks(box: Box) -> Points:
    return complex(*box.centre) + box.side * USUAL


def pose(points: Points) -> tuple[complex, complex]:
    """The scale (with its turn) and the shift that carry USUAL closest to the points."""
    spread = USUAL - USUAL.mean()
    scale = np.vdot(spread, points) / np.vdot(spread, spread)
    return complex(scale), complex(points.mean() - scale * USUAL.mean())


def surroundings(grey: Pixels, box: Box) -> tuple[Floats, complex, float]:
    """The picture around a box, at the stages' own scale, with the origin and size of its pixels."""
    height, width = grey.shape
    x, y, across, down = box.grown(box.side / 2).intersection(Box(0, 0, width, height)).rounded()
    factor = _VIEW / _SPAN / box.side
    patch = cv2.resize(
        grey[y : y + down, x : x + across], None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA
    )
    return patch.astype(np.float32), complex(x, y) + (0.5 / factor - 0.5) * (1 + 1j), 1 / factor


def appearance(patch: Floats, points: Points) -> Floats:
    """What a stage sees, and a 1 for its constant term."""
    scale, shift = pose(points)
    step = scale * _SPAN / _VIEW
    corner = shift + scale * _CENTRE - step * (_VIEW - 1) / 2 * (1 + 1j)
    matrix = np.array([[step.real, -step.imag, corner.real], [step.imag, step.real, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    view = cv2.warpAffine(patch, matrix, (_VIEW, _VIEW), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.append(gradient_histograms(np.asarray(view, np.float32), _CELLS), np.float32(1))


def moved(points: Points, seen: Floats, stage: Floats) -> Points:
    scale, shift = pose(points)
    offsets: Points = (seen @ stage).astype(np.float64).view(np.complex128)
    return shift + scale * (USUAL + offsets)


def find_landmarks(grey: Pixels, box: Box, stages: Floats) -> Points:
    patch, origin, pixel = surroundings(grey, box)
    points = (usual_landmarks(box) - origin) / pixel
    for stage in stages:
        points = moved(points, appearance(patch, points), stage)
    return origin + pixel * points
