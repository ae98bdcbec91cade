"""The command's end: it queues the parts of a scan, and gives their steps back in order."""

import asyncio
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from queue import SimpleQueue
from typing import Self
from uuid import uuid4

from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.errors import NotFoundError

from visaged.cluster import streams
from visaged.cluster.connection import REQUEST_SECONDS, Connector, together
from visaged.cluster.lease import holders
from visaged.cluster.parts import UNWANTED, Assembler
from visaged.cluster.protocol import STATUS_SECONDS, from_worker
from visaged.detection.mounting import FaultSigns
from visaged.errors import SettingsError, VisagedError
from visaged.events import Event
from visaged.plugins import no_progress
from visaged.processes.packing import pack_index, unpack_lesson
from visaged.processes.wire import MessageError
from visaged.recordings.findings import FoundVisit, ScanEvent, ScanProblem
from visaged.recordings.parts import HandedOver, Part, Passed, Placed, Step, parts_of
from visaged.recordings.scanner import Scanner, discard_evidence
from visaged.recordings.segment import Segment
from visaged.scan_queue.messages import SCAN_WIRE, JobDone, PlacedFinding, ScanJob, quoted
from visaged.settings.camera import LOCAL, CameraSettings
from visaged.settings.cluster import ClusterSettings

# A longer stream is cut, since each job lists all its files and parts.
MOST_FILES, MOST_SECONDS = 1000, 86400
_JOBS_AHEAD = 256
_LARGEST_STEP = 256_000_000  # bytes
_FIRST_WAIT, _LATER_WAIT = 10.0, 300.0  # seconds without any worker, before the scan fails


@dataclass
class _QueuedPart:
    number: str
    part: Part
    packed: bytes
    paths: dict[str, str]  # as they were given, by their quoted form
    attempts: dict[str, list[Step]] = field(default_factory=lambda: defaultdict(list))
    # How far any attempt has come, and at last the steps of the first to finish.
    updates: SimpleQueue[Passed | list[Step] | Exception] = field(default_factory=SimpleQueue)


