"""An engine: a detector, a feature extractor, and what is known of the extractor's errors."""

from dataclasses import dataclass
from pathlib import Path

from visaged.plugins import Detector, Extractor, ModelContext, Progress, build_plugin, no_progress
from visaged.recognition.calibration import Calibration
from visaged.settings.recognition import ModelChoice
from visaged.settings.root import Settings

_DETECTORS = {"neural": "yunet", "classic": "cascade"}
_FEATURES = {"neural": "sface", "classic": "gradients"}


@dataclass(frozen=True)
class Engine:
    detector: Detector
    extractor: Extractor
    calibration: Calibration | None


def load_detector(settings: Settings, progress: Progress = no_progress) -> Detector:
    choice = settings.detector or ModelChoice(type=_DETECTORS[settings.engine])
    detector: Detector = build_plugin(
        "detectors", choice.type, choice.options, _context(settings, progress), "detector"
    )
    return detector


def load_engine(settings: Settings, progress: Progress = no_progress) -> Engine:
    detector = load_detector(settings, progress)
    choice = settings.features or ModelChoice(type=_FEATURES[settings.engine])
    extractor = build_plugin(
        "features", choice.type, choice.options, _context(settings, progress), "features"
    )
    own = calibration_path(settings, extractor)
    return Engine(detector, extractor, Calibration.read(own) if own.exists() else extractor.calibration)


def calibration_path(settings: Settings, extractor: Extractor) -> Path:
    """Where `visaged calibrate` keeps the operator's own calibration."""
    return settings.data_dir / f"calibration-{extractor.name}.json"


def _context(settings: Settings, progress: Progress) -> ModelContext:
    return ModelContext(settings.models, settings.cache_dir, settings.provider, progress)
