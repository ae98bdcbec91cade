"""The supervisor's end of a cluster: it admits workers, keeps them supplied, and takes what they send."""

import gc
import hashlib
import logging
import socket
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, Self

from visaged.cluster.checks import check
from visaged.cluster.connection import WarningLog
from visaged.cluster.gateway import Gateway
from visaged.cluster.ingest import Host, Ingest
from visaged.cluster.protocol import (
    RELEASE,
    WIRE,
    ForgottenPeople,
    Hello,
    IndexDifference,
    NoSession,
    NumberedReport,
    Refusal,
    ReportBatch,
    Welcome,
    WorkerStatus,
)
from visaged.cluster.scheduler import Scheduler
from visaged.cluster.session import POSITION, JoinedWorker, WorkerSession
from visaged.errors import StorageError
from visaged.media import Media
from visaged.processes.messages import (
    Assignment,
    ConnectionChange,
    FirstCertificate,
    FittedIndex,
    FrameRequest,
    Heartbeat,
    Reported,
    ViewRequest,
)
from visaged.processes.questions import Answer, BusyError
from visaged.processes.wire import MessageError
from visaged.settings.camera import LOCAL
from visaged.settings.root import Settings
from visaged.stats import WorkerSummary

log = logging.getLogger(__name__)

LATE_SECONDS = 5.0  # an event that took longer to come from its worker is marked `replayed`
_ALLOCATIONS_A_COLLECTION = 50_000
_MOST_AT_ONCE = 200  # messages, before the supervisor's other work gets a turn


