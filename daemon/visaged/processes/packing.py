"""The gallery index and lessons as msgpack. The supervisor passes them on unopened, and needs no numpy."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import DecodeError, msgpack
from numpy.typing import NDArray
from pydantic import BaseModel

from visaged.events import Person
from visaged.processes.messages import PackedIndex
from visaged.processes.wire import MessageError
from visaged.recognition.calibration import Calibration, Tail
from visaged.recognition.gallery_index import GalleryIndex, IndexEntry, Projection
from visaged.recognition.search import SignatureIndex
from visaged.recognition.signature import Signature
from visaged.recognition.site import Cohort
from visaged.records import PORTRAIT_SIDE, Box, Face, Floats
from visaged.visits.visit import Lesson

_FLOAT = np.dtype("<f4")
_Signature = tuple[bytes, bytes]  # its centres, and their weights


@dataclass(frozen=True)
class _Head:
    """All that belongs to no one person."""

    version: int
    calibration: Calibration | None
    false_name_rate: float
    axes: bytes | None  # a square matrix
    faint: float
    site_tail: Tail | None
    cohort: tuple[float, float] | None  # its typical distance, and its tightening


@dataclass(frozen=True)
class _Row:
    person: Person
    strength: float
    photographed: bool
    has_ended: bool
    signature: _Signature
    impostors: list[_Signature]
    anchor: _Signature | None
    direction: bytes | None  # in the cohort


@dataclass(frozen=True)
class _PackedLesson:
    person: Person
    faces: list[tuple[Box, bytes, float]]  # each one's box, portrait and quality
    features: bytes


def pack_index(index: GalleryIndex) -> PackedIndex:
    axes, cohort, rows = index.projection.axes, index.cohort, {}
    head = _Head(
        index.version,
        index.calibration,
        index.false_name_rate,
        None if axes is None else _bytes(axes),
        index.projection.faint,
        index.site_tail,
        (cohort.typical, cohort.tightening) if cohort else None,
    )
    for row, person in enumerate(index.people):
        entry, anchor = index.entries[person.id], index.anchors.get(row)
        rows[person.id] = _encoded(
            _Row(
                person,
                entry.strength,
                entry.photographed,
                person.id in index.ended,
                _packed(index.index[row]),
                [_packed(each) for each in index.impostors.get(row, ())],
                _packed(anchor) if anchor else None,
                _bytes(cohort.directions[row]) if cohort else None,
            )
        )
    digest = hashlib.sha256(packed_head := _encoded(head))
    for packed in rows.values():
        digest.update(packed)
    return PackedIndex(digest.hexdigest(), packed_head, rows)


def unpack_index(packed: PackedIndex) -> GalleryIndex:
    head = msgpack.decode(packed.head, type=_Head, dec_hook=lambda kind, value: kind.model_validate(value))
    rows = list(map(msgpack.Decoder(_Row).decode, packed.rows.values()))
    axes = None if head.axes is None else _floats(head.axes, round((len(head.axes) / _FLOAT.itemsize) ** 0.5))
    directions = b"".join(row.direction or b"" for row in rows)
    return GalleryIndex(
        version=head.version,
        people=tuple(row.person for row in rows),
        calibration=head.calibration,
        false_name_rate=head.false_name_rate,
        projection=Projection(axes, head.faint),
        index=SignatureIndex([_signature(row.signature) for row in rows]),
        entries={row.person.id: IndexEntry(n, row.strength, row.photographed) for n, row in enumerate(rows)},
        impostors={n: list(map(_signature, row.impostors)) for n, row in enumerate(rows) if row.impostors},
        anchors={n: _signature(row.anchor) for n, row in enumerate(rows) if row.anchor},
        site_tail=head.site_tail,
        cohort=Cohort(_floats(directions, len(rows)), *head.cohort) if head.cohort else None,
        ended=frozenset(row.person.id for row in rows if row.has_ended),
    )


def pack_lesson(lesson: Lesson) -> bytes:
    faces = [(face.box, face.portrait.tobytes(), face.quality) for face in lesson.faces]
    return _encoded(_PackedLesson(lesson.person, faces, _bytes(lesson.features)))


def unpack_lesson(packed: bytes) -> Lesson:
    try:
        lesson, shape = msgpack.decode(packed, type=_PackedLesson), (PORTRAIT_SIDE, PORTRAIT_SIDE, 3)
        faces = tuple(
            Face(box, np.frombuffer(portrait, np.uint8).reshape(shape), quality, None)
            for box, portrait, quality in lesson.faces
        )
        features = _floats(lesson.features, len(faces))
    except (DecodeError, ValueError) as error:
        raise MessageError(f"the lesson is malformed: {error}") from None
    if not np.isfinite(features).all():
        raise MessageError("the lesson's features are not finite")
    return Lesson(lesson.person, faces, features)


def _encoded(record: object) -> bytes:
    return msgpack.encode(
        record, enc_hook=lambda each: dict(each) if isinstance(each, BaseModel) else each.item()
    )


def _bytes(values: NDArray[Any]) -> bytes:
    return values.astype(_FLOAT, copy=False).tobytes()


def _floats(packed: bytes, rows: int) -> Floats:
    return np.frombuffer(packed, _FLOAT).reshape(rows, -1)


def _packed(signature: Signature) -> _Signature:
    return _bytes(signature.centres), _bytes(signature.weights)


def _signature(packed: _Signature) -> Signature:
    weights = np.frombuffer(packed[1], _FLOAT)
    return Signature(_floats(packed[0], len(weights)), weights)
