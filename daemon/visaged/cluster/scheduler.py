"""Who is in the cluster, and who watches which camera. A camera is never two workers' at once."""

import logging
import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from visaged.cluster.gateway import LeaseSnapshot
from visaged.cluster.ingest import Host, Ingest
from visaged.cluster.placement import Placement
from visaged.cluster.protocol import LEASE_SECONDS, STATUS_SECONDS, AssignmentUpdate
from visaged.cluster.session import JoinedWorker, Presence, WorkerSession
from visaged.processes.assigned import AssignedCamera
from visaged.processes.messages import REMOVED, Assignment, ConnectionChange
from visaged.settings.camera import LOCAL

log = logging.getLogger(__name__)

ABANDON_SECONDS = 600.0  # for which the open visits of a pinned camera wait for its worker
_BALANCE_SECONDS = 5.0
_LOCAL_RELEASE_SECONDS = 5.0  # for a process of our own to say that it has let a camera go


class _Move(NamedTuple):
    source: str
    target: str | None
    revision: int  # the source's first assignment to lack the camera
    began: float


class Scheduler:
    """The supervisor's loop drives it. Other threads may read it."""

    def __init__(self, host: Host, ingest: Ingest, known: Iterable[JoinedWorker]) -> None:
        """`known` are those to which an earlier run of the supervisor may have given cameras."""
        self.workers = {worker.name: worker for worker in known}
        self.cameras: Mapping[str, AssignedCamera] = {}
        self.placement = Placement()
        self._host, self._ingest = host, ingest
        self._whole: Assignment
        self._local_cores = 0
        self._local_share: Assignment | None = None
        self._moves: dict[str, _Move] = {}  # by camera, until its last worker has let it go
        self._revision = 0
        self._started, self._balanced = time.monotonic(), -math.inf
        self._is_settled = False  # each of the `known` has joined or is gone, so free cameras may be placed
        self._is_stale = True

    def assign(self, whole: Assignment, local_cores: int) -> None:
        self._whole, self._local_cores = whole, local_cores
        self.cameras = {camera.id: camera for camera in whole.cameras}
        self.placement.keep(self.cameras)
        self._moves = {camera: move for camera, move in self._moves.items() if camera in self.cameras}
        self._arrange()

    def admit(self, worker: JoinedWorker, session: WorkerSession) -> None:
        self.workers = self.workers | {worker.name: worker}
        worker.session, worker.update = session, None
        self._set_presence(worker, "joined")
        self._ingest.claim(worker.name, set(session.hello.visits))
        for camera in (self.cameras.keys() & session.hello.cameras) - self._moves.keys():
            self.placement.owners.setdefault(camera, worker.name)
        self._balanced = -math.inf
        self._arrange()

    def dismiss(self, worker: JoinedWorker) -> None:
        log.info("worker %s has left", worker.name)
        self._ingest.close_where(lambda visit: visit.worker == worker.name)
        self._lose(worker, "has left")
        self._arrange()

    def note_connection(self, change: ConnectionChange, worker: str, held_since: float | None) -> None:
        """Only a camera's present worker says whether it is up, so a move is no outage."""
        camera = change.camera
        if change.failure and not change.substream:  # its process may have died with visits open
            self._ingest.close_where(lambda visit: visit == (worker, camera))
        if (move := self._moves.get(camera)) and move.source == worker == LOCAL and change.failure == REMOVED:
            self._moves[camera] = move._replace(began=-math.inf)
        was_removed = camera not in self.cameras and change.failure == REMOVED
        if was_removed or self.placement.owners.get(camera) == worker:
            self._ingest.note_connection(change, held_since)

    def cores(self) -> dict[str, int]:
        """Of each worker that can take a camera now."""
        sessions = filter(None, (worker.live_session for worker in self.workers.values()))
        local = {LOCAL: self._local_cores} if self._local_cores else {}
        return {session.name: session.hello.cores for session in sessions} | local

    def is_anyone_missing(self) -> bool:
        """Whether a worker that is not known to be gone has missed a status."""
        since = time.monotonic() - 2 * STATUS_SECONDS
        present = (worker for worker in self.workers.values() if worker.presence != "gone")
        return any(not worker.live_session or worker.live_session.heard < since for worker in present)

    def tick(self, leases: LeaseSnapshot | None) -> None:
        now = time.monotonic()
        for worker in self.workers.values():
            self._follow(worker, leases, now)
        if not self._is_settled:
            if all(each.session or each.presence == "gone" for each in self.workers.values()):
                self._is_settled = self._is_stale = True
            elif now - self._started > 2 * LEASE_SECONDS:
                self._report_unwatched()
        elif not self._moves and now - self._balanced > _BALANCE_SECONDS:
            self._balanced = now
            self._balance(now)
            self._abandon_visits(now)
        if self._is_stale or any(self._is_released(move, now) for move in self._moves.values()):
            self._arrange()

    def _follow(self, worker: JoinedWorker, leases: LeaseSnapshot | None, now: float) -> None:
        heard = worker.session.heard if worker.session else self._started
        if worker.presence == "joined" and now - heard > LEASE_SECONDS:
            log.warning("worker %s is out of reach", worker.name)
            self._set_presence(worker, "silent")
            self._report_down(worker, "is out of reach")
        # A server that restarts forgets its leases, and one that we have just reached may have restarted.
        is_known = leases and leases.asked - max(heard, leases.connected) > LEASE_SECONDS
        if worker.presence == "silent" and leases and is_known and worker.name not in leases.holders:
            self._lose(worker, "is out of reach")

    def _set_presence(self, worker: JoinedWorker, presence: Presence) -> None:
        worker.presence, worker.since, self._is_stale = presence, time.monotonic(), True
        if presence != "joined" and worker.session:
            worker.session.end()

    def _lose(self, worker: JoinedWorker, how: str) -> None:
        """Its lease has ended, so it has given up its free cameras if it lives."""
        name = worker.name
        self._set_presence(worker, "gone")
        self._ingest.close_where(lambda visit: visit.worker == name and self._pin_of(visit.camera) != name)
        self._report_down(worker, how)
        for camera in self._cameras_of(name):
            del self.placement.owners[camera]

    def _abandon_visits(self, now: float) -> None:
        """Closes those that no worker can be waited for: only a pinned camera's may outlast a lease."""
        awaited = {
            worker.name
            for worker in self.workers.values()
            if worker.presence != "gone" or now - worker.since < ABANDON_SECONDS
        }
        self._ingest.close_where(
            lambda visit: (
                (visit.worker or self._pin_of(visit.camera)) not in awaited and visit.worker != LOCAL
            )
        )

    def _balance(self, now: float) -> None:
        # Or a camera might go to a worker that has just died.
        if not self.is_anyone_missing() and len(cores := self.cores()) > 1:
            free = [name for name, camera in self.cameras.items() if not camera.worker]
            in_use = {visit.camera for visit in self._ingest.open_visits.values()}
            for camera, target in list(self.placement.moves(free, in_use, cores, now)):
                self._withdraw(camera, target)

    def _withdraw(self, camera: str, target: str | None) -> None:
        source = self.placement.owners.pop(camera)
        log.info("camera %s moves from worker %s to %s", camera, source, target or "another")
        self._moves[camera] = _Move(source, target, self._revision + 1, time.monotonic())
        self._is_stale = True

    def _is_released(self, move: _Move, now: float) -> bool:
        if move.source == LOCAL:
            return now - move.began > _LOCAL_RELEASE_SECONDS
        worker = self.workers[move.source]
        status = worker.session.status if worker.session else None
        return worker.presence == "gone" or bool(status and status.revision >= move.revision)

    def _arrange(self) -> None:
        owners, cores, now = self.placement.owners, self.cores(), time.monotonic()
        for name, owner in list(owners.items()):
            pin = self.cameras[name].worker
            if pin not in (None, owner) or (owner == LOCAL and not (pin or self._local_cores)):
                self._withdraw(name, pin)
        released = {name: move.target for name, move in self._moves.items() if self._is_released(move, now)}
        self._moves = {name: move for name, move in self._moves.items() if name not in released}
        waiting = [name for name in self.cameras if name not in owners and name not in self._moves]
        for name in waiting:
            pin = self.cameras[name].worker
            if (worker := pin or released.get(name)) and (worker in cores or pin == LOCAL):
                owners[name] = worker
        if self._is_settled and cores:
            free = [name for name in waiting if name not in owners and not self._pin_of(name)]
            self.placement.place(free, cores)
        # A visit from before our start that its camera's worker has not claimed, no one will end.
        self._ingest.close_where(lambda visit: visit.worker is None and visit.camera in owners)
        self._send_assignments()
        if self._is_settled:
            self._report_unwatched()
        self._is_stale = False

    def _send_assignments(self) -> None:
        self._revision += 1
        shares: dict[str | None, list[AssignedCamera]] = {}
        for name, camera in self.cameras.items():
            shares.setdefault(self.placement.owners.get(name), []).append(camera)
        for worker in self.workers.values():
            share = replace(self._whole, cameras=tuple(shares.get(worker.name, ())))
            if (session := worker.live_session) and (not worker.update or worker.update.assignment != share):
                worker.update = AssignmentUpdate(self._revision, share)
                session.send(worker.update)
        if (share := replace(self._whole, cameras=tuple(shares.get(LOCAL, ())))) != self._local_share:
            self._local_share = share
            self._host.assign_here(share)

    def _report_down(self, worker: JoinedWorker, how: str) -> None:
        for camera in self._cameras_of(worker.name):
            self._ingest.note_connection(ConnectionChange(camera, f"its worker, {worker.name}, {how}"))

    def _report_unwatched(self) -> None:
        for name in sorted(self.cameras.keys() - self.placement.owners.keys() - self._moves.keys()):
            if pin := self._pin_of(name):
                reason = f"its worker, {pin}, is not joined"
            else:
                reason = (
                    "no worker is there for it" if self._is_settled else "its last worker may still have it"
                )
            self._ingest.note_connection(ConnectionChange(name, reason))

    def _cameras_of(self, worker: str) -> list[str]:
        return [camera for camera, owner in self.placement.owners.items() if owner == worker]

    def _pin_of(self, camera: str) -> str | None:
        return self.cameras[camera].worker if camera in self.cameras else None
