"""The daemon's own jobs for the side process. Each imports what it needs there, so the supervisor stays small."""

import pickle
from typing import TYPE_CHECKING, Any

from visaged.service.messages import FittedRoster

if TYPE_CHECKING:
    from visaged.service.workshop import Workshop


def refit(workshop: "Workshop") -> FittedRoster:
    from visaged.gallery.fitting import load_roster

    roster = load_roster(workshop.gallery, workshop.engine, workshop.settings, workshop.progress)
    return FittedRoster(roster.version, pickle.dumps(roster))


def check(image: bytes, method: Any, person: str | None, workshop: "Workshop") -> list[dict[str, Any]]:
    from visaged.gallery.photos import read_photo

    return workshop.checker.check(read_photo(image), method, person)
