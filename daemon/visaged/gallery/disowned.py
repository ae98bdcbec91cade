"""Finds a person's face among other people's "this is not them" portraits, so that `forget` erases it."""

import math
import sqlite3
from array import array
from collections.abc import Iterable
from functools import cache

_VECTORS = "SELECT id, person, space, vector FROM pictures JOIN features ON picture = id"
_EDGES_FOR_2DPCA = "/edges-"  # in the name of a cache that holds 2D-PCA's images, not features


def filed_under_others(connection: sqlite3.Connection, person_id: str) -> list[int]:
    """The ids of the portraits whose cached features, of any engine, are nearer to them than to the owner."""

    @cache
    def direction_of(someone: str, space: str) -> list[float]:
        own = f"{_VECTORS} WHERE person = ? AND space = ? AND NOT impostor"
        return _direction(row[-1] for row in connection.execute(own, (someone, space)))

    found = set()
    disowned = connection.execute(f"{_VECTORS} WHERE impostor AND person != ?", (person_id,)).fetchall()
    for picture_id, owner, space, vector in disowned:
        if _EDGES_FOR_2DPCA in space:
            continue
        face = _direction([vector])
        theirs, owners = direction_of(person_id, space), direction_of(owner, space)
        if theirs and owners and math.dist(face, theirs) < math.dist(face, owners):
            found.add(picture_id)
    return sorted(found)


def _direction(vectors: Iterable[bytes]) -> list[float]:
    """As `recognition.vectors.direction`, but without numpy, which the supervisor does not load."""
    total = [sum(column) for column in zip(*(array("f", vector) for vector in vectors), strict=True)]
    length = math.hypot(*total) or 1
    return [value / length for value in total]
