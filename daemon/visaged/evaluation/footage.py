"""Labelled footage, reduced to the windows that the pipeline would have judged."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from visaged.detection.photo_faces import faces_in
from visaged.engine import Engine
from visaged.enrolment.inputs import people_in
from visaged.errors import InputError
from visaged.gallery.fitting import features_of
from visaged.gallery.photos import NotAPhotoError, read_photo
from visaged.parallel import on_all_cores
from visaged.pipeline.camera import Pipeline
from visaged.pipeline.recording import packets_of, played
from visaged.plugins import Progress
from visaged.recognition.gallery_index import GalleryIndex
from visaged.records import Floats
from visaged.settings.recognition import RecognitionSettings
from visaged.visits.verdict import UNCLEAR, Look, Verdict


@dataclass(frozen=True, eq=False)
class Looks:
    """The window at each of one visit's looks. A look is one chance of being named."""

    person: str
    windows: list[Floats]  # each (frames, features), with the newest frame last
    path: Path | None = None

    @property
    def features(self) -> Floats:
        return np.array([window[-1] for window in self.windows])


def labelled_files(folders: Sequence[Path], pattern: str = "*") -> list[tuple[str, Path]]:
    """Each photo and clip, with the name of the subfolder that it is in."""
    files = [
        (person, Path(file.label))
        for folder in folders
        for person, inputs in people_in(folder)
        for file in inputs
        if file.should_be_media and not file.is_litter and Path(file.label).match(pattern)
    ]
    if not files:
        raise InputError(f"no photo or clip in {', '.join(map(str, folders))} matches {pattern}")
    return files


def looks_at(person: str, path: Path, engine: Engine, settings: RecognitionSettings) -> Looks:
    """A photo counts as a visit of one look, at its largest face."""
    try:
        faces = [face for face in faces_in(read_photo(path), engine.detector) if face.flaw is None]
    except NotAPhotoError:
        return Looks(person, _windows_in(path, engine, settings), path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    largest = sorted(faces, key=lambda face: face.box.area)[-1:]
    return Looks(person, [features_of(face.portrait, engine)[None] for face in largest])


def _windows_in(clip: Path, engine: Engine, settings: RecognitionSettings) -> list[Floats]:
    windows: list[Floats] = []

    def undecided(_: GalleryIndex, features: Floats, __: Look) -> Verdict:
        """With no verdict, the pipeline goes on embedding views, as it would for a stranger."""
        if not (windows and np.array_equal(windows[-1], features)):  # the last may be judged twice
            windows.append(features)
        return UNCLEAR

    nobody = GalleryIndex.fit([], engine.calibration, settings.false_name_rate)
    list(played(packets_of(str(clip)), Pipeline("", engine, nobody, settings, judge=undecided)))
    return windows


def all_looks(
    files: Sequence[tuple[str, Path]], engine: Engine, settings: RecognitionSettings, progress: Progress
) -> Iterator[Looks]:
    for done, looks in enumerate(on_all_cores(lambda file: looks_at(*file, engine, settings), files), 1):
        progress("Watching the visits", done, len(files))
        yield looks
