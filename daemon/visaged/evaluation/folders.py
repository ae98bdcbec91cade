"""Grey faces from a folder with one subfolder a person."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import cv2
import numpy as np

from visaged.capture.decoder import all_pictures
from visaged.capture.pixels import whole
from visaged.detection.photo_faces import faces_in
from visaged.enrolment.inputs import FileInput, people_in
from visaged.errors import InputError, SourceError
from visaged.gallery.photos import NotAPhotoError, read_photo
from visaged.parallel import on_all_cores
from visaged.pipeline.recording import packets_of
from visaged.plugins import Detector, Progress
from visaged.records import Pixels


@dataclass(frozen=True)
class FolderReader:
    """Its faces are grey, and come in the order of their files' names, with 2 before 10."""

    detector: Detector | None  # None where the images are face crops already
    margin: int  # pixels to trim from each edge first
    longest_side: int  # larger faces are shrunk as they are read
    remark: Callable[[str], None]  # told of each file that is left out

    def stills(self, tree: Path, progress: Progress) -> dict[str, list[Pixels]]:
        """One face a file: of a clip, the middle one."""

        def middles(files: list[FileInput]) -> list[Pixels]:
            return [faces[len(faces) // 2] for file in files if (faces := list(self._faces(file)))]

        return _each_person(tree, middles, progress)

    def frames(self, tree: Path, most: int, progress: Progress) -> dict[str, list[Pixels]]:
        """The first faces of each person, every frame of a clip counting."""

        def first(files: list[FileInput]) -> list[Pixels]:
            return list(islice(chain.from_iterable(map(self._faces, files)), most))

        return _each_person(tree, first, progress)

    def _faces(self, file: FileInput) -> Iterator[Pixels]:
        found = False
        try:
            for image in images_in(Path(file.label)):
                if (face := self._face(image)) is not None:
                    found = True
                    yield face
        except (InputError, SourceError) as error:
            if file.should_be_media:
                self.remark(f"{file.label}: {str(error).removeprefix(f'{file.label}: ')}")
        else:
            if not found:
                self.remark(f"{file.label}: no face found")

    def _face(self, image: Pixels) -> Pixels | None:
        height, width, _ = image.shape
        if 2 * self.margin >= min(height, width):
            raise InputError(f"a margin of {self.margin} leaves nothing of {width}x{height} pixels")
        image = image[self.margin : height - self.margin, self.margin : width - self.margin]
        if self.detector:
            if not (faces := faces_in(image, self.detector)):
                return None
            image = max(faces, key=lambda face: face.box.area).crop
        grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)
        scale = min(1, self.longest_side / max(grey.shape))
        return fitted(grey, (max(1, round(len(grey) * scale)), max(1, round(grey.shape[1] * scale))))


def fitted(grey: Pixels, shape: tuple[int, ...]) -> Pixels:
    return np.asarray(cv2.resize(grey, shape[::-1], interpolation=cv2.INTER_AREA), np.uint8)


def _each_person(
    tree: Path, read: Callable[[list[FileInput]], list[Pixels]], progress: Progress
) -> dict[str, list[Pixels]]:
    people = sorted(people_in(tree), key=lambda person: _numbered(person[0]))
    ordered = (
        sorted((each for each in files if not each.is_litter), key=lambda each: _numbered(each.label))
        for _, files in people
    )
    faces = {}
    for (name, _), own in zip(people, on_all_cores(read, ordered), strict=True):
        faces[name] = own
        progress("Reading faces", len(faces), len(people))
    return faces


def _numbered(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", name))]


def images_in(path: Path) -> Iterator[Pixels]:
    """A photo, or every frame of a clip."""
    try:
        yield read_photo(path)
    except NotAPhotoError:
        yield from map(whole, all_pictures(packets_of(str(path))))
