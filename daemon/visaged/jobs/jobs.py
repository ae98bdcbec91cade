"""Jobs for the side process, and the messages about them. Jobs import numpy only there."""

import pickle
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from visaged.processes.messages import Errand, FittedRoster, Lane

if TYPE_CHECKING:
    from visaged.jobs.context import Workshop


@dataclass(frozen=True)
class Job:
    number: int
    errand: Errand
    seconds: float  # for which it may run


@dataclass(frozen=True)
class Cancel:
    number: int  # of a job


@dataclass(frozen=True)
class Overdue:
    """The side process's heartbeat."""

    seconds: dict[Lane, float]  # for which each lane's job has run on since it was told to stop


def refit(workshop: "Workshop") -> FittedRoster:
    roster = workshop.roster
    return FittedRoster(roster.version, pickle.dumps(roster), roster.why_nameless)


def prepare_checks(workshop: "Workshop") -> None:
    workshop.checker.prepare()


def check(image: bytes, method: Any, person: str | None, workshop: "Workshop") -> list[dict[str, Any]]:
    from visaged.gallery.photos import read_photo

    return workshop.checker.check(read_photo(image), method, person)
