"""Derives the calibration that ships with a features plugin. docs/accuracy.md gives the method."""

import argparse
import os
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import cast
from zlib import crc32

import cv2
import numpy as np

from visaged.configuration import configure
from visaged.detection.photo_faces import faces_in
from visaged.engine import Engine, load_engine
from visaged.evaluation import calibrating
from visaged.evaluation.calibrating import Trials
from visaged.evaluation.footage import Looks, all_looks, labelled_files
from visaged.evaluation.rates import Rate
from visaged.evaluation.visits import enrolled_from_photos
from visaged.gallery.photos import read_photo
from visaged.parallel import on_all_cores
from visaged.plugins import no_progress
from visaged.recognition.calibration import Calibration
from visaged.records import Pixels
from visaged.settings.recognition import RecognitionSettings
from visaged.tracking.window import SIZE

SETTINGS = RecognitionSettings()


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


def from_stills(lfw: Path, engine: Engine) -> Calibration:
    photos = labelled_files([lfw])
    visits = list(on_all_cores(lambda photo: simulated_visit(*photo, engine), dict(photos).items()))
    calibration = calibrating.strengths(visits)
    if engine.calibration:
        calibration = calibration.model_copy(update={"shrinkage": engine.calibration.shrinkage})
    trials = calibrating.trials(calibrating.enrolled_from(photos, engine, SETTINGS), visits, calibration)
    print(f"LFW: {trials.count(trials.visits)} pairs of different people")
    return calibrating.with_tails(calibration, trials)


def from_video(calibration: Calibration, chokepoint: Path, engine: Engine, same_day: bool) -> Calibration:
    engine = replace(engine, calibration=calibration)
    clips = labelled_files([chokepoint / "P1E"], "S1_C1.mp4")
    days = {"other days": labelled_files([chokepoint / "P2E", chokepoint / "P2L"])}
    days["the same day"] = labelled_files([chokepoint / "P1E"], "S2_*")
    visits = {day: list(all_looks(files, engine, SETTINGS, no_progress)) for day, files in days.items()}
    galleries = [
        enrol(clips, engine, SETTINGS) for enrol in (calibrating.enrolled_from, enrolled_from_photos)
    ]
    cameras = defaultdict(list)
    for visit in chain(*visits.values()):
        cameras[visit.path.parts[-3], visit.path.name].append(visit)
    calibration = calibrating.with_cameras(calibration, galleries[0], cameras.values())
    by_day = [
        [calibrating.trials(enrolled, looks, calibration) for enrolled in galleries]
        for looks in list(visits.values())[: 1 + same_day]
    ]
    print_held_out(calibration, *by_day[0], same_day)
    fits = [fitted(calibration, *trials, same_day) for trials in by_day]
    worst = {key: max(getattr(fit, key) for fit in fits) for key in ("margin", "photo_margin", "stranger")}
    return fits[0].model_copy(update=worst)


def fitted(calibration: Calibration, clip: Trials, photo: Trials, same_day: bool) -> Calibration:
    if not same_day:
        calibration = calibrating.with_quality(
            calibration, clip.strangers + photo.strangers, clip.own + photo.own
        )
        return calibrating.with_margin(calibration, clip)
    # Such features have no strength, and no ceiling that holds from day to day.
    by_clip, by_photo = (calibrating.with_margin(calibration, trials) for trials in (clip, photo))
    return by_clip.model_copy(update={"photo_margin": max(0, by_photo.margin - by_clip.margin)})


def print_held_out(calibration: Calibration, clip: Trials, photo: Trials, same_day: bool) -> None:
    """Each visit against 12 people's threshold, with everything but the tails fitted without the visitor."""
    share, counts = SETTINGS.false_name_rate / 12, Counter[tuple[str, bool, bool]]()
    for held_out in calibrating.folds(clip):
        fit = fitted(calibration, clip.without(held_out), photo.without(held_out), same_day)
        for source, trials in (("clip", clip), ("photo", photo)):
            for pair in [each for each in trials.pairs if each.visitor in held_out]:
                looks = (replace(pair, matches=[match]) for match in pair.matches)
                named = any(
                    look.closest(fit, share) < -fit.margin
                    and look.best.distance < fit.ceiling(look.best.strength, pair.strength, pair.photographed)
                    for look in looks
                )
                counts[source, pair.visitor == pair.enrolled, named] += 1
    for source, trials in (("clip", clip), ("photo", photo)):
        wrong = Rate(counts[source, False, True], trials.count(trials.visits))
        missed = Rate(counts[source, True, False], len(trials.own))
        print(f"one {source}, held out: other people's pairs named {wrong}; own visits missed {missed}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lfw/ and chokepoint/")
    parser.add_argument("output", type=Path)
    parser.add_argument("--engine", default="neural")
    parser.add_argument("--models", default=os.environ.get("VISAGED_MODELS"))
    parser.add_argument("--same-day", action="store_true", help="for features that carry the day's lighting")
    given = parser.parse_args()
    loaded = load_engine(configure(None, engine=given.engine, models=given.models), optional=())
    tails = from_stills(given.data / "lfw", loaded)
    from_video(tails, given.data / "chokepoint", loaded, given.same_day).write(given.output)
