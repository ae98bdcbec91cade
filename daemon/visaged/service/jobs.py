"""Jobs for the side process. They import numpy only there, so the supervisor stays small."""

import pickle
from typing import TYPE_CHECKING, Any

from visaged.service.messages import FittedRoster

if TYPE_CHECKING:
    from visaged.service.workshop import Workshop


def refit(workshop: "Workshop") -> FittedRoster:
    roster = workshop.roster
    return FittedRoster(roster.version, pickle.dumps(roster), roster.why_nameless)


def prepare_checks(workshop: "Workshop") -> None:
    workshop.checker.prepare()


def check(image: bytes, method: Any, person: str | None, workshop: "Workshop") -> list[dict[str, Any]]:
    from visaged.gallery.photos import read_photo

    return workshop.checker.check(read_photo(image), method, person)
