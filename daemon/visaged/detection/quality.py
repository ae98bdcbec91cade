"""How much a view of a face is worth, judged without the cost of embedding it."""

from typing import cast

import cv2
import numpy as np

from visaged.capture.pixels import lifted
from visaged.detection.alignment import TEMPLATE, placement, portrait_of, roll_of
from visaged.recognition.vectors import unit
from visaged.records import Box, Detection, Face, Flaw, Floats, Picture, Pixels

_EYE_SPAN = abs(TEMPLATE[1] - TEMPLATE[0])
_INNER_FACE = np.s_[48:128, 44:116]  # of a portrait: eyes to chin, with no background
_DIM = 60  # grey level; a darker face is lifted to it
_LOWEST_SCORE = 0.7
_MOST_YAW = 0.5
_LEAST_SHARPNESS = 0.42
_LEAST_DETAIL = 0.6


def assess(
    picture: Picture, found: Detection, min_face: float, distorted: bool, damaged: bool = False
) -> Face:
    as_seen = portrait_of(picture, found.landmarks)
    portrait = lifted(as_seen, cv2.mean(as_seen[_INNER_FACE])[1], _DIM)
    yaw = _yaw(found)
    detail, sharpness = _detail(portrait)
    if portrait is not as_seen:  # its noise was lifted too
        portrait = cast(Pixels, cv2.GaussianBlur(portrait, (0, 0), 0.8))
    flaws: dict[Flaw, bool] = {
        "damaged": damaged,
        "distorted": distorted,
        "small": found.box.side < min_face,
        "cut_off": _is_cut_off(found, picture.bounds),
        "doubtful": found.score < _LOWEST_SCORE,
        "turned": yaw > _MOST_YAW,
        "blurred": sharpness < _LEAST_SHARPNESS or detail < _LEAST_DETAIL,
    }
    # Each factor rises over the range in which recognition still gains from it.
    quality = (
        _ramp(found.box.side, 0, 80) ** 0.5
        * _ramp(found.score, 0.5, 0.9)
        * _ramp(yaw, 0.7, 0.12)
        * _ramp(sharpness, 0.3, 0.65)
        * _ramp(detail, 0, 2.5)
    )
    flaw = next((flaw for flaw, holds in flaws.items() if holds), None)
    return Face(found.box, portrait, quality, flaw, roll_of(found.landmarks), found.score)


def likeness(a: Face, b: Face, mirrored: bool = False) -> float:
    """The correlation of two views' pixels: near 1 from one moment to the next, unless the face changed."""
    first = a.portrait[_INNER_FACE][:, :: -1 if mirrored else 1]
    return float(pattern_of(first) @ pattern_of(b.portrait[_INNER_FACE]))


def pattern_of(image: Pixels) -> Floats:
    """A thumbnail with the lighting taken out, as a unit vector."""
    thumbnail = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (18, 20), interpolation=cv2.INTER_AREA)
    levels = np.log(thumbnail + np.float32(10))
    return unit((levels - cv2.GaussianBlur(levels, (0, 0), 4)).ravel())


def _ramp(value: float, zero: float, one: float) -> float:
    return min(1, max(0, (value - zero) / (one - zero)))


def _yaw(found: Detection) -> float:
    """How far the nose is from the middle of the aligned face, in eye spans."""
    turn, shift = placement(found.landmarks)
    nose = turn * complex(*found.landmarks[2]) + shift
    return float(abs((nose - TEMPLATE[2]).real) / _EYE_SPAN)


def _detail(portrait: Pixels) -> tuple[float, float]:
    """Fine detail in grey levels, and its ratio to coarse detail, which blur lowers and dimness does not."""
    grey = cv2.cvtColor(portrait[_INNER_FACE], cv2.COLOR_BGR2GRAY).astype(np.float32)
    sharp, soft, softer = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (1, 2, 4))
    fine, coarse = (cv2.meanStdDev(band)[1].item() for band in (sharp - soft, soft - softer))
    return fine, fine / max(coarse, 1e-3)


def _is_cut_off(found: Detection, bounds: Box) -> bool:
    inside = found.landmarks.min() >= 0 and (found.landmarks.max(axis=0) <= bounds[2:]).all()
    return not inside or found.box.intersection(bounds).area < 0.75 * found.box.area
