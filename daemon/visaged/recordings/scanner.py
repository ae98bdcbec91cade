"""Runs streams of recordings through the pipeline, on all cores."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from visaged.engine import Engine
from visaged.errors import SourceError
from visaged.events import Event
from visaged.media import MediaKind
from visaged.parallel import on_all_cores, streamed
from visaged.pipeline.annotating import annotating
from visaged.pipeline.camera import Pipeline
from visaged.pipeline.evidence import EvidenceCollector
from visaged.pipeline.recording import packets_of
from visaged.plugins import Progress, no_progress
from visaged.recognition.gallery_index import GalleryIndex
from visaged.recordings.findings import FoundVisit, ScanEvent, ScanProblem
from visaged.recordings.joining import streams_of
from visaged.recordings.parts import HandedOver, Handover, Part, Passed, Placed, Step, parts_of
from visaged.recordings.playback import Place, Playback
from visaged.recordings.segment import Segment, segment_at
from visaged.records import Packet
from visaged.settings.camera import CameraSettings
from visaged.settings.recognition import RecognitionSettings
from visaged.visits.visit import Report


def streams_in(
    files: Sequence[str],
    gap: float,
    start: float | None = None,
    prefer_name: bool = False,
    progress: Progress = no_progress,
) -> list[list[Segment]]:
    segments = []
    for segment in on_all_cores(lambda file: segment_at(file, prefer_name), files):
        segments.append(segment)
        progress("Dating the recordings", len(segments), len(files))
    return streams_of(segments, gap, start)


def news_in(played: Iterable[tuple[Part, Iterable[Step]]]) -> Iterator[ScanEvent | ScanProblem]:
    """Leaves out what two parts both found."""
    for part, steps in played:
        for item, is_news in part.taken(steps):
            if is_news:
                yield item
            else:
                discard_evidence(item)


def discard_evidence(item: ScanEvent | ScanProblem) -> None:
    if isinstance(item, ScanEvent) and item.visit:
        for file in item.visit.files.values():
            file.unlink()


class EvidenceSaver(Protocol):
    def save(self, visit: FoundVisit, media: Mapping[MediaKind, bytes]) -> dict[MediaKind, Path]: ...


@dataclass(frozen=True)
class Scanner:
    engine: Engine
    gallery_index: GalleryIndex
    recognition: RecognitionSettings
    cameras: Sequence[CameraSettings] = ()  # one whose `url` is a file lends it its zones and framing
    camera_id: str | None = None  # and this one lends them to all
    evidence: EvidenceSaver | None = None
    annotate: Path | None = None  # for a stream of one file
    progress: Progress = no_progress

    def scan(self, streams: Iterable[list[Segment]]) -> Iterator[ScanEvent | ScanProblem]:
        """In the order of the streams, so that the result does not depend on which ends first."""
        whole = self.annotate is not None
        parts = (part for stream in streams for part in parts_of(stream, self.progress, whole))
        return news_in(streamed(self.steps, parts))

    def steps(self, part: Part) -> Iterator[Step]:
        return _PartScan(self, part).steps()

    def camera_of(self, path: str) -> CameraSettings | None:
        own = (
            each for each in self.cameras if self.camera_id == each.id or each.url.get_secret_value() == path
        )
        return next(own, None)


class _PartScan:
    def __init__(self, scanner: Scanner, part: Part) -> None:
        self._scanner, self._part = scanner, part
        self._name = name = part.stream[0].path
        self._camera = camera = scanner.camera_of(name)
        outlines = (camera.zones, camera.masks) if camera else ((), ())
        self._pipeline = Pipeline(name, scanner.engine, scanner.gallery_index, scanner.recognition, *outlines)
        self._playback = Playback(part.stream, Place(part.start.place.segment, part.start.sought), camera)
        self._collector = EvidenceCollector(name, self._pipeline, clips=True) if scanner.evidence else None
        self._codec: object = None
        # By open visit:
        self._appeared: dict[str, tuple[Place, Event]] = {}
        self._media: dict[str, dict[MediaKind, bytes]] = defaultdict(dict)

    def steps(self) -> Iterator[Step]:
        if not self._part.is_superseded:
            yield from self._played()
            yield self._pipeline.mounting.signs

    def _played(self) -> Iterator[Step]:
        part, handover = self._part, Handover(self._part)
        passed, second = None, None
        for index in range(part.start.place.segment, len(part.stream)):
            try:
                for packet in self._packets(index):
                    if part.is_superseded:
                        return
                    yield from self._placed(self._feed(packet))
                    place = self._playback.place_of(packet.time)
                    if second != (second := int(packet.time)):
                        part.meter.advance(place)
                    has_come = handover.has_come(packet, place, bool(self._pipeline.open_visits))
                    if passed != (passed := handover.passed):
                        yield passed
                    if has_come:
                        # No one was seen for a whole gap before the lull, so its middle is far from anyone.
                        middle = handover.since - self._scanner.recognition.visit_gap / 2
                        yield HandedOver(self._playback.place_of(middle))
                        return
            except SourceError as error:
                yield ScanProblem(str(error))
        yield from self._placed(self._pipeline.close())
        yield Passed(len(part.starts))
        if part.number == 0:  # its bar need not wait for the streams before it
            part.meter.finish()

    def _packets(self, index: int) -> Iterator[Packet]:
        packets = self._playback.packets(index)
        if output := self._scanner.annotate:
            twins = packets_of(self._name, like=self._camera)
            # FFmpeg would read what comes before a colon in a relative path as a protocol.
            return annotating(packets, twins, self._pipeline, output.absolute())
        return packets

    def _feed(self, packet: Packet) -> list[Report]:
        if self._codec is not None and packet.codec is not self._codec:
            self._pipeline.change_codec()
        self._codec = packet.codec
        if self._collector:
            self._collector.hold(packet)
        return self._pipeline.feed(packet)

    def _placed(self, reports: list[Report]) -> Iterator[Placed]:
        for media in self._collector.collect(reports) if self._collector else ():
            self._media[media.visit][media.kind] = media.content
        for report in reports:
            place = self._playback.place_of(report.event["stream_time"])
            segment, event = self._part.stream[place.segment], report.event.copy()
            event["camera"], event["stream_time"] = segment.path, place.offset
            event["time"] = round(segment.start + place.offset, 3)
            began, appeared = self._appeared.setdefault(event["visit"], (place, event))
            finding = ScanEvent(event, segment.dating.source)
            yield Placed(
                began, self._ended(finding, appeared, report) if event["type"] == "left" else finding
            )

    def _ended(self, finding: ScanEvent, appeared: Event, report: Report) -> ScanEvent:
        del self._appeared[appeared["visit"]]
        visit = FoundVisit(appeared, finding.event, finding.time_source)
        if evidence := self._scanner.evidence:
            visit = replace(visit, files=evidence.save(visit, self._media.pop(appeared["visit"], {})))
        lesson = report.lesson if self._scanner.recognition.learn else None
        return finding._replace(visit=visit, lesson=lesson, camera_id=self._camera.id if self._camera else "")
