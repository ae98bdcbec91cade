"""Fits the classic engine's landmark stages: python tools/fit_landmarks.py ORL MODELS

YuNet labels the ORL faces (Olivetti Research Laboratory). The stages then learn to find those labels in copies
that are turned, relit, blurred and badly boxed, as a camera and the cascade would deliver them.
"""

from pathlib import Path

import cv2
import numpy as np
import typer
from rich.progress import track
from scipy import linalg

from visaged.engine import load_detector
from visaged.plugins import Detector
from visaged.records import Box, Floats, Pixels
from visaged.settings.root import Settings
from visaged_plugins.detectors import landmarks
from visaged_plugins.detectors.landmarks import USUAL, Points, appearance, moved, pose

COPIES = 60  # of each picture
STAGES = 4
RIDGE = 30.0
SIDE = 160
MIRRORED = [1, 0, 2, 4, 3]

random = np.random.default_rng(0)


def labelled(path: Path, detector: Detector) -> tuple[Pixels, Points]:
    """The labels are the mean of several looks, half of them in a mirror, which steadies them."""
    image = cv2.copyMakeBorder(cv2.imread(path), 24, 24, 34, 34, cv2.BORDER_REPLICATE)
    looks = []
    for side in (128, 160, 192):
        for mirror in (False, True):
            view = cv2.resize(cv2.flip(image, 1) if mirror else image, (side, side))
            face = max(detector.detect(view), key=lambda detection: detection.score)
            points = face.landmarks @ [1, 1j] * SIDE / side
            looks.append(SIDE - points[MIRRORED].conj() if mirror else points)
    return image[..., 0], np.mean(looks, axis=0)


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


def example(grey: Pixels, points: Points) -> tuple[Floats, Points, Points]:
    """A patch, the first guess at its landmarks, and the true ones."""
    image, truth = posed(grey, points)
    scale, shift = pose(truth)
    scale *= np.exp(complex(random.normal(0, 0.09), random.normal(0, 0.13)))
    shift += abs(scale) * complex(*random.normal(0, 0.04, 2))
    box = Box(shift.real, shift.imag, 0, 0).grown(abs(scale) / 2)
    patch, origin, pixel = landmarks.surroundings(filmed(image, truth), box)
    return patch, (shift + scale * USUAL - origin) / pixel, (truth - origin) / pixel


def fit_stage(seen: Floats, guesses: list[Points], truths: list[Points]) -> Floats:
    """Ridge regression from what is seen to the true landmarks, in each guess's own frame."""
    scales, shifts = np.array([pose(guess) for guess in guesses]).T[..., None]
    offsets = ((np.array(truths) - shifts) / scales - USUAL).view(np.float64)
    penalty = np.diag([RIDGE] * (seen.shape[1] - 1) + [0])
    wide = seen.astype(np.float64)
    return linalg.solve(wide.T @ wide + penalty, wide.T @ offsets, assume_a="pos").astype(np.float32)


def main(orl: Path, models: Path) -> None:
    detector = load_detector(Settings(models=models))
    faces = [labelled(path, detector) for path in track(sorted(orl.glob("*/*.pgm")), "Labelling")]
    examples = [example(*face) for face in track(faces, "Filming") for _ in range(COPIES)]
    patches, guesses, truths = map(list, zip(*examples, strict=True))
    stages = []
    for number in range(1, STAGES + 1):
        seen = np.array([appearance(patch, guess) for patch, guess in zip(patches, guesses, strict=True)])
        stages.append(fit_stage(seen, guesses, truths))
        guesses = [moved(guess, view, stages[-1]) for guess, view in zip(guesses, seen, strict=True)]
        print(f"stage {number}: mean error {np.abs(np.subtract(guesses, truths)).mean():.2f} px in 40")
    np.save(landmarks.STAGES_FILE, np.array(stages))


if __name__ == "__main__":
    typer.run(main)
