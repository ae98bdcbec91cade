"""Who is in the cluster, and who watches which camera. A camera is never two workers' at once."""

import logging
import math
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from visaged.cluster.hub import Census
from visaged.cluster.intake import Host
from visaged.cluster.member import Member, Presence, Session
from visaged.cluster.placement import Placement
from visaged.cluster.protocol import LEASE_SECONDS, Share
from visaged.processes.assigned import AssignedCamera
from visaged.processes.messages import REMOVED, Assignment, ConnectionChange
from visaged.settings.camera import LOCAL

log = logging.getLogger(__name__)

ABANDON_SECONDS = 600.0  # for which the visits of a pinned camera wait for its worker
_BALANCE_SECONDS = 5.0
_LOCAL_RELEASE_SECONDS = 5.0  # for a process of our own to say that it has let a camera go


class _Move(NamedTuple):
    source: str
    target: str | None
    revision: int  # the first share of the source's that lacks the camera
    began: float


class Roster:
    """The supervisor's loop drives it. Other threads may read it."""

    def __init__(self, host: Host, members: Collection[Member], assign_here: Callable[[Assignment], None]) -> None:
        self.members = {member.name: member for member in members}
        self.cameras: Mapping[str, AssignedCamera] = {}
        self.placement = Placement()
        self.local_cores = 0
        self._host, self._assign_here = host, assign_here
        self._whole: Assignment | None = None
        self._local_share: Assignment | None = None
        self._moves: dict[str, _Move] = {}  # by camera, until its last worker has let it go
        self._revision = 0
        self._started, self._balanced = time.monotonic(), -math.inf
        self._is_settled = False  # it is known who watches what of that which an earlier supervisor gave out
        self._is_stale = True

    def assign(self, whole: Assignment, local_cores: int) -> None:
        self._whole, self.local_cores = whole, local_cores
        self.cameras = {camera.id: camera for camera in whole.cameras}
        self.placement.keep(self.cameras)
        self._moves = {camera: move for camera, move in self._moves.items() if camera in self.cameras}
        self._arrange()

    def admit(self, member: Member, session: Session) -> None:
        hello, owners = session.hello, self.placement.owners
        self.members = self.members | {member.name: member}
        member.session, member.share, member.is_abandoned = session, None, False
        member.claims, member.open_visits = frozenset(hello.visits), {}
        self._set_presence(member, "joined")
        for camera in self.cameras.keys() & hello.cameras:
            if camera not in self._moves:
                owners.setdefault(camera, member.name)
        self._close_visits({camera for camera, owner in owners.items() if owner == member.name})
        self._balanced = -math.inf
        self._arrange()

    def dismiss(self, member: Member) -> None:
        """It has left, and will send nothing more."""
        log.info("worker %s has left", member.name)
        self._lose(member, "has left")
        self._abandon(member)
        self._arrange()

    def heeds(self, change: ConnectionChange, worker: str) -> bool:
        """Only a camera's present worker says whether it is up. A move is no outage."""
        if change.camera not in self.cameras:
            return change.failure == REMOVED
        if (move := self._moves.get(change.camera)) and (move.source, change.failure) == (LOCAL, REMOVED):
            self._moves[change.camera] = move._replace(began=-math.inf)
        return self.placement.owners.get(change.camera) == worker

    def cores(self) -> dict[str, int]:
        """Of each worker that can take a camera now."""
        sessions = filter(None, (member.live_session for member in self.members.values()))
        local = {LOCAL: self.local_cores} if self.local_cores else {}
        return {session.name: session.hello.cores for session in sessions} | local

    def tick(self, census: Census | None) -> None:
        now = time.monotonic()
        for member in self.members.values():
            self._follow(member, census, now)
        is_quiet = all(member.presence != "silent" or member.session for member in self.members.values())
        if not self._is_settled and is_quiet:
            self._is_settled = self._is_stale = True
            self._close_visits_where(lambda camera: camera not in self.cameras)
        if not self._is_settled and now - self._started > 2 * LEASE_SECONDS:
            self._report_unwatched()
        if self._is_settled and not self._moves and now - self._balanced > _BALANCE_SECONDS:
            self._balanced = now
            self._balance()
        if self._is_stale or any(self._is_released(move, now) for move in self._moves.values()):
            self._arrange()

    def _follow(self, member: Member, census: Census | None, now: float) -> None:
        heard = member.session.heard if member.session else self._started
        if member.presence == "joined" and now - heard > LEASE_SECONDS:
            log.warning("worker %s is out of reach", member.name)
            self._set_presence(member, "silent")
            self._report_down(member, "is out of reach")
        # A server that restarts forgets its leases, and one that we have just reached may have restarted.
        is_sure = census and census.asked - max(heard, census.connected) > LEASE_SECONDS
        if member.presence == "silent" and census and is_sure and member.name not in census.holders:
            self._lose(member, "is out of reach")
        if member.presence == "gone" and not member.is_abandoned and now - member.since > ABANDON_SECONDS:
            self._abandon(member)

    def _set_presence(self, member: Member, presence: Presence) -> None:
        member.presence, member.since, self._is_stale = presence, time.monotonic(), True
        if presence != "joined" and member.session:
            member.session.end()

    def _lose(self, member: Member, how: str) -> None:
        """Its lease has ended, so it has given up its free cameras if it lives."""
        owners = self.placement.owners
        own = {camera for camera, owner in owners.items() if owner == member.name}
        free = {camera for camera in own if not self.cameras[camera].worker}
        visits, member.claims = member.claims.union(member.open_visits), frozenset()
        self._set_presence(member, "gone")
        self._host.publisher.close_visits_where(
            lambda event: event["camera"] in free
            or (event["visit"] in visits and self._pin_of(event["camera"]) != member.name)
        )
        self._report_down(member, how)
        for camera in own:
            del owners[camera]

    def _abandon(self, member: Member) -> None:
        member.is_abandoned = True
        self._close_visits_where(lambda camera: self._pin_of(camera) == member.name)

    def _balance(self) -> None:
        if len(cores := self.cores()) > 1:
            free = [name for name, camera in self.cameras.items() if not camera.worker]
            in_use = {event["camera"] or "" for event in self._host.publisher.open_visits()}
            for camera, target in list(self.placement.moves(free, in_use, cores, time.monotonic())):
                self._withdraw(camera, target)

    def _withdraw(self, camera: str, target: str | None) -> None:
        source = self.placement.owners.pop(camera)
        log.info("camera %s moves from worker %s to %s", camera, source, target or "another")
        self._moves[camera] = _Move(source, target, self._revision + 1, time.monotonic())
        self._is_stale = True

    def _is_released(self, move: _Move, now: float) -> bool:
        if move.source == LOCAL:
            return now - move.began > _LOCAL_RELEASE_SECONDS
        member = self.members[move.source]
        status = member.session.status if member.session else None
        return member.presence == "gone" or bool(status and status.share >= move.revision)

    def _arrange(self) -> None:
        owners, cores, now = self.placement.owners, self.cores(), time.monotonic()
        for name, owner in list(owners.items()):
            pin = self.cameras[name].worker
            if pin not in (None, owner) or (owner == LOCAL and not (pin or self.local_cores)):
                self._withdraw(name, pin)
        released = {name: move.target for name, move in self._moves.items() if self._is_released(move, now)}
        self._moves = {name: move for name, move in self._moves.items() if name not in released}
        waiting = [name for name in self.cameras if name not in owners and name not in self._moves]
        for name in waiting:
            pin = self.cameras[name].worker
            if (worker := pin or released.get(name)) and (worker in cores or pin == LOCAL):
                owners[name] = worker
        if self._is_settled and cores:
            self.placement.place((name for name in waiting if name not in owners and not self._pin_of(name)), cores)
        self._close_visits({name for name in waiting if name in owners})
        self._send_shares()
        if self._is_settled:
            self._report_unwatched()
        self._is_stale = False

    def _send_shares(self) -> None:
        if self._whole is None:
            return
        self._revision += 1
        shares: dict[str | None, list[AssignedCamera]] = {}
        for name, camera in self.cameras.items():
            shares.setdefault(self.placement.owners.get(name), []).append(camera)
        for member in self.members.values():
            assignment = replace(self._whole, cameras=tuple(shares.get(member.name, ())))
            if (session := member.live_session) and (not member.share or member.share.assignment != assignment):
                member.share = Share(self._revision, assignment)
                session.send(member.share)
        if (local := replace(self._whole, cameras=tuple(shares.get(LOCAL, ())))) != self._local_share:
            self._local_share = local
            self._assign_here(local)

    def _report_down(self, member: Member, how: str) -> None:
        own = [camera for camera, owner in self.placement.owners.items() if owner == member.name]
        self._report({camera: f"its worker, {member.name}, {how}" for camera in own})

    def _report_unwatched(self) -> None:
        reasons = {}
        for name in self.cameras.keys() - self.placement.owners.keys() - self._moves.keys():
            pin = self._pin_of(name)
            if pin and pin not in self.members:
                reasons[name] = f"its worker, {pin}, has not joined"
            elif pin:
                reasons[name] = f"its worker, {pin}, is out of reach"
            else:
                reasons[name] = "no worker has joined" if self._is_settled else "its last worker may still have it"
        self._report(reasons)

    def _report(self, reasons: Mapping[str, str]) -> None:
        changes = (ConnectionChange(camera, reason) for camera, reason in sorted(reasons.items()))
        if events := list(filter(None, map(self._host.connected, changes))):
            self._host.relay(events)

    def _pin_of(self, camera: str | None) -> str | None:
        return self.cameras[camera].worker if camera in self.cameras else None

    def _close_visits(self, cameras: set[str]) -> None:
        if cameras:
            self._close_visits_where(cameras.__contains__)

    def _close_visits_where(self, is_chosen: Callable[[str | None], bool]) -> None:
        """All but those that a worker has said it will end."""
        claimed = frozenset[str]().union(*(member.claims for member in self.members.values()))
        self._host.publisher.close_visits_where(
            lambda event: is_chosen(event["camera"]) and event["visit"] not in claimed
        )
