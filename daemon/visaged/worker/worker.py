"""A capture worker: one loop that analyses several cameras' packets in the order of their arrival.

It is told its settings and its roster, and touches neither the gallery nor the journal.
"""

import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from visaged.capture.pixels import whole
from visaged.capture.reader import Arrival, Failure
from visaged.engine import load_engine
from visaged.errors import InputError
from visaged.pipeline.camera import Scene
from visaged.pipeline.drawing import annotated
from visaged.processes.child import HEARTBEAT_SECONDS, Parent, Question, run_child
from visaged.processes.messages import Assignment, FittedIndex, Heartbeat, Look, Stop
from visaged.recognition.emd import solver
from visaged.recognition.gallery_index import GalleryIndex
from visaged.worker.camera_session import CameraSession, as_jpeg
from visaged.worker.pacing import SHED_LAG, Pacer

_NAP = 0.2  # seconds; waking for each packet of a still scene would cost more than the packet


class Worker:
    def __init__(
        self, parent: Parent, inbox: SimpleQueue[object], gallery_index: GalleryIndex, first: Assignment
    ) -> None:
        self._parent, self._inbox, self._gallery_index = parent, inbox, gallery_index
        self._engine = load_engine(first.settings)
        self._watches: dict[str, CameraSession] = {}
        self._pacer = Pacer(time.monotonic())
        self._worst_lag = 0.0
        self._painter = ThreadPoolExecutor(1, "painter")
        self._assign(first)

    def run(self) -> None:
        next_beat, message = 0.0, None
        while not isinstance(message, Stop):
            # From this loop and no other thread, so that silence means that the analysis is stuck.
            if time.monotonic() >= next_beat:
                self._beat()
                next_beat = time.monotonic() + HEARTBEAT_SECONDS
            if self._inbox.empty() and all(watch.asleep for watch in self._watches.values()):
                time.sleep(_NAP)
            with suppress(Empty):
                self._handle(message := self._inbox.get(timeout=HEARTBEAT_SECONDS))
        for watch in self._watches.values():
            watch.close(None)

    def _handle(self, message: object) -> None:
        match message:
            case Arrival() if watch := self._watches.get(message.reader.camera.id):
                now = time.monotonic()
                lag = now - message.at
                self._pacer.observe(lag, now)
                self._worst_lag = max(self._worst_lag, lag)
                watch.receive(message, self._pacer.pace, too_late=lag > SHED_LAG)
            case Failure() if watch := self._watches.get(message.reader.camera.id):
                watch.fail(message)
            case GalleryIndex():
                self._gallery_index = message
                for watch in self._watches.values():
                    watch.adopt(message)
            case Assignment():
                self._assign(message)
            case Question(subject=Look() as look):
                self._look(message, look)

    def _assign(self, assignment: Assignment) -> None:
        cameras, recognition = {each.id: each for each in assignment.cameras}, assignment.settings.recognition
        for name, watch in list(self._watches.items()):
            if name not in cameras:
                self._watches.pop(name).close("it was removed from the settings")
            elif not cameras[name].connects_like(watch.camera):
                self._watches.pop(name).close("its settings changed")
            else:
                watch.adjust(cameras[name], recognition)
        for name in cameras.keys() - self._watches.keys():
            self._watches[name] = CameraSession(
                cameras[name],
                recognition,
                self._engine,
                self._gallery_index,
                self._inbox.put,
                self._parent.send,
            )

    def _look(self, question: Question, look: Look) -> None:
        scene = self._watches[look.camera].look() if look.camera in self._watches else None
        self._painter.submit(self._parent.answer, question, partial(_painted, scene, look))

    def _beat(self) -> None:
        progress = {name: watch.progress() for name, watch in self._watches.items()}
        self._parent.send(Heartbeat(progress, self._pacer.pace, self._worst_lag))
        self._worst_lag = 0


def _painted(scene: Scene | None, look: Look) -> bytes:
    if scene is None:
        raise InputError(f"camera {look.camera} has no picture at the moment")
    pixels = annotated(scene, look.max_width) if look.annotated else whole(scene.picture, look.max_width)
    return as_jpeg(pixels, look.quality)


def main(parent: Parent) -> None:
    solver()  # its import takes a second, which no camera should wait for
    inbox: SimpleQueue[object] = SimpleQueue()
    # A large roster is unpacked on the listening thread, beside the analysis.
    parent.listen(
        lambda each: inbox.put(pickle.loads(each.pickled) if isinstance(each, FittedIndex) else each)
    )
    if isinstance(gallery_index := inbox.get(), GalleryIndex) and isinstance(
        assignment := inbox.get(), Assignment
    ):
        Worker(parent, inbox, gallery_index, assignment).run()


if __name__ == "__main__":
    run_child(main)
