"""What plugins provide, and how they are found. docs/plugins.md is the guide.

A plugin is a class that an entry point names. Its `Options` model validates its settings, and it is built
as `Plugin(options, context)`.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from visaged.errors import SettingsError, SourceError
from visaged.settings.section import Section, validated

if TYPE_CHECKING:
    from av.container import InputContainer

    from visaged.recognition.calibration import Calibration
    from visaged.records import Body, Detection, Floats, Pixels

Kind = Literal["sources", "detectors", "features", "bodies", "liveness", "sinks"]
Progress = Callable[[str, int, int], None]  # what is under way, how much is done, and the total

OPEN_TIMEOUT = 20.0  # seconds for a camera's answer, and for its first packet: a doorbell has to wake
READ_TIMEOUT = 4.0  # between later packets; RTSP gives up after twice this


def no_progress(task: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class SourceContext:
    url: str  # with any password filled in and escaped: never log it
    # `av.open`, with the daemon's timeouts and hardware decoder already given.
    open: Callable[..., "InputContainer"]
    data_dir: Path  # for what must outlast a restart, such as a trusted certificate
    cleanup: ExitStack  # unwound once the container is closed, or has failed to open


class LoginRefused(SourceError):
    """Cameras lock an account after a few of these, so the next attempt waits longer."""


class Source(Protocol):
    live: bool  # whether it sets its own pace; a recording is read as fast as it is asked for

    def open(self) -> "InputContainer": ...


@dataclass(frozen=True)
class ModelContext:
    models: Path | None  # the operator's own folder of model files; without one they are downloaded
    cache: Path  # for downloads and prepared graphs; never for anything about a person
    provider: str  # of ONNX Runtime
    progress: Progress = no_progress


class Detector(Protocol):
    name: str  # changes whenever its landmarks would
    smallest_face: float  # the side, in pixels of its input, from which it finds faces reliably

    def detect(self, image: "Pixels") -> "list[Detection]": ...


class Extractor(Protocol):
    name: str  # changes whenever its features would, since they are cached under it
    calibration: "Calibration | None"  # without one, no one is named until `visaged calibrate` has run

    def extract(self, crop: "Pixels") -> "Floats":
        """The features of an aligned crop: its direction says who, and its length how surely."""


class BodyDetector(Protocol):
    smallest_body: float  # the height, in pixels of its input, from which it finds people reliably

    def detect(self, image: "Pixels") -> "list[Body]":
        """The people, and the animals whose faces might pass for a person's."""


class LivenessModel(Protocol):
    enlargement: float  # of a face's box, to take in the surroundings that it needs
    side: int  # of the square to which that is resized

    def score(self, surroundings: "Pixels") -> float:
        """From 0 for a photo or a screen to 1 for a person."""


@cache  # a search of the entry points takes milliseconds, and each camera asks several times
def plugin_class(kind: Kind, name: str) -> Any:
    installed = entry_points(group=f"visaged.{kind}")
    if name not in installed.names:
        raise SettingsError(
            f"none of the {kind} is called {name!r}: use {', '.join(sorted(installed.names))}"
        )
    return installed[name].load()


def plugin_options(kind: Kind, name: str, options: dict[str, Any], where: str) -> Section:
    """Validates a plugin's settings, which errors name as standing under `where`."""
    model: type[Section] = plugin_class(kind, name).Options
    return validated(model, options, where)


def build_plugin(kind: Kind, name: str, options: dict[str, Any], context: object, where: str) -> Any:
    return plugin_class(kind, name)(plugin_options(kind, name, options, where), context)
