"""Derives the calibration that ships with a features plugin. docs/accuracy.md gives the method.

usage: python tools/fit_calibration.py DATA OUT.json [neural|classic]
DATA holds lfw/ and chokepoint/, each with one subfolder a person.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import cast
from zlib import crc32

import cv2
import numpy as np

from visaged.configuration import configure
from visaged.engine import Engine, load_engine
from visaged.evaluation import calibrating
from visaged.evaluation.footage import Looks, all_looks, labelled_files
from visaged.gallery.parallel import on_all_cores
from visaged.gallery.photos import read_photo
from visaged.plugins import no_progress
from visaged.records import Pixels
from visaged.tracking.stills import faces_in
from visaged.tracking.window import SIZE


def degraded(photo: Pixels, grey: bool, random: np.random.Generator) -> Pixels:
    """As a camera might have seen it: small, soft, dim, noisy and compressed."""
    scale = random.uniform(0.4, 0.8)
    small = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    soft = cv2.GaussianBlur(small, (0, 0), random.uniform(0.4, 1.1)).astype(np.float32)
    if grey:
        soft[:] = soft.mean(axis=2, keepdims=True)
    dim = soft * random.uniform(0.5, 1) + random.normal(0, 2, (*soft.shape[:2], 1))
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(40, 80))]
    _, jpeg = cv2.imencode(".jpg", dim.clip(0, 255).astype(np.uint8), quality)
    return cast(Pixels, cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def simulated_visit(person: str, path: Path, engine: Engine) -> Looks:
    random = np.random.default_rng(crc32(person.encode()))
    photo, grey, features = read_photo(path), random.random() < 0.5, []
    for _ in range(SIZE):
        faces = faces_in(degraded(photo, grey, random), engine.detector)
        subject = max(faces, key=lambda face: face.box.area, default=None)
        if subject and subject.flaw is None:
            features.append(engine.extractor.extract(subject.crop))
    return Looks(person, [np.array(features[: count + 1]) for count in range(len(features))])


def main(data: Path, output: Path, engine_name: str) -> None:
    settings = configure(None, engine=engine_name, models=os.environ.get("VISAGED_MODELS"))
    engine, recognition = load_engine(settings), settings.recognition

    photos = labelled_files([data / "lfw"])
    visits = list(on_all_cores(lambda photo: simulated_visit(*photo, engine), dict(photos).items()))
    calibration = calibrating.strengths(visits)
    if engine.calibration:
        calibration = calibration.model_copy(update={"shrinkage": engine.calibration.shrinkage})
    stills = calibrating.trials(calibrating.enrolled_from(photos, engine, recognition), visits, calibration)
    calibration = calibrating.with_tails(calibration, stills)
    print(f"LFW: {stills.count(stills.visits)} pairs of different people")

    engine, portals = replace(engine, calibration=calibration), data / "chokepoint"
    enrolled = calibrating.enrolled_from(labelled_files([portals / "P1E"], "S1_C1.mp4"), engine, recognition)
    clips = labelled_files([portals / "P2E", portals / "P2L"])
    video = calibrating.trials(
        enrolled, list(all_looks(clips, engine, recognition, no_progress)), calibration
    )
    for share in (0.01, 0.001, recognition.false_name_rate / 12):
        print(
            f"ChokePoint, held-out pairs within {share:.3%}:",
            calibrating.cross_validated(calibration, video, share),
        )
    calibration = calibrating.with_stranger_distance(calibrating.with_margin(calibration, video), video)
    calibration.write(output)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3] if len(sys.argv) > 3 else "neural")
