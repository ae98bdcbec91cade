"""The request socket: status, replays and checks. docs/events.md specifies the protocol."""

import asyncio
import logging
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Self

import msgpack
import zmq.asyncio
from pydantic import Field, StrictBytes, StrictStr, model_validator

from visaged.client.wire import MAX_REQUEST_BYTES, Message, refuse_oversized
from visaged.errors import InputError, SettingsError, VisagedError
from visaged.events import WIRE_VERSION, Event
from visaged.journal.sequencer import MAX_REPLAY_EVENTS, Sequencer
from visaged.processes.questions import BusyError
from visaged.publishing.sockets import Socket
from visaged.settings.section import Section, validated

log = logging.getLogger(__name__)

Check = Callable[[Message], Future[list[Message]]]
Seq = Annotated[int, Field(strict=True, ge=0, lt=2**63)]

MAX_PENDING_CHECKS = 8
CHECK_SECONDS = 60
# ZeroMQ disconnects on a frame beyond `maxmsgsize` without reading it; smaller excesses get an error reply.
SOCKET_OPTIONS = {"maxmsgsize": 4 * MAX_REQUEST_BYTES, "rcvhwm": 2, "sndhwm": 64}
_CODES = {BusyError: "busy", InputError: "invalid", SettingsError: "invalid"}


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


class RequestServer:
    """One thread answers everything. Checks run elsewhere, so none holds up a replay."""

    def __init__(
        self,
        router: Socket,
        sequencer: Sequencer,
        check: Check,
        with_links: Callable[[Event], Event],
        rate: float,
    ) -> None:
        self.rate = rate
        self.answered: Counter[str] = Counter()  # by "ok" or the error's code
        self._sequencer, self._check, self._with_links = sequencer, check, with_links
        self._run = {"v": WIRE_VERSION, "run": uuid.uuid4().hex, "started_after": sequencer.latest}
        self._started = time.monotonic()
        self._second = 0
        self._request_counts: Counter[bytes] = Counter()  # by client, in this second
        self._pending_checks = 0
        self._loop = asyncio.new_event_loop()
        self._router = zmq.asyncio.Socket.from_socket(router)
        self._serving = self._loop.create_task(self._serve())
        self._thread = threading.Thread(target=self._run_loop, name="requests", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._serving.cancel)
        self._thread.join()
        self._loop.close()

    def _run_loop(self) -> None:
        with suppress(asyncio.CancelledError):
            self._loop.run_until_complete(self._serving)

    async def _serve(self) -> None:
        async with asyncio.TaskGroup() as answers:
            while True:
                answers.create_task(self._answer(*await self._router.recv_multipart()))
                await asyncio.sleep(0)  # receiving does not yield while requests are queued

    async def _answer(self, client: bytes, *frames: bytes) -> None:
        # A REQ socket ends its envelope with an empty frame; a DEALER may send the request alone.
        split = frames.index(b"") + 1 if b"" in frames[:-1][:2] else 0
        try:
            self._limit_rate(client)
            packed, code = msgpack.packb(await self._reply(_decode(frames[split:]))), "ok"
        except VisagedError as error:
            code = next((code for kind, code in _CODES.items() if isinstance(error, kind)), "failed")
            packed = msgpack.packb({"error": str(error), "code": code})
        except Exception:
            log.exception("a request failed")
            packed, code = msgpack.packb({"error": "the daemon's log says why", "code": "failed"}), "failed"
        self.answered[code] += 1
        await self._router.send_multipart([client, *frames[:split], packed])

    async def _reply(self, request: Message) -> Message:
        match request.pop("op", None):
            case "status":
                return self._status(validated(StatusRequest, request))
            case "replay":
                replay = self._sequencer.replay(**dict(validated(ReplayRequest, request)))
                return {
                    "events": [self._with_links(event) | {"replayed": True} for event in replay.events],
                    "gaps": [asdict(gap) for gap in replay.gaps],
                    "through": replay.through,
                    "latest": self._sequencer.latest,
                }
            case "check":
                return {"faces": await self._faces(validated(CheckRequest, request))}
        raise InputError("`op` must be status, replay or check")

    def _status(self, request: StatusRequest) -> Message:
        latest = self._sequencer.latest
        status = self._run | {"latest": latest, "uptime": time.monotonic() - self._started}
        if request.ago is None:
            return status
        first = self._sequencer.journal.first_since(time.time() - request.ago)
        return status | {"latest_then": latest if first is None else first - 1}

    def _limit_rate(self, client: bytes) -> None:
        if (second := int(time.monotonic())) != self._second:
            self._second, self._request_counts = second, Counter()
        self._request_counts[client] += 1
        if self._request_counts[client] > self.rate:
            raise BusyError(f"too many requests: the limit is {self.rate:g} a second")

    async def _faces(self, request: CheckRequest) -> list[Message]:
        if self._pending_checks >= MAX_PENDING_CHECKS:
            raise BusyError(f"too many checks: {MAX_PENDING_CHECKS} are waiting already")
        faces = asyncio.wrap_future(self._check(request.model_dump(exclude_none=True)))
        self._pending_checks += 1
        try:
            await asyncio.wait([faces], timeout=CHECK_SECONDS)
        finally:
            self._pending_checks -= 1
            faces.cancel()  # stops the job, unless it is done
        if faces.cancelled():
            raise BusyError("the check was not finished in time")
        return faces.result()


def _decode(frames: tuple[bytes, ...]) -> Message:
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
