"""Runs recordings through the pipeline, as fast as it goes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from visaged.capture.stream import Stream, open_url
from visaged.engine import Engine
from visaged.errors import InputError, SourceError
from visaged.faults import EXPLANATIONS
from visaged.pipeline.camera import Pipeline
from visaged.plugins import Progress, no_progress
from visaged.recognition.gallery_index import GalleryIndex
from visaged.records import Face, Packet
from visaged.settings.camera import CameraSettings
from visaged.settings.recognition import RecognitionSettings
from visaged.visits.open_visits import VisitRules
from visaged.visits.visit import Report

_ENROLMENT_RATE = 10
_ENROLMENT_FACES = 40


def packets_of(
    url: str, progress: Progress = no_progress, like: CameraSettings | None = None, start: float = 0
) -> Iterator[Packet]:
    """A recording may be turned and stretched `like` the camera that made it, and `start` seconds in."""
    framing = like.model_dump(include={"aspect", "rotate"}) if like else {}
    with open_url(url) as stream:
        if start:
            stream.seek(start)
        for packet in packets_with_progress(stream, url, progress):
            yield replace(packet, framing=packet.framing._replace(**framing)) if like else packet


def packets_with_progress(stream: Stream, task: str, progress: Progress) -> Iterator[Packet]:
    total = math.ceil(stream.duration or 0)
    for packet in stream.packets():
        progress(task, min(int(packet.time), total - 1), total)
        yield packet
    progress(task, total or 1, total or 1)


def played(packets: Iterable[Packet], pipeline: Pipeline) -> Iterator[Report]:
    """A recording that breaks off still ends its visits, before the error is raised."""
    try:
        for packet in packets:
            yield from pipeline.feed(packet)
    except SourceError:
        yield from pipeline.close()
        raise
    yield from pipeline.close()


def scan(
    url: str,
    engine: Engine,
    gallery_index: GalleryIndex,
    settings: RecognitionSettings,
    progress: Progress = no_progress,
) -> Iterator[Report]:
    return played(packets_of(url, progress), Pipeline(url, engine, gallery_index, settings))


def face_tracks(
    packets: Iterable[Packet], engine: Engine, settings: RecognitionSettings, lenient: bool = False
) -> list[list[Face]]:
    """The best usable views of each person in a clip.

    `lenient` is for a very short clip of one person: one view is then enough, even a flawed one.
    """
    nobody = GalleryIndex.fit([], engine.calibration, settings.false_name_rate)
    closely = settings.model_copy(update={"rate": _ENROLMENT_RATE, "visit_gap": math.inf})
    rules = VisitRules(math.inf, _ENROLMENT_FACES)
    engine = replace(engine, bodies=None, liveness=None)  # only faces are wanted, and a photo may be enrolled
    pipeline = Pipeline("", engine, nobody, closely, rules=rules._replace(sure_views=1) if lenient else rules)
    visits = [report for report in played(packets, pipeline) if report.event["type"] == "left"]
    if pipeline.mounting.is_distorted:
        raise InputError(EXPLANATIONS["distorted"])
    visits.sort(key=lambda report: report.event["stream_time"])
    tracks = [list(visit.faces) for visit in visits if visit.faces]
    if lenient:
        return tracks if len(tracks) == 1 else []
    return [track for track in tracks if track[0].flaw is None]
