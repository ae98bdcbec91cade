"""Follows people through the frames that a caller supplies."""

import threading
from collections.abc import Callable, Iterable
from itertools import count, starmap
from typing import SupportsFloat

from visaged.errors import VisagedError
from visaged.events import WIRE_VERSION, Event, forgotten_event
from visaged.faults import EXPLANATIONS
from visaged.gallery.photos import Photo, pixels_of
from visaged.jobs.context import JobContext
from visaged.library.packets import FramePacker
from visaged.pipeline.camera import Pipeline
from visaged.records import Framing
from visaged.settings.camera import CameraSettings


class CameraFeed:
    """Made by `Recognizer.camera`. Any thread may call it."""

    def __init__(
        self,
        id: str,
        configured: CameraSettings | None,
        start: float | None,
        context: JobContext,
        is_recognizer_open: Callable[[], bool],
    ) -> None:
        self.id = id
        self._context, self._is_recognizer_open = context, is_recognizer_open
        framing = Framing(aspect=configured.aspect, rotate=configured.rotate) if configured else Framing()
        self._packer = FramePacker(framing, start)
        self._codec: object = None  # of the packets that the pipeline has had
        self._forgotten = set(self._gone())
        self._gallery_index = context.gallery_index
        outlines = (configured.zones, configured.masks) if configured else ((), ())
        self._pipeline: Pipeline | None = Pipeline(
            id, context.engine, self._gallery_index, context.settings.recognition, *outlines
        )
        self._numbers = count(1)
        self._lock = threading.Lock()

    def feed(self, frame: Photo, seconds: SupportsFloat) -> list[Event]:
        """Takes the next frame, and returns the events that are due. The caller may then reuse its array.

        `seconds` is when the frame was taken, on any clock that never goes back.
        """
        with self._lock:
            if (pipeline := self._pipeline) is None or not self._is_recognizer_open():
                raise VisagedError(f"camera {self.id!r} is closed")
            packet = self._packer.pack(pixels_of(frame), seconds)
            events = self._follow_gallery(pipeline)
            if packet.codec is not self._codec:
                pipeline.change_codec()
                self._codec = packet.codec
            return self._numbered([*events, *(report.event for report in pipeline.feed(packet))])

    def close(self) -> list[Event]:
        """Ends the open visits, and returns the last events. It works after the recognizer is closed too."""
        with self._lock:
            if (pipeline := self._pipeline) is None:
                return []
            events = self._follow_gallery(pipeline) if self._is_recognizer_open() else []
            self._pipeline = None  # and with it, the pictures that it holds
            return self._numbered([*events, *(report.event for report in pipeline.close())])

    @property
    def warnings(self) -> list[str]:
        """What its frames so far show to be wrong with it, such as a squeezed picture."""
        with self._lock:
            return [EXPLANATIONS[fault] for fault in self._pipeline.faults] if self._pipeline else []

    def _follow_gallery(self, pipeline: Pipeline) -> list[Event]:
        """Takes up whoever was enrolled, changed or forgotten since the last frame, by any process."""
        if (index := self._context.gallery_index) is self._gallery_index:
            return []
        forgotten = {each: into for each, into in self._gone().items() if each not in self._forgotten}
        self._forgotten.update(forgotten)
        self._gallery_index = index
        return [
            *(report.event for report in pipeline.adopt(index)),
            *starmap(forgotten_event, forgotten.items()),
        ]

    def _gone(self) -> dict[str, str | None]:
        """By the id of each record that is no more, the one that it was merged into, if any."""
        gallery = self._context.gallery
        return dict.fromkeys(gallery.forgotten()) | gallery.merged()

    def _numbered(self, events: Iterable[Event]) -> list[Event]:
        return [{"v": WIRE_VERSION, "seq": next(self._numbers), **event} for event in events]
