"""A search for the face in one photo. The gallery is neither read nor written."""

from collections.abc import Iterable
from pathlib import Path

from visaged.detection.photo_faces import faces_in
from visaged.engine import Engine
from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.fitting import features_of
from visaged.gallery.photos import read_photo
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.recordings.findings import FoundVisit
from visaged.records import Face
from visaged.settings.recognition import RecognitionSettings
from visaged.visits.verdict import is_legible


class PhotoSearch:
    def __init__(
        self, photo: Path, number: int | None, engine: Engine, settings: RecognitionSettings
    ) -> None:
        """`number` chooses among several faces, from 1 at the left."""
        if engine.calibration is None:
            raise InputError("--photo needs `visaged calibrate` to have measured these features")
        try:
            face = _chosen(faces_in(read_photo(photo), engine.detector), number)
            features = features_of(face.portrait, engine)
            if not is_legible(engine.calibration, features):
                raise InputError("its face is too unclear to search for")
        except InputError as error:
            raise InputError(f"{photo}: {error}") from None
        flaw = face.flaw and face.flaw.replace("_", " ")
        self.warning = flaw and f"The face in {photo} is {flaw}, so a match is less likely and less sure."
        sought = Enrolled(Person("photo", photo.name), features[None])
        self.index = GalleryIndex.fit([sought], engine.calibration, settings.false_name_rate)
        self._near = engine.calibration.stranger_distance(1)

    def is_hit(self, visit: FoundVisit) -> bool:
        """Whether it is a match, or a near miss: too far for a name, but nearer than a stranger comes."""
        distance = visit.left["distance"]
        return is_match(visit) or (distance is not None and distance < self._near)


def is_match(visit: FoundVisit) -> bool:
    return visit.left["person"] is not None


def ranked(hits: Iterable[FoundVisit]) -> list[FoundVisit]:
    return sorted(hits, key=lambda hit: (not is_match(hit), hit.left["distance"]))


def _chosen(faces: list[Face], number: int | None) -> Face:
    if not faces:
        raise InputError("no face was found in it")
    if number is None and len(faces) > 1:
        places = ", ".join(
            "{} at x={:.0f} y={:.0f}".format(each, *face.box.centre)
            for each, face in enumerate(faces[:12], 1)
        )
        raise InputError(f"it shows {len(faces)} faces: choose one with --face N, from the left ({places})")
    if number and number > len(faces):
        raise InputError(f"--face {number}: it shows only {len(faces)}")
    return faces[(number or 1) - 1]
