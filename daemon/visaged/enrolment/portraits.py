"""A visit's portraits, as the faces that they were."""

import io
from typing import get_args

from PIL import Image

from visaged.capture.pixels import Still
from visaged.detection.faces import refined
from visaged.detection.quality import assess
from visaged.gallery.photos import read_photo
from visaged.plugins import Detector
from visaged.records import PORTRAIT_SIDE, Box, Face, Flaw, Pixels

Portrait = bytes | Pixels  # a worker's JPEG, whose comment names its flaw if it has one, or bare pixels

_BOUNDS = Box(0, 0, PORTRAIT_SIDE, PORTRAIT_SIDE)
_FLAWS: dict[bytes, Flaw] = {flaw.encode(): flaw for flaw in get_args(Flaw)}


def usable_faces(portraits: tuple[Portrait, ...], detector: Detector) -> list[Face]:
    """The sound ones; failing those, the flawed; and the distorted only if there is nothing else."""
    faces = [_face_of(portrait, detector) for portrait in portraits]
    sound = [face for face in faces if not face.flaw]
    return sound or [face for face in faces if face.flaw != "distorted"] or faces


def _face_of(portrait: Portrait, detector: Detector) -> Face:
    flaw = None
    if isinstance(portrait, bytes):
        jpeg, portrait = portrait, read_photo(portrait)
        flaw = _FLAWS.get(Image.open(io.BytesIO(jpeg)).info.get("comment", b""))
    return Face(_BOUNDS, portrait, 1, flaw or _visible_flaw(portrait, detector))


def _visible_flaw(portrait: Pixels, detector: Detector) -> Flaw | None:
    """Kept portraits may predate the comment. Their pixels show a blur or a turn, but no original size."""
    still = Still(portrait)
    found = refined(still, _BOUNDS.grown(-0.19 * PORTRAIT_SIDE), detector)
    return assess(still, found, 0, distorted=False).flaw if found else "doubtful"
