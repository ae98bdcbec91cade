"""The jobs. Each imports numpy and OpenCV only when it runs, so that the supervisor never loads them."""

import base64
import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from visaged.enrolment.results import EnrolmentResult, Force
from visaged.errors import InputError
from visaged.events import Person
from visaged.gallery.records import LessonOrigin
from visaged.processes.messages import FittedIndex, OfferedLesson

if TYPE_CHECKING:
    from visaged.enrolment.enrolment import Enrolment, Who
    from visaged.jobs.context import JobContext

Record = dict[str, Any]
_PREVIEW_SIDE = 1280
# The share of other people's visits that may be taken for theirs. It is far more than naming allows,
# since erasing a stranger's face costs little, and the person's own poor views must go too.
_FALSE_MATCH_RATE = 0.001
_SHORTLIST_RATE = 0.2  # the share of strangers whose best view is near enough to read the others


def refit(context: "JobContext") -> FittedIndex:
    context.take_learned()
    index = context.gallery_index
    return FittedIndex(
        index.version, pickle.dumps(index), index.warning, context.engine.missing, index.tightening
    )


def prepare_checks(context: "JobContext") -> None:
    checker = context.checker
    checker.gallery_index = context.gallery_index  # it may hold more that was learned
    checker.prepare()


def learn(offer: OfferedLesson, context: "JobContext") -> int:
    from visaged.gallery import learning

    if not context.settings.recognition.learn:  # it was turned off meanwhile
        return 0
    origin = LessonOrigin(offer.visit, offer.camera, offer.version)
    return learning.learn(context.gallery, context.engine, pickle.loads(offer.pickled), origin)


def enrol_files(
    who: "Who",
    files: Sequence[tuple[str, bytes]],
    face: int | None,
    force: Force,
    context: "JobContext",
) -> list[Record]:
    from visaged.enrolment.inputs import FileInput

    inputs = [FileInput(name, content) for name, content in files]
    return [_record(each) for each in _enrolment(context).enrol(who, inputs, face, force)]


def enrol_visit(who: "Who", jpegs: Sequence[bytes], force: Force, context: "JobContext") -> list[Record]:
    from visaged.enrolment.inputs import VisitInput

    return [
        _record(each) for each in _enrolment(context).enrol(who, [VisitInput("visit", jpegs)], force=force)
    ]


def disown(person: Person, visit: str, jpegs: Sequence[bytes], context: "JobContext") -> Record:
    return asdict(_enrolment(context).disown(person, jpegs, visit))


def check(
    image: bytes, method: str | None, person: str | None, preview: bool, context: "JobContext"
) -> Record:
    """The preview is for browsers, which cannot show every format that can be checked."""
    import cv2

    from visaged.gallery.photos import read_photo

    pixels = read_photo(image)
    height, width, _ = pixels.shape
    record = {"width": width, "height": height, "faces": context.checker.check(pixels, method, person)}
    if not preview:
        return record
    scale = min(1, _PREVIEW_SIDE / max(width, height))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    _, jpeg = cv2.imencode(".jpg", cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    return record | {"preview": data_url("image/jpeg", jpeg.tobytes())}


def checked_faces(image: bytes, method: str | None, person: str | None, context: "JobContext") -> Any:
    return check(image, method, person, False, context)["faces"]


def visits_showing(person_id: str, visits: Mapping[str, Sequence[bytes]], context: "JobContext") -> list[str]:
    """Finds a person by their face. `visits` gives each visit's JPEG portraits, best first."""
    import numpy as np

    from visaged.gallery.fitting import features_of, load_enrolled
    from visaged.gallery.photos import read_photo
    from visaged.recognition.vectors import direction

    engine = context.engine
    if engine.calibration is None:
        return list(visits)  # faces cannot be compared, so any visit may be theirs
    enrolled = {each.person.id: each.features for each in load_enrolled(context.gallery, engine)}
    if (theirs := enrolled.get(person_id)) is None:
        return []
    everyone = np.stack([direction(features) for features in enrolled.values()])
    place, found = list(enrolled).index(person_id), []
    for visit, jpegs in visits.items():
        with suppress(InputError):  # a kept file may be damaged
            best = features_of(read_photo(jpegs[0]), engine)[None]
            if not engine.calibration.same_person(best, theirs, _SHORTLIST_RATE):
                continue
            features = np.vstack([best, *(features_of(read_photo(jpeg), engine) for jpeg in jpegs[1:])])
            likeness = everyone @ direction(features)
            nearest = likeness[place] >= likeness.max()
            if nearest and engine.calibration.same_person(features, theirs, _FALSE_MATCH_RATE):
                found.append(visit)
    return found


def _enrolment(context: "JobContext") -> "Enrolment":
    from visaged.enrolment.enrolment import Enrolment

    return Enrolment(context.gallery, context.engine, context.settings, context.progress)


def _record(result: EnrolmentResult) -> Record:
    """The faces are sent as data URLs, so that the daemon stores none of them."""
    faces = [asdict(each) | {"picture": data_url("image/png", each.png)} for each in result.faces]
    picture = data_url("image/png", result.portrait) if result.portrait else None
    return result.as_record() | {"faces": faces, "picture": picture}


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
