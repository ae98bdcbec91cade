"""One camera in a worker: its readers, and the pipeline of its current connection."""

import io
import logging
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PIL import Image

from visaged.capture.reader import RECORDING_ENDED, Arrival, Failure, Reader
from visaged.certificates import Pin
from visaged.detection.mounting import Mounting
from visaged.engine import Engine
from visaged.pipeline.camera import Pipeline, Scene
from visaged.pipeline.evidence import EvidenceCollector
from visaged.processes.assigned import AssignedCamera
from visaged.processes.messages import (
    CameraProgress,
    ConnectionChange,
    FirstCertificate,
    OfferedLesson,
    Reported,
    SentStats,
)
from visaged.processes.packing import pack_lesson
from visaged.recognition.gallery_index import GalleryIndex
from visaged.recognition.site import Neighbours
from visaged.records import Face
from visaged.settings.recognition import RecognitionSettings
from visaged.stats import PipelineStats
from visaged.visits.visit import Report

log = logging.getLogger(__name__)

_PAUSE_AFTER_A_BUG = 5.0  # seconds
_KEYFRAME_WAIT = 10.0  # seconds; a stream with intra refresh never sends one


def portrait_jpeg(face: Face) -> bytes:
    """The JPEG's comment is the view's flaw, so that enrolment learns of it wherever the JPEG was kept."""
    jpeg = io.BytesIO()
    Image.fromarray(face.portrait[..., ::-1]).save(jpeg, "JPEG", quality=95, comment=face.flaw or "")
    return jpeg.getvalue()


