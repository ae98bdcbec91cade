"""Fits the classic engine's two linear maps: python tools/fit_classic.py ORL MODELS

YuNet labels the landmarks of the ORL faces (Olivetti Research Laboratory). From degraded copies of those,
the landmark stages learn to find the labels, and the descriptor learns which changes mean nothing.
"""

from pathlib import Path

import cv2
import numpy as np
import typer
from filming import filmed, labelled, posed, random
from rich.progress import track
from scipy import linalg

from visaged.capture.pixels import Still
from visaged.detection.alignment import portrait_of
from visaged.engine import load_detector
from visaged.records import Box, Floats, Pixels, crop_of
from visaged.settings.root import Settings
from visaged_plugins.detectors import landmarks
from visaged_plugins.detectors.landmarks import USUAL, Points, appearance, moved, pose
from visaged_plugins.features import gradients

COPIES = 40  # of each picture
STAGES = 4
RIDGE = 30.0
FEATURES = 256
SHRINKAGE = 0.3

Labelled = tuple[Pixels, Points]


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


def fit_stages(faces: list[Labelled]) -> Floats:
    examples = [example(*face) for face in track(faces, "Landmarks") for _ in range(COPIES)]
    patches, guesses, truths = map(list, zip(*examples, strict=True))
    stages = []
    for _ in range(STAGES):
        seen = np.array([appearance(patch, guess) for patch, guess in zip(patches, guesses, strict=True)])
        stages.append(fit_stage(seen, guesses, truths))
        guesses = [moved(guess, view, stages[-1]) for guess, view in zip(guesses, seen, strict=True)]
    return np.array(stages)


def described(grey: Pixels, points: Points) -> Floats:
    """The histograms of one degraded copy, aligned a little wrongly."""
    image, truth = posed(grey, points)
    found = np.column_stack([truth.real, truth.imag]) + random.normal(0, 1.2, (5, 2))
    still = Still(cv2.cvtColor(filmed(image, truth), cv2.COLOR_GRAY2BGR))
    return gradients.folded_histograms(crop_of(portrait_of(still, found)))


def fit_whitening(people: list[list[Labelled]]) -> Floats:
    """The mean, and below it the axes that even out how much one person's histograms vary."""
    samples = [
        np.array([described(*face) for face in faces for _ in range(COPIES // 2)])
        for faces in track(people, "Descriptor")
    ]
    variances, axes = linalg.eigh(np.cov(np.concatenate([own - own.mean(axis=0) for own in samples]).T))
    whitening = (axes / np.sqrt(variances + SHRINKAGE * variances.mean()))[:, ::-1][:, :FEATURES]
    return np.vstack([np.concatenate(samples).mean(axis=0), whitening.T])


def main(orl: Path, models: Path) -> None:
    detector = load_detector(Settings(models=models))
    folders = track(sorted(orl.glob("s*")), "Labelling")
    people = [[labelled(path, detector) for path in sorted(folder.glob("*.pgm"))] for folder in folders]
    np.save(landmarks.STAGES_FILE, fit_stages([face for faces in people for face in faces]))
    np.save(gradients.WHITENING_FILE, fit_whitening(people).astype(np.float16))


if __name__ == "__main__":
    typer.run(main)
