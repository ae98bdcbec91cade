"""Derives 2D-PCA's rejection threshold: python tools/calibrate_2dpca.py DATA MODELS

DATA holds orl/, chokepoint/ and lfw/. Each is aligned by both detectors, and the distances between different
people's pictures are gathered. docs/check.md gives the method. It ends with trials on random galleries.
"""

from pathlib import Path

import numpy as np
import typer
from numpy.typing import NDArray
from scipy.special import ndtri

from visaged.detection.photo_faces import faces_in
from visaged.engine import load_detector
from visaged.evaluation.folders import images_in
from visaged.parallel import on_all_cores
from visaged.plugins import Detector
from visaged.recognition.tuned import TunedIndex
from visaged.recognition.twodpca import covariance
from visaged.records import Floats
from visaged.settings.recognition import RecognitionSettings
from visaged.settings.root import Settings
from visaged.stills.rejection import Rejection
from visaged.stills.twodpca_index import edges_of

TAIL = np.geomspace(1e-4, 1e-2, 9)  # the shares of strangers' pairs at which the line is fitted
FRAME_STEP = 20
LFW_PEOPLE = 400
GALLERY_SIZES = (1, 2, 5, 20)
GALLERIES = 20  # of each size

Labelled = tuple[Floats, NDArray[np.intp]]


def read(folders: list[Path], detector: Detector) -> Labelled:
    """The edges of each picture's largest face, if `check` would judge it, and whose it is."""

    def edges_in(folder: Path) -> list[NDArray[np.int8]]:
        pictures = (each for path in sorted(folder.iterdir()) for each in list(images_in(path))[::FRAME_STEP])
        largest = (
            max(faces_in(each, detector), key=lambda face: face.box.area, default=None) for each in pictures
        )
        return [edges_of(face.portrait) for face in largest if face and not face.flaw]

    people = list(on_all_cores(edges_in, folders))
    owners = np.repeat(np.arange(len(people)), list(map(len, people)))
    return np.array([each for own in people for each in own], np.float32), owners


def tail_of(labelled: Labelled, rejection: Rejection) -> tuple[float, float]:
    pictures, owners = labelled
    index = TunedIndex(rejection.basis(pictures), pictures)
    apart = []
    for picture, owner in zip(pictures, owners, strict=True):
        rows, distances = index.closest(picture, len(pictures))
        apart.append(distances[owners[rows] != owner])
    slope, intercept = np.polyfit(ndtri(TAIL), np.log(np.quantile(np.concatenate(apart), TAIL)), 1)
    return round(intercept, 4), round(slope, 4)


def trial(labelled: Labelled, rejection: Rejection, size: int) -> str:
    """Enrols up to five pictures, and at most half, of random people, and checks all the rest."""
    (pictures, owners), random = labelled, np.random.default_rng(size)
    right, own, wrong, strangers = 0, 0, 0, 0
    for _ in range(GALLERIES):
        people = random.choice(np.unique(owners), size, replace=False)
        shuffled = [random.permutation(np.flatnonzero(owners == person)) for person in people]
        kept = np.concatenate([rows[: np.clip(len(rows) // 2, 1, 5)] for rows in shuffled])
        index = TunedIndex(rejection.basis(pictures[kept]), pictures[kept])
        threshold = rejection.threshold(RecognitionSettings().false_name_rate, len(kept))
        for row in np.setdiff1d(np.arange(len(pictures)), kept):
            nearest, distance = index.nearest(pictures[row])
            if owners[row] in people:
                own += 1
                right += distance < threshold and owners[kept[nearest]] == owners[row]
            else:
                strangers += 1
                wrong += distance < threshold
    return (
        f"{size:3} people: named {right / own:.0%} of theirs, and {wrong} of {strangers} strangers' pictures"
    )


def main(data: Path, models: Path) -> None:
    folders = {
        "orl": sorted((data / "orl").glob("s*")),
        "chokepoint": sorted((data / "chokepoint" / "P1E").iterdir()),
        "lfw": sorted((data / "lfw").iterdir())[:LFW_PEOPLE],
    }
    detectors = [load_detector(Settings(models=models, engine=engine)) for engine in ("classic", "neural")]
    sets = {f"{name}/{each.name}": read(folders[name], each) for name in folders for each in detectors}
    orl, _ = sets[f"orl/{detectors[0].name}"]
    general = Rejection(covariance(orl, orl.mean(axis=0)), {})
    Rejection(general.scatter, {name: tail_of(each, general) for name, each in sets.items()}).write()
    for name, labelled in sets.items():
        print(f"{name}: {len(labelled[0])} pictures")
        for size in GALLERY_SIZES:
            print(trial(labelled, Rejection.read(), size), flush=True)


if __name__ == "__main__":
    typer.run(main)