class Coordinator:
    """A context manager. The supervisor's loop drives it; any thread may read it, and `ask`."""

    def __init__(self, settings: Settings, host: Host) -> None:
        positions = host.publisher.journal.positions().items()
        known = [
            JoinedWorker(key.removeprefix(POSITION), n) for key, n in positions if key.startswith(POSITION)
        ]
        identity = hashlib.sha256(socket.gethostname().encode() + bytes(settings.data_dir)).hexdigest()
        self.rejected = 0  # messages
        self._host, self._ingest = host, Ingest(host)
        self._scheduler = Scheduler(host, self._ingest, known)
        self._gateway = Gateway(settings.cluster, identity, self)
        self._index: FittedIndex | None = None
        self._forgotten = ForgottenPeople([])
        self._arrivals: deque[tuple[WorkerSession, bytes]] = deque()
        self._received = self._dealt_with = 0  # bytes; each has one writer
        self._warnings = WarningLog()

    def __enter__(self) -> Self:
        # Thousands of cameras' heartbeats would otherwise set off a full collection every second or so.
        gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
        self._gateway.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._gateway.close()

    @property
    def is_connected(self) -> bool:
        return self._gateway.is_connected

    def assign(self, whole: Assignment, local_cores: int) -> None:
        self._scheduler.assign(whole, local_cores)

    def adopt(self, index: FittedIndex) -> None:
        old, self._index = self._index, index
        self._whole_index = cache(lambda: WIRE.dumps(index.packed))  # one copy, however many workers join
        if old and old.packed.digest != index.packed.digest:
            self._broadcast(IndexDifference.between(old.packed, index.packed))

    def forget(self, people: list[str]) -> None:
        """Takes all who were ever forgotten."""
        if people != self._forgotten.ids:
            self._forgotten = ForgottenPeople(people)
            self._broadcast(self._forgotten)

    def tick(self) -> None:
        self._gateway.wants_leases = self._scheduler.is_anyone_missing()
        self._scheduler.tick(self._gateway.leases)
        self._commit()

    def take_local(self, message: object) -> None:
        """From one of the supervisor's own processes."""
        self._take(message, LOCAL)
        self._ingest.flush()

    def local_visits(self) -> set[str]:
        return self._ingest.visits_where(lambda visit: visit.worker == LOCAL)

    def worker_of(self, camera: str) -> str | None:
        return self._scheduler.placement.owners.get(camera)

    def ask(self, request: FrameRequest | ViewRequest) -> Future[Any]:
        worker = self._scheduler.workers.get(self.worker_of(request.camera) or "")
        if not (worker and worker.session):
            raise BusyError(f"camera {request.camera} has no worker at the moment")
        return worker.session.questions.ask(request)

    def summaries(self) -> list[WorkerSummary]:
        """Of each worker that has joined since the start, or that has cameras."""
        scheduler, shares = self._scheduler, dict[str, list[str]]()
        for name, camera in scheduler.cameras.items():
            if owner := self.worker_of(name) or camera.worker:
                shares.setdefault(owner, []).append(name)
        cores = ({LOCAL: 1} if LOCAL in shares else {}) | scheduler.cores()
        loads, digest = scheduler.placement.loads(cores), self._index and self._index.packed.digest
        seen = {name: worker.live_session for name, worker in scheduler.workers.items() if worker.session}
        summaries = []
        for name in sorted({*seen, *shares, *cores}):
            status = session.status if (session := seen.get(name)) else None
            is_current = name == LOCAL or bool(status and status.index == digest)
            figures = (status.held, status.dropped, status.skew) if status else (0, 0, 0.0)
            own, load = shares.get(name, []), loads.get(name, 0)
            summaries.append(
                WorkerSummary(name, name in cores, cores.get(name), load, own, is_current, *figures)
            )
        return summaries

    # The gateway calls these, on its thread.

    def greet(self, session: WorkerSession) -> Future[Welcome | Refusal | NoSession]:
        reply = Future[Welcome | Refusal | NoSession]()

        def admit() -> None:
            if reply.set_running_or_notify_cancel():
                reply.set_result(self._admit(session))

        self._host.call_soon(admit)
        return reply

    def hear(self, session: WorkerSession, status: WorkerStatus) -> None:
        self._host.call_soon(lambda: self._take_status(session, status))

    def receive(self, session: WorkerSession, packed: bytes) -> None:
        self._received += len(packed)
        self._arrivals.append((session, packed))
        self._host.call_soon(self._take_arrivals)

    def reject(self, name: str, error: MessageError) -> None:
        self.rejected += 1
        self._warnings.add(f"a message from worker {name[:64]!r} is ignored: {error}")

    @property
    def backlog(self) -> int:
        return self._received - self._dealt_with

    def _broadcast(self, order: object) -> None:
        packed = WIRE.dumps(order)
        for worker in self._scheduler.workers.values():
            if session := worker.live_session:
                session.post(packed)

    def _admit(self, session: WorkerSession) -> Welcome | Refusal | NoSession:
        if self._index is None:
            return NoSession()
        if reason := _why_unfit(session.hello, self._index):
            self._warnings.add(f"worker {session.name} is refused: {reason}")
            return Refusal(reason)
        worker = self._scheduler.workers.get(session.name) or JoinedWorker(session.name)
        if last := worker.session:
            if last.hello.run == session.hello.run and last.hello.attempt >= session.hello.attempt:
                return NoSession()
            last.end()
        with suppress(StorageError):  # so that the next run waits for it before moving its cameras
            self._host.publisher.journal.advance(POSITION + worker.name, 0)
        log.info("worker %s has joined", worker.name)
        session.send(self._forgotten)
        if session.hello.index != self._index.packed.digest:
            session.post(self._whole_index())
        self._scheduler.admit(worker, session)
        self._commit()
        return Welcome(worker.taken, time.time())

    def _take_status(self, session: WorkerSession, status: WorkerStatus) -> None:
        for heartbeat in status.heartbeats:
            self._take(heartbeat, session.name)
        if status.is_leaving and not session.has_ended:
            self._scheduler.dismiss(self._scheduler.workers[session.name])
            self._commit()

    def _take_arrivals(self) -> None:
        if not self._arrivals:  # an earlier call took them
            return
        for _ in range(min(len(self._arrivals), _MOST_AT_ONCE)):
            session, packed = self._arrivals.popleft()
            self._dealt_with += len(packed)
            try:
                if not session.has_ended:
                    self._take_arrival(session, WIRE.loads(packed))
            except MessageError as error:
                self.reject(session.name, error)
        self._commit()

    def _take_arrival(self, session: WorkerSession, message: object) -> None:
        match message:
            case ReportBatch(reports):
                for report in reports:
                    try:
                        self._take_report(session, report)
                    except MessageError as error:
                        self.reject(session.name, error)
            case Answer():
                session.questions.settle(message)
            case Media():
                check(message)
                self._host.take(message)
            case _:
                raise MessageError("it is of no kind that a worker sends")

    def _take_report(self, session: WorkerSession, report: NumberedReport) -> None:
        """JetStream's memory of duplicates ends with the server, so the journal has the last word."""
        worker = self._scheduler.workers[session.name]
        if report.number <= worker.taken:
            return
        worker.taken = self._ingest.positions[POSITION + worker.name] = report.number
        check(message := WIRE.loads(report.packed))
        was_held = report.produced < max(session.began, time.time() - LATE_SECONDS)
        self._take(message, worker.name, round(report.produced, 3) if was_held else None)

    def _take(self, message: object, worker: str, held_since: float | None = None) -> None:
        match message:
            case Reported(event, portraits):
                self._host.evidence.add(event, portraits)
                self._ingest.add({**event, "replayed": True} if held_since else event, worker)
            case ConnectionChange():
                self._scheduler.note_connection(message, worker, held_since)
            case FirstCertificate() if self.worker_of(message.camera) != worker:
                pass
            case Heartbeat(cameras):
                own = {name: each for name, each in cameras.items() if self.worker_of(name) == worker}
                now = time.monotonic()
                for name, progress in own.items():
                    self._scheduler.placement.measure(name, sum(progress.stats.stage_seconds.values()), now)
                self._host.take(replace(message, cameras=own))
            case _:
                self._host.take(message)

    def _commit(self) -> None:
        """Journals what waits. Only then may the workers let go of it."""
        self._ingest.flush()
        if self._host.publisher.is_durable:
            for worker in self._scheduler.workers.values():
                if worker.session:
                    worker.session.confirmed = worker.taken


def _why_unfit(hello: Hello, index: FittedIndex) -> str | None:
    if hello.release != RELEASE:
        return f"it is visaged {hello.release[:40]!r}, and the supervisor is {RELEASE!r}: install the same"
    for kind in index.models | hello.models:
        if (found := hello.models.get(kind, "none")) != (wanted := index.models.get(kind, "none")):
            return (
                f"it has other models: for {kind[:20]!r} it has {found[:80]!r}, and the supervisor has "
                f"{wanted!r}. Give both the same engine, settings of models, and model files"
            )
    return None
