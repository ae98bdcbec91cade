"""The open-set protocol: enrol some of the people, and take everyone else's visits as strangers'."""

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from statistics import median

from visaged.capture.decoder import all_pictures
from visaged.capture.pixels import whole
from visaged.engine import Engine
from visaged.errors import InputError
from visaged.evaluation.calibrating import enrolled_from
from visaged.evaluation.footage import Looks, looks_at
from visaged.evaluation.rates import Rate
from visaged.events import Event
from visaged.gallery.photos import as_png
from visaged.parallel import on_all_cores
from visaged.pipeline.recording import packets_of, scan
from visaged.plugins import Progress
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.records import Detection, Floats, Pixels
from visaged.settings.recognition import RecognitionSettings

_PHOTO_AT = 0.7  # of the way through a clip


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    times_to_name: list[float] = field(default_factory=list)

    def add(self, visitor: str, enrolled: bool, events: Sequence[Event]) -> None:
        names = [person["name"] for event in events if (person := event["person"])]
        final = [event["person"] for event in events if event["type"] == "left"]
        kind = "enrolled" if enrolled else "strangers"
        self.counts[kind] += 1
        self.counts[f"{kind} misnamed"] += any(name != visitor for name in names)
        self.counts[f"{kind} alarming"] += any(event["type"] == "stranger" for event in events)
        if enrolled:
            self.counts["missed"] += not any(person and person["name"] == visitor for person in final)
            named = [event["stream_time"] for event in events if event["type"] == "identified"]
            self.times_to_name += named[:1]

    def rates(self) -> dict[str, Rate]:
        counts = self.counts
        return {
            "wrong_names": Rate(counts["strangers misnamed"], counts["strangers"]),
            "wrong_names_of_enrolled": Rate(counts["enrolled misnamed"], counts["enrolled"]),
            "misses": Rate(counts["missed"], counts["enrolled"]),
            "false_alarms": Rate(counts["enrolled alarming"], counts["enrolled"]),
            "strangers_caught": Rate(counts["strangers alarming"], counts["strangers"]),
        }

    @property
    def median_time_to_name(self) -> float | None:
        return median(self.times_to_name) if self.times_to_name else None


class _CachingModels:
    """A detector and an extractor that run once on each image, though a clip is scanned for each gallery."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.calibration = engine, engine.calibration
        self.name, self.smallest_face = "", engine.detector.smallest_face
        self._detections: dict[object, list[Detection]] = {}
        self._features: dict[object, Floats] = {}

    def detect(self, image: Pixels) -> list[Detection]:
        if (key := (image.shape, hash(image.tobytes()))) not in self._detections:
            self._detections[key] = self._engine.detector.detect(image)
        return self._detections[key]

    def extract(self, crop: Pixels) -> Floats:
        if (key := hash(crop.tobytes())) not in self._features:
            self._features[key] = self._engine.extractor.extract(crop)
        return self._features[key]


def first_of_each(files: Sequence[tuple[str, Path]]) -> list[tuple[str, Path]]:
    return sorted(dict(reversed(files)).items())


def enrolled_from_photos(
    clips: Sequence[tuple[str, Path]], engine: Engine, settings: RecognitionSettings
) -> list[Enrolled]:
    return enrolled_from([(name, as_png(_frame_of(clip))) for name, clip in clips], engine, settings)


def _frame_of(clip: Path) -> Pixels:
    packets = list(packets_of(str(clip)))
    pictures = all_pictures(packets)
    return whole(deque(islice(pictures, int(_PHOTO_AT * len(packets)) + 1), maxlen=1).pop())


def groups_of(enrolled: Sequence[Enrolled], size: int | None) -> list[Sequence[Enrolled]]:
    """Two halves, or as many whole groups of `size` as there are."""
    if not 0 < (size or 1) <= len(enrolled) - (size is None):
        raise InputError(f"only {len(enrolled)} people could be enrolled, which is too few")
    if size is None:
        return [enrolled[: len(enrolled) // 2], enrolled[len(enrolled) // 2 :]]
    return [enrolled[start : start + size] for start in range(0, len(enrolled) - size + 1, size)]


def run_protocol(
    indexes: Sequence[GalleryIndex],
    clips: Sequence[tuple[str, Path]],
    engine: Engine,
    settings: RecognitionSettings,
    progress: Progress,
) -> tuple[Score, list[Looks]]:
    """Scans each clip against each gallery. The looks are for comparing other rules on the same features."""

    def watch(clip: tuple[str, Path]) -> tuple[Looks, list[list[Event]]]:
        cached = _CachingModels(engine)
        own = replace(engine, detector=cached, extractor=cached)
        runs = [[report.event for report in scan(str(clip[1]), own, index, settings)] for index in indexes]
        return looks_at(*clip, own, settings), runs

    names = [{person.name for person in index.people} for index in indexes]
    score, visits = Score(), []
    for looks, runs in on_all_cores(watch, clips):
        visits.append(looks)
        for enrolled, events in zip(names, runs, strict=True):
            score.add(looks.person, looks.person in enrolled, events)
        progress("Scanning the visits", len(visits), len(clips))
    return score, visits