class ClusterScan:
    """A context manager. The connection has a thread of its own."""

    def __init__(self, settings: ClusterSettings, scanner: Scanner, sends_index: bool) -> None:
        """Unless it `sends_index`, the workers search the gallery that their supervisor gave them."""
        self._connector, self._scanner = Connector(settings, LOCAL, "supervisor"), scanner
        self._index = pack_index(scanner.gallery_index) if sends_index else None
        self._id = uuid4().hex
        self._wanted: dict[str, _QueuedPart] = {}  # by the job's number
        self._lock = threading.RLock()
        self._assembler = Assembler(_LARGEST_STEP, lambda subject: subject.split(".")[-2] in self._wanted)
        self._deadline = time.monotonic() + _FIRST_WAIT
        self._failure: Exception | None = None
        self._is_closing = False
        self._thread = threading.Thread(target=self._run, name="cluster", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closing = True
        self._thread.join(REQUEST_SECONDS)
        for number in list(self._wanted):
            self._withdraw(number)

    def steps(self, streams: Iterable[list[Segment]]) -> Iterator[tuple[Part, Iterator[Step]]]:
        parts = [part for stream in streams for cut in _cuts(stream) for part in parts_of(cut, no_progress)]
        waiting, queued = enumerate(parts), deque[_QueuedPart]()
        for done in range(len(parts)):
            self._scanner.progress("Scanning on the workers", done, len(parts))
            for number, part in islice(waiting, _JOBS_AHEAD - len(queued)):
                queued.append(self._queue(str(number), part))
            job = queued.popleft()
            yield job.part, self._steps_of(job, queued)
        self._scanner.progress("Scanning on the workers", len(parts), len(parts))

    def _steps_of(self, job: _QueuedPart, later: Sequence[_QueuedPart]) -> Iterator[Step]:
        while True:
            for each in (job, *later):
                if each.part.is_superseded:
                    self._withdraw(each.number)
            if isinstance(update := job.updates.get(), Exception):
                raise update
            if isinstance(update, list):
                yield from update
                return
            yield update

    def _queue(self, number: str, part: Part) -> _QueuedPart:
        scanner, paths = self._scanner, {quoted(each.path): each.path for each in part.stream}
        stream = [replace(each, path=quoted(each.path), series=None) for each in part.stream]
        if camera := scanner.camera_of(part.stream[0].path):
            framing = camera.model_dump(include={"id", "zones", "masks", "rotate", "aspect"})
            camera = CameraSettings.model_validate(framing | {"url": "recording"})
        wanted = scanner.engine.models, scanner.recognition, camera, self._index, scanner.evidence is not None
        job = _QueuedPart(
            number, part, SCAN_WIRE.dumps(ScanJob(stream, part.starts, part.number, *wanted)), paths
        )
        with self._lock:
            if self._failure:
                raise self._failure
            self._wanted[number] = job
        return job

    def _withdraw(self, number: str, result: list[Step] | Exception | None = None) -> None:
        """Workers that are at it stop, and what they found is discarded."""
        with self._lock:
            if job := self._wanted.pop(number, None):
                job.updates.put(result or [])
                for steps in job.attempts.values():
                    for step in steps:
                        if isinstance(step, Placed):
                            discard_evidence(step.finding)

    def _run(self) -> None:
        try:
            asyncio.run(together(self._connector.keep_serving(self._serve, patient=False), self._watch()))
        except Exception as error:  # noqa: BLE001 - it is raised to whoever waits
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        with self._lock:
            self._failure = error
            for number in list(self._wanted):
                self._withdraw(number, error)

    async def _watch(self) -> None:
        while not self._is_closing:
            if time.monotonic() > self._deadline:
                raise SettingsError(f"no worker has joined a supervisor at {self._connector.address}")
            await asyncio.sleep(0.1)

    async def _serve(self, nats: Client) -> None:
        """A server that restarts loses its queue, so each connection queues all that is unfinished."""
        jetstream, published, counted = nats.jetstream(timeout=REQUEST_SECONDS), set[str](), 0.0
        await streams.ensure_scans(jetstream)
        await nats.subscribe(from_worker("*", "scans", self._id, "*", "*"), cb=self._on_part)
        while True:
            for number, job in self._wanted.copy().items():
                if number not in published:
                    await streams.publish(jetstream, f"{streams.SCAN_JOBS}.{self._id}.{number}", job.packed)
                    published.add(number)
            if time.monotonic() - counted > STATUS_SECONDS:
                counted = time.monotonic()
                with suppress(NotFoundError):
                    if await holders(jetstream) - {LOCAL}:
                        self._deadline = counted + _LATER_WAIT
            await asyncio.sleep(0.05)

    async def _on_part(self, part: Msg) -> None:
        *_, number, attempt = part.subject.split(".")
        with self._lock:
            if (job := self._wanted.get(number)) and (packed := self._assembler.add(part.subject, part.data)):
                try:
                    self._take(job, attempt, SCAN_WIRE.loads(packed))
                except MessageError as error:
                    self._take(job, attempt, error)
                except OSError as error:  # evidence cannot be written
                    self._fail(error)
        await part.respond(b"" if job else UNWANTED)

    def _take(self, job: _QueuedPart, attempt: str, message: object) -> None:
        steps = job.attempts[attempt]
        match message:
            case Passed():
                job.updates.put(message)
            case HandedOver() | ScanProblem() | FaultSigns():
                steps.append(message)
            case PlacedFinding():
                steps.append(Placed(message.place, self._finding(message, job.paths)))
            case JobDone():
                self._withdraw(job.number, job.attempts.pop(attempt))
            case VisagedError():
                path = job.part.stream[job.part.start.place.segment].path
                self._withdraw(job.number, [ScanProblem(f"{path}: {message}")])

    def _finding(self, found: PlacedFinding, paths: dict[str, str]) -> ScanEvent:
        def as_given(event: Event) -> Event:
            return {**event, "camera": paths.get(event["camera"] or "")}

        event, visit = as_given(found.event), None
        if found.appeared:
            visit = FoundVisit(as_given(found.appeared), event, found.time_source)
            if self._scanner.evidence:
                visit = replace(visit, files=self._scanner.evidence.save(visit, found.media))
        lesson = unpack_lesson(found.lesson) if found.lesson else None
        return ScanEvent(event, found.time_source, visit, lesson, found.camera_id)


def _cuts(stream: list[Segment]) -> Iterator[list[Segment]]:
    first = 0
    for index, segment in enumerate(stream):
        if index - first >= MOST_FILES or segment.start - stream[first].start >= MOST_SECONDS:
            yield stream[first:index]
            first = index
    yield stream[first:]
