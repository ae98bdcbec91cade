"""A worker's process that scans one job after another. It writes nothing: evidence goes back in its steps."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue

from visaged.engine import Engine
from visaged.errors import ModelError, VisagedError
from visaged.events import Event
from visaged.media import MediaKind
from visaged.plugins import no_progress
from visaged.processes.child import Parent, run_child
from visaged.processes.messages import WORKER_WIRE
from visaged.processes.packing import pack_lesson, unpack_index
from visaged.processes.wire import MessageError
from visaged.recognition.gallery_index import GalleryIndex
from visaged.recordings.findings import FoundVisit, ScanEvent, ScanProblem
from visaged.recordings.parts import Placed, parts_at
from visaged.recordings.scanner import Scanner
from visaged.scan_queue.messages import (
    SCAN_WIRE,
    JobDone,
    PlacedFinding,
    ScanJob,
    quoted,
    unquoted,
)
from visaged.worker.worker import start


class _HeldEvidence:
    def __init__(self) -> None:
        self.by_visit: dict[str, dict[MediaKind, bytes]] = {}

    def save(self, visit: FoundVisit, media: Mapping[MediaKind, bytes]) -> dict[MediaKind, Path]:
        self.by_visit[visit.left["visit"]] = dict(media)
        return {}


def _steps(job: object, engine: Engine, index: GalleryIndex) -> Iterator[object]:
    if not isinstance(job, ScanJob):
        raise MessageError("it is no job")
    if job.models != engine.models:
        raise ModelError("the workers have other models than this command")
    evidence, stream = _HeldEvidence(), [replace(each, path=unquoted(each.path)) for each in job.stream]
    scanner = Scanner(
        engine,
        unpack_index(job.index) if job.index else index,
        job.recognition,
        [job.camera] if job.camera else [],
        job.camera.id if job.camera else None,
        evidence if job.evidence else None,
    )
    for step in scanner.steps(parts_at(stream, job.starts, no_progress)[job.number]):
        match step:
            case ScanProblem(message, is_failure):
                yield ScanProblem(message.encode(errors="replace").decode(), is_failure)
            case Placed(place, ScanEvent(event, time_source, visit, lesson, camera_id)):
                appeared = _quoted(visit.appeared) if visit else None
                media = evidence.by_visit.pop(event["visit"], {})
                packed = pack_lesson(lesson) if lesson else None
                yield PlacedFinding(place, _quoted(event), time_source, appeared, media, packed, camera_id)
            case _:
                yield step
    yield JobDone()


def _quoted(event: Event) -> Event:
    return {**event, "camera": quoted(event["camera"] or "")}


def main(parent: Parent) -> None:
    os.nice(10)  # the cameras come first
    inbox: SimpleQueue[object] = SimpleQueue()
    engine = start(parent, inbox)
    while True:
        match inbox.get():
            case GalleryIndex() as index:
                pass
            case bytes(job):
                try:
                    for step in _steps(SCAN_WIRE.loads(job), engine, index):
                        parent.send(SCAN_WIRE.dumps(step))
                except VisagedError as error:
                    parent.send(SCAN_WIRE.dumps(error))
                parent.send(b"")


if __name__ == "__main__":
    run_child(main, WORKER_WIRE)
