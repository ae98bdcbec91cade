"""The supervisor's end of a cluster: it admits workers, and keeps them supplied."""

import hashlib
import logging
import socket
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

from visaged.cluster.checks import check, check_heartbeat
from visaged.cluster.connection import Complaints
from visaged.cluster.hub import Hub
from visaged.cluster.intake import Host, Intake
from visaged.cluster.member import MARK, Member, Session, WorkerSummary
from visaged.cluster.protocol import RELEASE, WIRE, Erasures, Hello, IndexChange, Letters, Refusal, Status
from visaged.cluster.roster import Roster
from visaged.errors import StorageError
from visaged.media import Media
from visaged.processes.assigned import AssignedCamera
from visaged.processes.messages import Assignment, ConnectionChange, FittedIndex, Heartbeat
from visaged.processes.questions import Answer, BusyError
from visaged.processes.wire import MessageError
from visaged.settings.camera import LOCAL
from visaged.settings.root import Settings

log = logging.getLogger(__name__)

_MOST_AT_ONCE = 500  # messages, before the supervisor's other work gets a turn


class Coordinator:
    """A context manager. The supervisor's loop drives it; any thread may call `ask` and `summaries`."""

    def __init__(
        self,
        settings: Settings,
        host: Host,
        call_soon: Callable[[Callable[[], object]], None],
        assign_here: Callable[[Assignment], None],
    ) -> None:
        marks = host.publisher.journal.positions()
        known = [Member(key.removeprefix(MARK), taken) for key, taken in marks.items() if key.startswith(MARK)]
        identity = hashlib.sha256(f"{socket.gethostname()}:{settings.data_dir}".encode()).hexdigest()
        self.rejected = 0  # messages
        self._host, self._call_soon = host, call_soon
        self._roster, self._intake = Roster(host, known, assign_here), Intake(host, self)
        self._hub = Hub(settings.cluster, identity, self)
        self._index: FittedIndex | None = None
        self._erasures = Erasures(0, [], 0)
        self._arrivals: deque[tuple[Session, bytes]] = deque()
        self._received = self._dealt_with = 0  # bytes; each has one writer
        self._complaints = Complaints()

    def __enter__(self) -> Self:
        self._hub.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._hub.__exit__()

    @property
    def is_connected(self) -> bool:
        return self._hub.census is not None

    @property
    def cameras(self) -> Mapping[str, AssignedCamera]:
        return self._roster.cameras

    def assign(self, whole: Assignment, local_cores: int) -> None:
        self._roster.assign(whole, local_cores)

    def adopt(self, index: FittedIndex) -> None:
        old, self._index = self._index, index
        if old and old.packed.digest != index.packed.digest and (sessions := self._sessions()):
            change = WIRE.dumps(IndexChange.between(old.packed, index.packed))
            for session in sessions:
                session.post(change)

    def forget(self, people: list[str]) -> None:
        """Takes all who were ever forgotten. Letters that were not checked against them are sent again."""
        if people != self._erasures.people:
            self._erasures = Erasures(self._erasures.revision + 1, people, 0)
            self._confirm()
            for session in self._sessions():
                session.send(replace(self._erasures, confirmed=session.confirmed))

    def tick(self) -> None:
        self._confirm()
        self._roster.tick(self._hub.census)

    def heeds(self, change: ConnectionChange, worker: str = LOCAL) -> bool:
        return self._roster.heeds(change, worker)

    def dismiss(self, member: Member) -> None:
        self._roster.dismiss(member)

    def measure(self, heartbeat: Heartbeat) -> None:
        now = time.monotonic()
        for camera, progress in heartbeat.cameras.items():
            if camera in self.cameras:
                self._roster.placement.measure(camera, sum(progress.stats.stage_seconds.values()), now)

    def worker_of(self, camera: str) -> str | None:
        return self._roster.placement.owners.get(camera)

    def ask(self, camera: str, subject: object) -> Future[Any]:
        member = self._roster.members.get(self.worker_of(camera) or "")
        if not (member and member.session):
            raise BusyError(f"camera {camera} has no worker at the moment")
        return member.session.questions.ask(subject)

    def summaries(self) -> list[WorkerSummary]:
        """Of each worker that has ever joined or has a camera pinned to it, and of this machine if it works."""
        roster, shares = self._roster, dict[str, list[str]]()
        for name, camera in roster.cameras.items():
            if worker := self.worker_of(name) or camera.worker:
                shares.setdefault(worker, []).append(name)
        cores = roster.cores() | ({LOCAL: roster.local_cores or 1} if LOCAL in shares else {})
        loads, digest = roster.placement.loads(cores), self._index and self._index.packed.digest
        summaries = []
        for name in sorted({*roster.members, *shares, *cores}):
            session = member.live_session if (member := roster.members.get(name)) else None
            status = session.status if session else None
            is_current = name == LOCAL or bool(status and status.index == digest)
            figures = (status.held, status.dropped, status.skew) if status else (0, 0, 0.0)
            own = shares.get(name, [])
            summaries.append(
                WorkerSummary(name, name in cores, cores.get(name), loads.get(name, 0), own, is_current, *figures)
            )
        return summaries

    # The hub calls these, on its thread.

    def greet(self, session: Session) -> Future[int | Refusal | None]:
        reply = Future[int | Refusal | None]()
        self._call_soon(lambda: reply.set_running_or_notify_cancel() and reply.set_result(self._admit(session)))
        return reply

    def hear(self, session: Session, status: Status) -> None:
        self._call_soon(lambda: self._take_heartbeats(session.name, status.heartbeats))

    def receive(self, session: Session, packed: bytes) -> None:
        self._received += len(packed)
        self._arrivals.append((session, packed))
        self._call_soon(self._take_arrivals)

    @property
    def backlog(self) -> int:
        return self._received - self._dealt_with

    def reject(self, name: str, error: MessageError) -> None:
        self.rejected += 1
        self._complaints.add(f"a message from worker {name[:64]!r} is ignored: {error}")

    def _sessions(self) -> list[Session]:
        return [session for member in self._roster.members.values() if (session := member.live_session)]

    def _admit(self, session: Session) -> int | Refusal | None:
        if self._index is None:
            return None
        if reason := _unfit(session.hello, self._index):
            self._complaints.add(f"worker {session.name} is refused: {reason}")
            return Refusal(reason)
        member = self._roster.members.get(session.name) or Member(session.name)
        if member.session:
            member.session.end()
        with suppress(StorageError):  # so that the next supervisor waits for it before moving its cameras
            self._host.publisher.journal.advance(f"{MARK}{member.name}", 0)
        log.info("worker %s has joined", member.name)
        session.confirmed = member.taken if self._host.publisher.is_durable else 0
        session.send(replace(self._erasures, confirmed=session.confirmed))
        if session.hello.index != self._index.packed.digest:
            session.send(self._index.packed)
        self._roster.admit(member, session)
        return member.taken

    def _take_heartbeats(self, name: str, heartbeats: Collection[Heartbeat]) -> None:
        for heartbeat in heartbeats:
            own = {key: each for key, each in heartbeat.cameras.items() if self.worker_of(key) == name}
            try:
                check_heartbeat(heartbeat)
                self._host.receive(replace(heartbeat, cameras=own))
            except MessageError as error:
                self.reject(name, error)

    def _take_arrivals(self) -> None:
        if not self._arrivals:
            return
        for _ in range(min(len(self._arrivals), _MOST_AT_ONCE)):
            session, packed = self._arrivals.popleft()
            self._dealt_with += len(packed)
            try:
                self._take(session, WIRE.loads(packed))
            except MessageError as error:
                self.reject(session.name, error)
        self._intake.flush()

    def _take(self, session: Session, message: object) -> None:
        match message:
            case Letters():
                if not session.has_ended and message.erasures == self._erasures.revision:
                    self._intake.take(self._roster.members[session.name], session, message)
            case Answer():
                session.questions.settle(message)
            case Media():
                check(message, session.name, self.cameras)
                self._host.receive(message)
            case _:
                raise MessageError("it is of no kind that a worker sends")

    def _confirm(self) -> None:
        if self._host.publisher.is_durable:
            for member in self._roster.members.values():
                if member.session:
                    member.session.confirmed = member.taken


def _unfit(hello: Hello, index: FittedIndex) -> str | None:
    if hello.release != RELEASE:
        return f"it is visaged {hello.release[:40]!r}, and the supervisor is {RELEASE!r}: install the same version"
    for kind, wanted in index.models.items():
        if (found := hello.models.get(kind, "none")) != wanted:
            return (
                f"it has other models: for {kind} it has {found[:80]!r}, and the supervisor has {wanted!r}. "
                "Give both the same engine, settings of models, and model files"
            )
    return None
