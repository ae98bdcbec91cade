"""Finds a person among the "this is not them" portraits of others, whose names they once took."""

import sqlite3
from functools import cache

import numpy as np

from visaged.recognition.vectors import mean_distance
from visaged.records import Floats

_VECTORS = "SELECT id, person, space, vector FROM pictures JOIN features ON picture = id"
_PICTURES_FOR_2DPCA = "/edges-"  # in the name of a space that holds no features


def filed_under_others(connection: sqlite3.Connection, person_id: str) -> list[int]:
    """The ids of those that, by any engine's cached features, are nearer to them than to their owner."""

    @cache
    def features_of(someone: str, space: str) -> Floats | None:
        own = f"{_VECTORS} WHERE person = ? AND space = ? AND NOT impostor"
        vectors = [np.frombuffer(row[-1], np.float32) for row in connection.execute(own, (someone, space))]
        return np.stack(vectors) if vectors else None

    found = set()
    disowned = connection.execute(f"{_VECTORS} WHERE impostor AND person != ?", (person_id,)).fetchall()
    for picture_id, owner, space, vector in disowned:
        if _PICTURES_FOR_2DPCA in space:
            continue
        face = np.frombuffer(vector, np.float32)[None]
        theirs, owners = features_of(person_id, space), features_of(owner, space)
        if theirs is None or owners is None:
            continue
        if mean_distance(face, theirs) < mean_distance(face, owners):
            found.add(picture_id)
    return sorted(found)
