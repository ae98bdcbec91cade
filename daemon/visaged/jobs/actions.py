"""The API's jobs for the side process. Like the daemon's own, each imports what it needs there."""

import base64
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from visaged.events import Person

if TYPE_CHECKING:
    from visaged.enrolment.enrolment import Enrolment
    from visaged.enrolment.results import Receipt
    from visaged.jobs.context import JobContext

Record = dict[str, Any]
_PREVIEW_SIDE = 1280


def enrol_files(
    who: str | Person,
    files: Sequence[tuple[str, bytes]],
    face: int | None,
    force: bool,
    context: "JobContext",
) -> list[Record]:
    from visaged.enrolment.inputs import Source

    sources = [Source(name, content) for name, content in files]
    return [_record(each) for each in _enrolment(context).enrol(who, sources, face, force)]


def enrol_visit(
    who: str | Person, jpegs: Sequence[bytes], force: bool, context: "JobContext"
) -> list[Record]:
    from visaged.enrolment.inputs import Source

    source = Source("visit", tuple(jpegs))
    return [_record(each) for each in _enrolment(context).enrol(who, [source], force=force)]


def disown(person: Person, jpegs: Sequence[bytes], context: "JobContext") -> None:
    _enrolment(context).disown(person, jpegs)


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
    return record | {"preview": _data_url("image/jpeg", jpeg.tobytes())}


def _enrolment(context: "JobContext") -> "Enrolment":
    from visaged.enrolment.enrolment import Enrolment

    return Enrolment(context.gallery, context.engine, context.settings, context.progress)


def _record(receipt: "Receipt") -> Record:
    """The faces to choose from travel in the answer, so that the daemon need keep none."""
    faces = [asdict(each) | {"picture": _data_url("image/png", each.png)} for each in receipt.faces]
    return receipt.as_record() | {"faces": faces}


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
