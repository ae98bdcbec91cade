"""The scene and the clip of each visit."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from visaged.capture.pixels import lifted, whole
from visaged.media import Media, Span
from visaged.pipeline.camera import Pipeline
from visaged.pipeline.clips import ClipRecorder
from visaged.records import Packet
from visaged.visits.moment import Moment
from visaged.visits.visit import Report

_SCENE_QUALITY = 80
_OUTLINE = (40, 200, 255)


class EvidenceCollector:
    """Stands beside a pipeline. Give it each packet that the pipeline gets, and then the reports."""

    def __init__(self, camera: str, pipeline: Pipeline, clips: bool) -> None:
        self._camera, self._pipeline = camera, pipeline
        self._clips: ClipRecorder | None = None
        self._sent: dict[str, float] = {}  # the time of each open visit's latest scene
        self.record_clips(clips)

    def record_clips(self, wanted: bool) -> None:
        self._clips = (self._clips or ClipRecorder(self._camera)) if wanted else None

    def hold(self, packet: Packet) -> None:
        if self._clips:
            self._clips.hold(packet)

    def collect(self, reports: Sequence[Report]) -> list[Media]:
        """A reported visit's scene, if it has a better one than before, and the clips that are complete."""
        if not (reports or (self._clips and self._pipeline.open_visits)):
            return []
        with self._pipeline.stats.timing("evidence"):
            return [*self._scenes(reports), *self._finished_clips(reports)]

    def _scenes(self, reports: Sequence[Report]) -> Iterator[Media]:
        for visit, report in {report.event["visit"]: report for report in reports}.items():
            if (moment := report.moment) and self._sent.get(visit) != moment.clock:
                self._sent[visit] = moment.clock
                span = Span(self._camera, moment.clock, moment.clock)
                yield Media(visit, "scene", span, _scene_jpeg(moment, self._quarter_turns))
            if report.event["type"] == "left":
                self._sent.pop(visit, None)

    def _finished_clips(self, reports: Sequence[Report]) -> Iterator[Media]:
        if self._clips is None:
            return
        visits = self._pipeline.open_visits
        for visit in visits:
            self._clips.begin(visit.id, visit.first.time)
        for event in (report.event for report in reports):
            self._clips.announce(event["visit"], event["stream_time"])
            if event["type"] == "left":
                self._clips.end(event["visit"], event["stream_time"])
        yield from self._clips.cut((visit.id for visit in visits), self._quarter_turns)

    @property
    def _quarter_turns(self) -> int:
        """Anticlockwise, for a camera that was found to be mounted on its side or upside down."""
        return round(self._pipeline.mounting.roll(0) / 90)


def _scene_jpeg(moment: Moment, quarter_turns: int) -> bytes:
    """The person is outlined, but not named: a name may be corrected, or forgotten."""
    pixels = whole(moment.scene)
    pixels = lifted(pixels, float(pixels[::16, ::16, 1].mean()), wanted=60)
    cv2.rectangle(pixels, moment.box.grown(moment.box.side / 8).rounded(), _OUTLINE, 2)
    upright = np.rot90(pixels, quarter_turns)
    return cv2.imencode(".jpg", upright, [cv2.IMWRITE_JPEG_QUALITY, _SCENE_QUALITY])[1].tobytes()
