"""The open-set protocol: enrol some of the people, and take everyone else's visits as strangers'."""

from collections import Counter, deque
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from pathlib import Path
from statistics import median
from typing import TypeVar

import numpy as np

from visaged.capture.decoder import all_pictures
from visaged.capture.pixels import whole
from visaged.engine import Engine
from visaged.errors import InputError
from visaged.evaluation.calibrating import enrolled_from
from visaged.evaluation.footage import Looks, looks_at
from visaged.evaluation.rates import Rate
from visaged.events import Event, Person
from visaged.gallery.photos import as_png
from visaged.gallery.view_choice import choose_views
from visaged.parallel import on_all_cores
from visaged.pipeline.camera import Pipeline
from visaged.pipeline.recording import packets_of, played, scan
from visaged.plugins import Progress
from visaged.recognition.gallery_index import Enrolled, GalleryIndex
from visaged.records import Floats, Pixels
from visaged.settings.recognition import RecognitionSettings
from visaged.visits.verdict import Look, Verdict, judge
from visaged.visits.visit import Lesson

_PHOTO_AT = 0.7  # of the way through a clip
_PARTS = ("flda", "clustering", "transport_solver")

Model = TypeVar("Model")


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
            if named := next((event for event in events if event["type"] == "identified"), None):
                self.times_to_name.append(named["stream_time"])
                self.counts["single view"] += named["frames"] == 1

    def rates(self) -> dict[str, Rate]:
        counts = self.counts
        return {
            "wrong_names": Rate(counts["strangers misnamed"], counts["strangers"]),
            "wrong_names_of_enrolled": Rate(counts["enrolled misnamed"], counts["enrolled"]),
            "misses": Rate(counts["missed"], counts["enrolled"]),
            "false_alarms": Rate(counts["enrolled alarming"], counts["enrolled"]),
            "strangers_caught": Rate(counts["strangers alarming"], counts["strangers"]),
        }

    def parts(self) -> dict[str, Rate]:
        """Of the verdicts that gave or confirmed a name."""
        names = Rate(self.counts["single view"], len(self.times_to_name))
        return {part: Rate(self.counts[part], self.counts["verdicts"]) for part in _PARTS} | {
            "one_view": names
        }

    @property
    def median_time_to_name(self) -> float | None:
        return round(median(self.times_to_name), 3) if self.times_to_name else None


def _with_cache(model: Model, method: str) -> Model:
    """A copy that runs once on each image, though a clip is scanned for each gallery."""
    answers: dict[object, object] = {}

    def cached(image: Pixels) -> object:
        if (key := (image.shape, hash(image.tobytes()))) not in answers:
            answers[key] = getattr(model, method)(image)
        return answers[key]

    setattr(own := copy(model), method, cached)
    return own


def _caching(engine: Engine) -> Engine:
    return replace(
        engine,
        detector=_with_cache(engine.detector, "detect"),
        extractor=_with_cache(engine.extractor, "extract"),
        bodies=engine.bodies and _with_cache(engine.bodies, "detect"),
        liveness=engine.liveness and _with_cache(engine.liveness, "score"),
    )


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


def after_learning(
    galleries: Sequence[Sequence[Enrolled]],
    clips: Sequence[tuple[str, Path]],
    engine: Engine,
    settings: RecognitionSettings,
    progress: Progress,
) -> tuple[list[list[Enrolled]], Rate]:
    """The galleries as `scan --learn` of the clips would leave them, and how many lessons were of others."""
    indexes = [GalleryIndex.fit(each, engine.calibration, settings.false_name_rate) for each in galleries]

    def lessons(clip: tuple[str, Path]) -> list[list[Lesson]]:
        own = _caching(engine)
        return [
            [each.lesson for each in scan(str(clip[1]), own, index, settings) if each.lesson]
            for index in indexes
        ]

    taught, wrong = [{each.person: each for each in gallery} for gallery in galleries], []
    for done, ((visitor, _), offers) in enumerate(zip(clips, on_all_cores(lessons, clips), strict=True), 1):
        for gallery, own in zip(taught, offers, strict=True):
            for lesson in own:
                gallery[lesson.person] = _with_lesson(gallery[lesson.person], lesson)
                wrong.append(lesson.person.name != visitor)
        progress("Learning from the visits", done, len(clips))
    return [list(gallery.values()) for gallery in taught], Rate(sum(wrong), len(wrong))


def _with_lesson(enrolled: Enrolled, lesson: Lesson) -> Enrolled:
    learned = enrolled.views[len(enrolled.features) :]
    keep, drop = choose_views(lesson.features, "", enrolled.features, learned, [""] * len(learned))
    if not keep:
        return enrolled
    return replace(enrolled, learned=np.vstack([np.delete(learned, drop, axis=0), lesson.features[keep]]))


def run_protocol(
    indexes: Sequence[GalleryIndex],
    clips: Sequence[tuple[str, Path]],
    engine: Engine,
    settings: RecognitionSettings,
    progress: Progress,
) -> tuple[Score, list[Looks]]:
    """Scans each clip against each gallery. The looks are for comparing other rules on the same features."""

    def watch(clip: tuple[str, Path]) -> tuple[Looks, list[list[Event]], Counter[str]]:
        own, parts = _caching(engine), Counter[str]()

        def counting(index: GalleryIndex, features: Floats, look: Look) -> Verdict:
            verdict = judge(index, features, look)
            parts.update(_parts_in(index, features, verdict.person) if verdict.person else ())
            return verdict

        pipelines = (Pipeline("", own, index, settings, judge=counting) for index in indexes)
        runs = [[report.event for report in played(packets_of(str(clip[1])), each)] for each in pipelines]
        return looks_at(*clip, own, settings), runs, parts

    names = [{person.name for person in index.people} for index in indexes]
    score, visits = Score(), []
    for looks, runs, parts in on_all_cores(watch, clips):
        visits.append(looks)
        score.counts += parts
        for enrolled, events in zip(names, runs, strict=True):
            score.add(looks.person, looks.person in enrolled, events)
        progress("Scanning the visits", len(visits), len(clips))
    return score, visits


def _parts_in(index: GalleryIndex, features: Floats, person: Person) -> list[str]:
    """The parts of the method that a verdict for that person needed."""
    signatures = index.projection.signature(features), index.index[index.entries[person.id].row]
    clustered = [len(each.weights) > 1 for each in signatures]
    needed = True, index.projection.axes is not None, any(clustered), all(clustered)
    return list(compress(("verdicts", *_PARTS), needed))
