"""What a person is enrolled from: files, a visit's portraits, or a live camera."""

import hashlib
import io
import mimetypes
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import get_args

from PIL import Image

from visaged.capture.pixels import Still
from visaged.detection.faces import refined
from visaged.detection.photo_faces import faces_in
from visaged.detection.quality import assess
from visaged.engine import Engine
from visaged.enrolment.clips import Describe, Views, one_person_each, sampled_faces, tracks_in_clip
from visaged.errors import InputError
from visaged.gallery.photos import NotAPhotoError, read_photo
from visaged.pipeline.recording import face_tracks
from visaged.plugins import Detector, Progress
from visaged.records import PORTRAIT_SIDE, Box, Face, Flaw, Packet, Pixels
from visaged.settings.recognition import RecognitionSettings

Portrait = bytes | Pixels  # a worker's JPEG, whose comment names its flaw if it has one, or bare pixels

_LITTER = {".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini"}
_LITTER_FOLDERS = {"@eaDir", "__MACOSX"}
_PORTRAIT_BOX = Box(0, 0, PORTRAIT_SIDE, PORTRAIT_SIDE)
_FLAWS: dict[bytes, Flaw] = {flaw.encode(): flaw for flaw in get_args(Flaw)}


@dataclass(frozen=True, eq=False)
class EnrolmentInput(ABC):
    label: str  # how its result names it: a path, an upload's file name, "camera", "visit"
    in_folder: bool = field(default=False, kw_only=True)  # it was found there, and not asked for by name

    @property
    def name(self) -> str:
        """What the gallery keeps of the label. Folders are left out, since they may name other people."""
        return PurePath(self.label).name.encode(errors="replace").decode()[:255]

    @property
    def is_litter(self) -> bool:
        """Whether a file manager made it, for its own use."""
        return self.name.lower() in _LITTER or self.name.startswith("._")

    @property
    def should_be_media(self) -> bool:
        """Whether it is a fault if this proves to be neither a photo nor a clip."""
        kind, _ = mimetypes.guess_type(self.name)
        return not self.in_folder or (kind or "").startswith(("image/", "video/"))

    def digest(self) -> str:
        """The SHA-256 of a file; empty for any other input."""
        return ""

    @abstractmethod
    def tracks(
        self, engine: Engine, settings: RecognitionSettings, describe: Describe, progress: Progress
    ) -> list[Views]:
        """The views of each person whom it shows."""


@dataclass(frozen=True, eq=False)
class FileInput(EnrolmentInput):
    content: Path | bytes  # a photo or a clip

    def digest(self) -> str:
        if isinstance(self.content, bytes):
            return hashlib.sha256(self.content).hexdigest()
        if not self.content.is_file():
            raise InputError("not an ordinary file" if self.content.exists() else "no such file")
        with self.content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def tracks(
        self, engine: Engine, settings: RecognitionSettings, describe: Describe, progress: Progress
    ) -> list[Views]:
        try:
            return [[face] for face in faces_in(read_photo(self.content), engine.detector)]
        except NotAPhotoError:
            tracks = tracks_in_clip(self.content, engine, settings, progress)
            samples = sampled_faces(self.content, engine, progress)
            return one_person_each(tracks, samples, describe, engine.calibration)


@dataclass(frozen=True, eq=False)
class CameraInput(EnrolmentInput):
    watch: Callable[[Progress], Iterator[Packet]]

    def tracks(
        self, engine: Engine, settings: RecognitionSettings, describe: Describe, progress: Progress
    ) -> list[Views]:
        tracks = face_tracks(self.watch(progress), engine, settings)
        return one_person_each(tracks, (), describe, engine.calibration)  # a camera cannot be read twice


@dataclass(frozen=True, eq=False)
class VisitInput(EnrolmentInput):
    portraits: Sequence[Portrait]

    def tracks(
        self, engine: Engine, settings: RecognitionSettings, describe: Describe, progress: Progress
    ) -> list[Views]:
        """The sound views; failing those, the flawed; and the distorted only if there is nothing else."""
        faces = [_face_of(portrait, engine.detector) for portrait in self.portraits]
        sound = [face for face in faces if not face.flaw]
        return [sound or [face for face in faces if face.flaw != "distorted"] or faces] if faces else []


def files_in(paths: Iterable[Path]) -> list[FileInput]:
    """The files that are named, and those anywhere under the folders that are."""
    return [
        FileInput(str(file), file, in_folder=path.is_dir())
        for path in paths
        for file in (_files_under(path) if path.is_dir() else [path])
    ]


def people_in(tree: Path) -> list[tuple[str, list[FileInput]]]:
    """One person for each subfolder, named as it is."""
    if not tree.is_dir():
        raise InputError(f"{tree} is not a folder")
    folders = [path for path in sorted(tree.iterdir()) if path.is_dir() and _is_wanted(path.name)]
    if not folders:
        raise InputError(f"{tree} has no subfolders: it needs one for each person")
    return [(folder.name, files_in([folder])) for folder in folders]


def strays_in(tree: Path) -> list[FileInput]:
    """The photos and clips that lie beside the people's folders, and so belong to no one."""
    files = (FileInput(str(path), path, in_folder=True) for path in sorted(tree.iterdir()) if path.is_file())
    return [file for file in files if file.should_be_media and not file.is_litter]


def _files_under(top: Path) -> Iterator[Path]:
    unreadable: list[OSError] = []
    visited: set[str] = set()
    for folder, subfolders, files in os.walk(top, onerror=unreadable.append, followlinks=True):
        visited.add(os.path.realpath(folder))  # links may lead in circles
        fresh = (name for name in subfolders if os.path.realpath(Path(folder, name)) not in visited)
        subfolders[:] = sorted(filter(_is_wanted, fresh))
        yield from (Path(folder, name) for name in sorted(files))
    yield from (Path(error.filename) for error in unreadable)  # so that the report names them


def _is_wanted(folder: str) -> bool:
    return not folder.startswith(".") and folder not in _LITTER_FOLDERS


def _face_of(portrait: Portrait, detector: Detector) -> Face:
    flaw = None
    if isinstance(portrait, bytes):
        jpeg, portrait = portrait, read_photo(portrait)
        flaw = _FLAWS.get(Image.open(io.BytesIO(jpeg)).info.get("comment", b""))
    return Face(_PORTRAIT_BOX, portrait, 1, flaw or _visible_flaw(portrait, detector))


def _visible_flaw(portrait: Pixels, detector: Detector) -> Flaw | None:
    """For portraits stored without a comment. Pixels show a blur or a turn, but not the original size."""
    still = Still(portrait)
    found = refined(still, _PORTRAIT_BOX.grown(-0.19 * PORTRAIT_SIDE), detector)
    return assess(still, found, 0, distorted=False).flaw if found else "doubtful"
