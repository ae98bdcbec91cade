"""The request socket: status, replays and checks. docs/events.md specifies the protocol."""

import logging
import os
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import asdict
from functools import partial
from typing import Annotated, Any, NamedTuple, Self

import msgpack
import zmq
from pydantic import Field, StrictBytes, StrictStr, model_validator

from visaged.client.wire import MAX_REQUEST_BYTES, refuse_oversized
from visaged.errors import InputError, SettingsError, VisagedError
from visaged.events import WIRE_VERSION
from visaged.journal.sequencer import MAX_REPLAY_EVENTS, Sequencer
from visaged.processes.child import BusyError
from visaged.publishing.sockets import Socket
from visaged.settings.section import Section, validated

log = logging.getLogger(__name__)

Message = dict[str, Any]
Check = Callable[[Message], Future[list[Message]]]
Seq = Annotated[int, Field(strict=True, ge=0, lt=2**63)]

MAX_PENDING_CHECKS = 8
CHECK_SECONDS = 60
# ZeroMQ hangs up on a frame beyond `maxmsgsize` without reading it; smaller excesses get an error reply.
SOCKET_OPTIONS = {"maxmsgsize": 4 * MAX_REQUEST_BYTES, "rcvhwm": 2, "sndhwm": 64}


class StatusRequest(Section):
    ago: float | None = Field(None, strict=True, ge=0)  # seconds


class ReplayRequest(Section):
    since: Seq
    until: Seq | None = None
    limit: int = Field(MAX_REPLAY_EVENTS, strict=True, ge=1, le=MAX_REPLAY_EVENTS)


class CheckRequest(Section):
    image: StrictBytes | None = None
    camera: StrictStr | None = None
    person: StrictStr | None = None
    method: StrictStr | None = None

    @model_validator(mode="after")
    def _one_picture(self) -> Self:
        if (self.image is None) == (self.camera is None):
            raise ValueError("give either `image` or `camera`")
        return self


class _PendingCheck(NamedTuple):
    envelope: list[bytes]
    faces: Future[list[Message]]
    deadline: float


class RequestServer:
    """One thread answers everything. Checks run elsewhere, so none holds up a replay."""

    def __init__(self, router: Socket, sequencer: Sequencer, check: Check, rate: float) -> None:
        self.rate = rate
        self.answered: Counter[str] = Counter()  # by "ok" or the error's code
        self._router, self._sequencer, self._check = router, sequencer, check
        self._run = {"v": WIRE_VERSION, "run": uuid.uuid4().hex, "started_after": sequencer.latest}
        self._started = time.monotonic()
        self._second = 0
        self._asked: Counter[bytes] = Counter()  # by client, in this second
        self._pending: list[_PendingCheck] = []
        self._bell, self._bell_lock = os.eventfd(0), threading.RLock()
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="requests", daemon=True)
        self._thread.start()

    def close(self) -> None:
        with self._bell_lock:
            self._closed = True
            os.eventfd_write(self._bell, 1)
        self._thread.join()
        os.close(self._bell)

    def _ring(self, _: object) -> None:
        with self._bell_lock:
            if not self._closed:
                os.eventfd_write(self._bell, 1)

    def _serve(self) -> None:
        poller = zmq.Poller()
        poller.register(self._router, zmq.POLLIN)
        poller.register(self._bell, zmq.POLLIN)
        while not self._closed:
            ready = dict(poller.poll(1000 if self._pending else None))
            if self._bell in ready:
                os.eventfd_read(self._bell)
            if self._router in ready:
                self._receive()
            self._finish_checks()

    def _receive(self) -> None:
        client, *frames = self._router.recv_multipart()
        # A REQ socket ends its envelope with an empty frame; a DEALER may send the request alone.
        split = frames.index(b"") + 1 if b"" in frames[:-1][:2] else 0
        envelope = [client, *frames[:split]]
        self._answer(envelope, lambda: self._handle(envelope, frames[split:]))

    def _answer(self, envelope: list[bytes], work: Callable[[], Message | None]) -> None:
        try:
            if (reply := work()) is None:
                return
            packed, code = msgpack.packb(reply), "ok"
        except Exception as error:
            code = _code(error)
            if not isinstance(error, VisagedError):
                log.exception("a request failed")
            message = str(error) if isinstance(error, VisagedError) else "the daemon's log says why"
            packed = msgpack.packb({"error": message, "code": code})
        self.answered[code] += 1
        self._router.send_multipart([*envelope, packed])

    def _handle(self, envelope: list[bytes], frames: list[bytes]) -> Message | None:
        self._count(envelope[0])
        request = _decode(frames)
        match request.pop("op", None):
            case "status":
                return self._status(validated(StatusRequest, request))
            case "replay":
                replay = self._sequencer.replay(**dict(validated(ReplayRequest, request)))
                return {
                    "events": [event | {"replayed": True} for event in replay.events],
                    "gaps": [asdict(gap) for gap in replay.gaps],
                    "through": replay.through,
                    "latest": self._sequencer.latest,
                }
            case "check":
                self._start_check(envelope, validated(CheckRequest, request))
                return None
        raise InputError("`op` must be status, replay or check")

    def _status(self, request: StatusRequest) -> Message:
        latest = self._sequencer.latest
        status = self._run | {"latest": latest, "uptime": time.monotonic() - self._started}
        if request.ago is None:
            return status
        first = self._sequencer.journal.first_since(time.time() - request.ago)
        return status | {"latest_then": latest if first is None else first - 1}

    def _count(self, client: bytes) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._asked = second, Counter()
        self._asked[client] += 1
        if self._asked[client] > self.rate:
            raise BusyError(f"too many requests: the limit is {self.rate:g} a second")

    def _start_check(self, envelope: list[bytes], request: CheckRequest) -> None:
        if len(self._pending) >= MAX_PENDING_CHECKS:
            raise BusyError(f"too many checks: {MAX_PENDING_CHECKS} are waiting already")
        faces = self._check(request.model_dump(exclude_none=True))
        self._pending.append(_PendingCheck(envelope, faces, time.monotonic() + CHECK_SECONDS))
        faces.add_done_callback(self._ring)

    def _finish_checks(self) -> None:
        now = time.monotonic()
        for check in [each for each in self._pending if each.faces.done() or now > each.deadline]:
            self._pending.remove(check)
            self._answer(check.envelope, partial(_result, check.faces))


def _result(faces: Future[list[Message]]) -> Message:
    if faces.cancel() or not faces.done():
        raise BusyError("the check was not finished in time")
    return {"faces": faces.result()}


def _code(error: Exception) -> str:
    if isinstance(error, BusyError):
        return "busy"
    return "invalid" if isinstance(error, InputError | SettingsError) else "failed"


def _decode(frames: list[bytes]) -> Message:
    refuse_oversized(sum(map(len, frames)))
    try:
        (frame,) = frames
        request = msgpack.unpackb(frame, object_hook=_flat, max_map_len=16, max_array_len=0, max_str_len=1024)
    except (ValueError, msgpack.UnpackException):
        request = None
    if not isinstance(request, dict):
        raise InputError("a request is one frame, with a msgpack map of short strings, numbers and bytes")
    return request


def _flat(message: Message) -> Message:
    """Stops at the first nested map, since megabytes of them would unpack to gigabytes."""
    if any(isinstance(value, dict) for value in message.values()):
        raise ValueError
    return message