class CameraSession:
    def __init__(
        self,
        camera: AssignedCamera,
        recognition: RecognitionSettings,
        clips: bool,
        engine: Engine,
        gallery_index: GalleryIndex,
        deliver: Callable[[Arrival | Failure], None],
        send: Callable[[object], None],
    ) -> None:
        self.camera = camera
        self._recognition, self._engine, self._gallery_index = recognition, engine, gallery_index
        self._deliver, self._send = deliver, send
        self._stats = PipelineStats()
        self._mounting, self._neighbours = Mounting(), Neighbours()  # both outlast a connection
        self._pipeline: Pipeline | None = None
        self._clips = clips
        self._evidence: EvidenceCollector  # of the latest pipeline
        self._newest: float | None = None
        self._flowing: set[Reader] = set()
        self._gapped: dict[Reader, float] = {}  # each has waited for a keyframe since that stream time
        self._first_versions: dict[str, int] = {}  # the gallery's, when each open visit was first reported
        self._pins = dict(camera.pins)  # and those that the supervisor has yet to keep
        self._connect(delay=0)

    def receive(self, arrival: Arrival, pace: float, too_late: bool) -> None:
        reader, packet, _, dropped = arrival
        if reader not in self._readers:
            return
        reader.took(packet)
        if reader not in self._flowing:
            self._flowing.add(reader)
            self._send(ConnectionChange(self.camera.id, None, reader.substream))
        self._stats.counts["substream_packets" if reader.substream else "packets"] += 1 + dropped
        with self._contained():
            if (dropped or too_late) and reader not in self._gapped:
                self._gapped[reader] = packet.time
                if self._pipeline and not reader.substream:
                    self._pipeline.skip()
            waited = packet.time - self._gapped.get(reader, packet.time)
            if not too_late and (packet.data.is_keyframe or waited > _KEYFRAME_WAIT):
                self._gapped.pop(reader, None)
            if shed := dropped + (reader in self._gapped):
                self._stats.counts["shed_packets"] += shed
            if reader not in self._gapped:
                self._analyse(arrival, pace)

    def fail(self, failure: Failure) -> None:
        reader, reason = failure
        if reader in self._readers:
            self._flowing.discard(reader)
            self._gapped.pop(reader, None)
            if not reader.substream:
                self._end_visits()
            if not (reason == RECORDING_ENDED and self.camera.loop):
                self._send(ConnectionChange(self.camera.id, reason, reader.substream))

    def adopt(self, gallery_index: GalleryIndex) -> None:
        self._gallery_index = gallery_index
        if self._pipeline:
            with self._contained():
                self._report(self._pipeline.adopt(gallery_index))

    def adjust(self, camera: AssignedCamera, recognition: RecognitionSettings, clips: bool) -> None:
        """Applies settings that need no new connection."""
        self._clips = clips
        if self._pipeline:
            self._evidence.record_clips(clips)
        old, self.camera = self.camera, camera
        if (camera.zones, camera.masks, recognition) != (old.zones, old.masks, self._recognition):
            self._recognition = recognition
            self._end_visits()
        if camera.pins != old.pins:
            self._pins = dict(camera.pins)
        for reader in self._readers if camera != old else ():
            reader.camera = camera
            reader.retry_now()  # a password's file may have been corrected

    def scene(self) -> Scene | None:
        with self._contained():
            return self._pipeline.scene() if self._pipeline else None
        return None  # it raised

    @property
    def asleep(self) -> bool:
        return self._pipeline is not None and self._pipeline.asleep

    def progress(self) -> CameraProgress:
        faults = (self._pipeline or self._mounting).faults
        stats = SentStats(**vars(self._stats.take()))
        return CameraProgress(stats, self._newest, faults, self._neighbours.tightening)

    def close(self, reason: str | None) -> None:
        self._end_visits()
        for reader in self._readers:
            reader.stop()
        if reason:
            self._send(ConnectionChange(self.camera.id, reason))

    def _connect(self, delay: float) -> None:
        streams = (False, True) if self.camera.substream else (False,)
        self._readers = [
            Reader(self.camera, substream, self._deliver, delay, self._trust) for substream in streams
        ]
        self._flowing.clear()
        self._gapped.clear()

    def _trust(self, server: str, certificate: bytes) -> None:
        """A reader calls it, on its own thread."""
        first = Pin(ssl.DER_cert_to_PEM_cert(certificate), f"certificates/{server}.pem in the data directory")
        if (pin := self._pins.setdefault(server, first)) is first:
            self._send(FirstCertificate(self.camera.id, server, certificate))
        pin.check(certificate)

    def _analyse(self, arrival: Arrival, pace: float) -> None:
        if arrival.reader.substream:
            if self._pipeline:
                self._report(self._pipeline.feed_substream(arrival.packet))
            return
        self._pipeline = self._pipeline or self._new_pipeline()
        self._pipeline.pace = pace
        self._newest = arrival.packet.clock
        self._evidence.hold(arrival.packet)
        self._report(self._pipeline.feed(arrival.packet))

    def _new_pipeline(self) -> Pipeline:
        camera = self.camera
        pipeline = Pipeline(
            camera.id,
            self._engine,
            self._gallery_index,
            self._recognition,
            camera.zones,
            camera.masks,
            self._stats,
            mounting=self._mounting,
            neighbours=self._neighbours,
        )
        self._evidence = EvidenceCollector(camera.id, pipeline, self._clips)
        return pipeline

    def _end_visits(self) -> None:
        pipeline, self._pipeline = self._pipeline, None
        if pipeline:
            with self._contained():
                self._report(pipeline.close())
        self._first_versions.clear()

    def _report(self, reports: list[Report]) -> None:
        for media in self._evidence.collect(reports):  # first, so that an alert finds its picture
            self._send(media)
        for report in reports:
            self._send(Reported(report.event, tuple(map(portrait_jpeg, report.faces))))
            visit = report.event["visit"]
            version = self._first_versions.setdefault(visit, self._gallery_index.version)
            if report.event["type"] == "left":
                del self._first_versions[visit]
            if report.lesson and self._recognition.learn:
                self._send(OfferedLesson(visit, self.camera.id, version, pack_lesson(report.lesson)))

    @contextmanager
    def _contained(self) -> Iterator[None]:
        """An exception restarts this camera alone, so that the worker's other cameras go on."""
        try:
            yield
        except Exception as error:
            log.exception("camera %s: the analysis failed", self.camera.id)
            self._pipeline = None
            self.close(f"its analysis raised {type(error).__name__}")
            self._connect(_PAUSE_AFTER_A_BUG)
