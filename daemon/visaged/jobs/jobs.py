"""Jobs for the side process, and the messages about them. Jobs import numpy only there."""

import pickle
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from visaged.processes.messages import FittedIndex, Job, Lane

if TYPE_CHECKING:
    from visaged.jobs.context import JobContext


@dataclass(frozen=True)
class JobRequest:
    number: int
    errand: Job
    seconds: float  # for which it may run


@dataclass(frozen=True)
class Cancel:
    number: int  # of a job


@dataclass(frozen=True)
class Overdue:
    """The side process's heartbeat."""

    seconds: dict[Lane, float]  # for which each lane's job has run on since it was told to stop


def refit(context: "JobContext") -> FittedIndex:
    gallery_index = context.gallery_index
    return FittedIndex(gallery_index.version, pickle.dumps(gallery_index), gallery_index.why_nameless)


def prepare_checks(context: "JobContext") -> None:
    context.checker.prepare()


def check(image: bytes, method: Any, person: str | None, context: "JobContext") -> list[dict[str, Any]]:
    from visaged.gallery.photos import read_photo

    return context.checker.check(read_photo(image), method, person)
