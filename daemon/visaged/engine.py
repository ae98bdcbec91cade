"""An engine: the models that find and read people, and what is known of the extractor's errors."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from visaged.errors import ModelError
from visaged.faults import WITHOUT, OptionalModel
from visaged.plugins import (
    BodyDetector,
    Detector,
    Extractor,
    LivenessModel,
    ModelContext,
    Progress,
    build_plugin,
    no_progress,
)
from visaged.recognition.calibration import Calibration
from visaged.settings.recognition import ModelChoice
from visaged.settings.root import Settings

_DETECTORS = {"neural": "yunet", "classic": "cascade"}
_FEATURES = {"neural": "sface", "classic": "gradients"}
_OPTIONAL: dict[OptionalModel, str] = {"bodies": "yolox", "liveness": "minifasnet"}  # the neural engine's


@dataclass(frozen=True)
class Engine:
    detector: Detector
    extractor: Extractor
    calibration: Calibration | None
    bodies: BodyDetector | None = None
    liveness: LivenessModel | None = None
    missing: dict[OptionalModel, str] = field(default_factory=dict)  # what follows from each, and why

    @property
    def models(self) -> dict[str, str]:
        """The name of each, by which two machines are known to see alike."""
        optional = {"bodies": self.bodies, "liveness": self.liveness}
        loaded = {kind: type(model).__name__ for kind, model in optional.items() if model is not None}
        return {"detector": self.detector.name, "features": self.extractor.name, **loaded}


def load_detector(settings: Settings, progress: Progress = no_progress) -> Detector:
    choice = settings.detector or ModelChoice(type=_DETECTORS[settings.engine])
    detector: Detector = build_plugin(
        "detectors", choice.type, choice.options, _context(settings, progress), "detector"
    )
    return detector


def load_engine(
    settings: Settings,
    progress: Progress = no_progress,
    optional: Collection[OptionalModel] = get_args(OptionalModel),
    calibrated: bool = True,
) -> Engine:
    """It does without an `optional` model of its own that cannot be had, and says so in `missing`.

    Only if `calibrated` does it read the operator's calibration, which is in the data directory.
    """
    detector = load_detector(settings, progress)
    choice = settings.features or ModelChoice(type=_FEATURES[settings.engine])
    extractor = build_plugin(
        "features", choice.type, choice.options, _context(settings, progress), "features"
    )
    calibration = extractor.calibration
    if calibrated and (own := calibration_path(settings, extractor)).exists():
        calibration = Calibration.read(own, calibration)
    models, missing = {}, {}
    for kind in optional:
        wanted = getattr(settings, kind)
        if isinstance(wanted, ModelChoice):
            models[kind] = build_plugin(kind, wanted.type, wanted.options, _context(settings, progress), kind)
        elif wanted and settings.engine == "neural":
            try:
                models[kind] = build_plugin(kind, _OPTIONAL[kind], {}, _context(settings, progress), kind)
            except ModelError as error:
                missing[kind] = f"{WITHOUT[kind]}: {error}"
    return Engine(detector, extractor, calibration, models.get("bodies"), models.get("liveness"), missing)


def calibration_path(settings: Settings, extractor: Extractor) -> Path:
    """Where `visaged calibrate` keeps the operator's own calibration."""
    return settings.data_dir / f"calibration-{extractor.name}.json"


def _context(settings: Settings, progress: Progress) -> ModelContext:
    return ModelContext(settings.models, settings.cache_dir, settings.provider, progress)
