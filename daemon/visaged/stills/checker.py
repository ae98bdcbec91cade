"""Says who each face in a still picture is."""

from functools import cached_property
from typing import NotRequired, TypedDict

from visaged.capture.pixels import Still
from visaged.detection.liveness import surroundings_of
from visaged.detection.photo_faces import faces_in
from visaged.engine import Engine, load_detector, load_engine
from visaged.errors import InputError
from visaged.events import Person, PersonField
from visaged.gallery.fitting import features_of, load_gallery_index
from visaged.gallery.store import Gallery
from visaged.plugins import Detector, LivenessModel, Progress, no_progress
from visaged.recognition.gallery_index import GalleryIndex
from visaged.records import Face, Pixels
from visaged.settings.recognition import ModelChoice
from visaged.settings.root import Settings
from visaged.stills.twodpca_index import Match, TwoDPcaIndex, prepare
from visaged.visits.verdict import judge

METHODS = ("embedding", "2dpca")
_LIVE_FROM = 0.2  # the score of the one view that there is


class TwoDPcaAnswer(TypedDict):
    candidate: PersonField | None
    distance: float | None
    threshold: float | None


# In plain Python values. docs/check.md explains the keys.
CheckedFace = TypedDict(
    "CheckedFace",
    {
        "box": list[int],
        "person": PersonField | None,
        "candidate": PersonField | None,
        "method": str,
        "distance": float | None,
        "reason": str | None,
        "2dpca": TwoDPcaAnswer,
        "live": bool | None,
        "verified": NotRequired[bool],
    },
)


class Checker:
    """Serves the gallery as it is now: build another when it changes.

    What a method needs is loaded on its first use, the engine too if none is given. `prepare` does so early.
    """

    def __init__(
        self, gallery: Gallery, engine: Engine | None, settings: Settings, progress: Progress = no_progress
    ) -> None:
        self._gallery, self._given_engine = gallery, engine
        self._settings, self._progress = settings, progress
        self._twodpca_indexes: dict[str, TwoDPcaIndex | None] = {}

    def prepare(self, method: str | None = None) -> None:
        method = self._method(method)
        self._twodpca_index(self._detector(method))
        if method == "embedding":
            _ = self.gallery_index

    def check(self, image: Pixels, method: str | None = None, person: str | None = None) -> list[CheckedFace]:
        """An answer for each face, from left to right. With `person`, each says whether it is `verified`."""
        method = self._method(method)
        claimed = None if person is None else self._gallery.named(person)
        detector, still = self._detector(method), Still(image)
        liveness = None if still.is_grey else self._liveness(method)
        answers = [
            self._answer(face, method, detector, _is_live(still, face, liveness))
            for face in faces_in(image, detector)
        ]
        if claimed:
            for answer in answers:
                answer["verified"] = answer["person"] is not None and answer["person"]["id"] == claimed.id
        return answers

    @cached_property
    def gallery_index(self) -> GalleryIndex:
        """May be assigned, by a caller that has fitted one already."""
        return load_gallery_index(self._gallery, self._engine, self._settings, self._progress)

    def _answer(self, face: Face, method: str, detector: Detector, live: bool | None) -> CheckedFace:
        index = self._twodpca_index(detector)
        match = index.match(face.portrait) if index else None
        candidate, distance, reason = self._decide(face, method, match)
        return {
            "box": face.box.rounded(),
            "person": None if reason else _field(candidate),
            "candidate": _field(candidate),
            "method": method,
            "distance": None if distance is None else round(distance, 4),
            "reason": reason,
            "2dpca": {
                "candidate": _field(match.person if match else None),
                "distance": round(match.distance, 4) if match else None,
                "threshold": round(index.threshold, 4) if index else None,
            },
            "live": live,
        }

    def _decide(
        self, face: Face, method: str, match: Match | None
    ) -> tuple[Person | None, float | None, str | None]:
        """The candidate, the distance that decided, and the reason if the candidate is not named."""
        if match is None:
            return None, None, "empty_gallery"
        if face.flaw:
            return None, None, face.flaw
        if method == "2dpca":
            return match.person, match.distance, None if match.person else "no_match"
        verdict = judge(self.gallery_index, features_of(face.portrait, self._engine)[None])
        reasons = {"known": None, "unclear": "unclear", "stranger": "no_match"}
        return verdict.candidate, verdict.distance, reasons[verdict.outcome]

    def _method(self, method: str | None) -> str:
        if method is not None and method not in METHODS:
            raise InputError(f"there is no method {method!r}: use {' or '.join(METHODS)}")
        return method or ("embedding" if self._settings.engine == "neural" else "2dpca")

    def _twodpca_index(self, detector: Detector) -> TwoDPcaIndex | None:
        if detector.name not in self._twodpca_indexes:
            rows = prepare(self._gallery, detector, self._progress)
            rate = self._settings.recognition.false_name_rate
            self._twodpca_indexes[detector.name] = TwoDPcaIndex(rows, rate) if rows else None
        return self._twodpca_indexes[detector.name]

    def _detector(self, method: str) -> Detector:
        return self._cascade if method == "2dpca" else self._engine.detector

    def _liveness(self, method: str) -> LivenessModel | None:
        """2D-PCA promises to need no network, so it gets only a model that the settings name."""
        wanted = method == "embedding" or isinstance(self._settings.liveness, ModelChoice)
        return self._engine.liveness if wanted else None

    @cached_property
    def _cascade(self) -> Detector:
        own = self._settings.detector if self._settings.engine == "classic" else None
        return load_detector(self._settings.model_copy(update={"engine": "classic", "detector": own}))

    @cached_property
    def _engine(self) -> Engine:
        return self._given_engine or load_engine(self._settings, self._progress, optional=["liveness"])


def _is_live(still: Still, face: Face, model: LivenessModel | None) -> bool | None:
    if model is None or face.flaw:
        return None
    return bool(model.score(surroundings_of(still, face, model)) >= _LIVE_FROM)


def _field(person: Person | None) -> PersonField | None:
    return person.as_field() if person else None
