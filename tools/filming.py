"""Copies of an ORL face that are turned, relit and blurred, as a camera would deliver them."""

from pathlib import Path

import cv2
import numpy as np

from visaged.plugins import Detector
from visaged.records import Floats, Pixels
from visaged_plugins.detectors.landmarks import Points

SIDE = 160
MIRRORED = [1, 0, 2, 4, 3]

random = np.random.default_rng(0)


def labelled(path: Path, detector: Detector) -> tuple[Pixels, Points]:
    """The labels are the mean of several detections, half of them in a mirror, which steadies them."""
    image = cv2.copyMakeBorder(cv2.imread(path), 24, 24, 34, 34, cv2.BORDER_REPLICATE)
    detections = []
    for side in (128, 160, 192):
        for mirror in (False, True):
            view = cv2.resize(cv2.flip(image, 1) if mirror else image, (side, side))
            face = max(detector.detect(view), key=lambda detection: detection.score)
            points = face.landmarks @ [1, 1j] * SIDE / side
            detections.append(SIDE - points[MIRRORED].conj() if mirror else points)
    return image[..., 0], np.mean(detections, axis=0)


def clouds(across: int) -> Floats:
    return cv2.resize(
        random.standard_normal((across, across), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC
    )


def posed(grey: Pixels, points: Points) -> tuple[Floats, Points]:
    """Turns and nods the head, by sliding its middle further than its edges."""
    if random.random() < 0.5:
        grey, points = cv2.flip(grey, 1), SIDE - 1 - points[MIRRORED].conj()
    centre, slide, stretch = points.mean(), complex(*random.normal(0, 4, 2)), random.normal(0, 0.07)

    def source(z: Points) -> Points:
        return z + slide * np.exp(-((np.abs(z - centre) / 36) ** 2)) + 1j * stretch * (z - centre).imag

    grid = source(np.arange(SIDE) + 1j * np.arange(SIDE)[:, None]).astype(np.complex64)
    shown = points
    for _ in range(8):  # inverts `source`
        shown = shown + points - source(shown)
    image = cv2.remap(
        grey, grid.real.copy(), grid.imag.copy(), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return image.astype(np.float32), shown


def filmed(image: Floats, points: Points) -> Pixels:
    """Another background, light, lens and sensor."""
    head = np.zeros_like(image)
    middle = points.mean()
    cv2.ellipse(
        head, (round(middle.real), round(middle.imag) - 8), (random.integers(36, 48), 60), 0, 0, 360, 1, -1
    )
    head = cv2.blur(head, (5, 5))
    image = head * image + (1 - head) * np.clip(random.uniform(20, 230) + 40 * clouds(8), 0, 255)
    image *= np.exp(random.uniform(0, 0.5) * clouds(4) + random.uniform(0, 0.2) * clouds(12))
    image = (image / image.max()) ** random.uniform(0.6, 1.6) * random.uniform(80, 255)
    image = cv2.GaussianBlur(image, (0, 0), random.uniform(0.3, 2.2)) + random.uniform(0, 2.5) * clouds(80)
    return np.clip(image, 0, 255).astype(np.uint8)
