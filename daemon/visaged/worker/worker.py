"""A capture worker: one loop that analyses several cameras' packets in the order of their arrival.

It is sent its cameras and the gallery index, and reads no data directory.
"""

import gc
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import cast

from visaged.capture.reader import Arrival, Failure
from visaged.engine import Engine, load_engine
from visaged.processes.child import HEARTBEAT_SECONDS, Parent, run_child
from visaged.processes.messages import (
    REMOVED,
    WORKER_WIRE,
    Assignment,
    FrameRequest,
    Heartbeat,
    Loaded,
    ModelSettings,
    PackedIndex,
    Stop,
    ViewRequest,
)
from visaged.processes.packing import unpack_index
from visaged.processes.questions import Question
from visaged.recognition.emd import solver
from visaged.recognition.gallery_index import GalleryIndex
from visaged.worker.camera_session import CameraSession
from visaged.worker.pacing import SHED_LAG, Pacer
from visaged.worker.rendering import render

_IDLE_SLEEP = 0.2  # seconds; waking for each packet of a still scene would cost more than the packet
# A lost connection's decoder and pictures are in reference cycles. Python counts objects, not their bytes,
# so on its own it lets many connections pile up.
_COLLECT_EVERY = 10.0  # seconds


class Worker:
    def __init__(self, parent: Parent, inbox: SimpleQueue[object], engine: Engine) -> None:
        self._parent, self._inbox, self._engine = parent, inbox, engine
        self._gallery_index: GalleryIndex  # it comes before any camera does
        self._sessions: dict[str, CameraSession] = {}
        self._pacer = Pacer(time.monotonic())
        self._worst_lag = 0.0
        self._renderer = ThreadPoolExecutor(1, "renderer")

    def run(self) -> None:
        next_beat, next_collection, message = 0.0, time.monotonic() + _COLLECT_EVERY, None
        while not isinstance(message, Stop):
            # From this loop and no other thread, so that silence means that the analysis is stuck.
            if time.monotonic() >= next_beat:
                self._send_heartbeat()
                next_beat = time.monotonic() + HEARTBEAT_SECONDS
            if time.monotonic() >= next_collection:
                gc.collect()
                next_collection = time.monotonic() + _COLLECT_EVERY
            if self._inbox.empty() and all(session.asleep for session in self._sessions.values()):
                time.sleep(_IDLE_SLEEP)
            with suppress(Empty):
                self._handle(message := self._inbox.get(timeout=HEARTBEAT_SECONDS))
        for session in self._sessions.values():
            session.close(None)

    def _handle(self, message: object) -> None:
        match message:
            case Arrival() if session := self._sessions.get(message.reader.camera.id):
                now = time.monotonic()
                lag = now - message.at
                self._pacer.observe(lag, now)
                self._worst_lag = max(self._worst_lag, lag)
                session.receive(message, self._pacer.pace, too_late=lag > SHED_LAG)
            case Failure() if session := self._sessions.get(message.reader.camera.id):
                session.fail(message)
            case GalleryIndex():
                self._gallery_index = message
                for session in self._sessions.values():
                    session.adopt(message)
            case Assignment():
                self._assign(message)
            case Question(number, FrameRequest() | ViewRequest() as request):
                scene = session.scene() if (session := self._sessions.get(request.camera)) else None
                self._renderer.submit(self._parent.answer, number, partial(render, scene, request))

    def _assign(self, assignment: Assignment) -> None:
        cameras, recognition = {each.id: each for each in assignment.cameras}, assignment.recognition
        for name, session in list(self._sessions.items()):
            if name not in cameras:
                self._sessions.pop(name).close(REMOVED)
            elif not cameras[name].connects_like(session.camera):
                self._sessions.pop(name).close("its settings changed")
            else:
                session.adjust(cameras[name], recognition, assignment.clips)
        for name in cameras.keys() - self._sessions.keys():
            self._sessions[name] = CameraSession(
                cameras[name],
                recognition,
                assignment.clips,
                self._engine,
                self._gallery_index,
                self._inbox.put,
                self._parent.send,
            )

    def _send_heartbeat(self) -> None:
        progress = {name: session.progress() for name, session in self._sessions.items()}
        self._parent.send(Heartbeat(progress, self._pacer.pace, self._worst_lag))
        self._worst_lag = 0


def start(parent: Parent, inbox: SimpleQueue[object]) -> Engine:
    """Loads the models that the first message names. The rest go to the inbox."""
    solver()  # its import takes a second, which no camera should wait for
    # A large index is unpacked on the listening thread, beside the analysis.
    parent.listen(lambda each: inbox.put(unpack_index(each) if isinstance(each, PackedIndex) else each))
    wanted = cast(ModelSettings, inbox.get())
    return load_engine(wanted.as_settings(), optional=wanted.optional, calibrated=False)


def main(parent: Parent) -> None:
    inbox: SimpleQueue[object] = SimpleQueue()
    engine = start(parent, inbox)
    gc.freeze()  # so that collections skip the libraries' own objects
    parent.send(Loaded(engine.models))
    Worker(parent, inbox, engine).run()


if __name__ == "__main__":
    run_child(main, WORKER_WIRE)
