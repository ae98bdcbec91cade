"""The library's front: it enrols, identifies and opens cameras. docs/library.md is its manual."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from visaged.configuration import configure
from visaged.enrolment.enrolment import Enrolment
from visaged.enrolment.inputs import FileInput, files_in
from visaged.enrolment.results import EnrolmentResult
from visaged.errors import InputError, VisagedError
from visaged.gallery.photos import Photo, as_file, pixels_of
from visaged.jobs.context import JobContext
from visaged.library.camera import CameraFeed
from visaged.plugins import no_progress
from visaged.stills.checker import CheckedFace
from visaged.supervisor.regions import DrawnRegions

log = logging.getLogger(__name__)

_REMEDIES = {"ambiguous": "; choose one with face=N", "held": "; force=True enrols it anyway"}


class NotEnrolledError(InputError):
    """None of the pictures could be enrolled. `results` says what became of each."""

    results: Sequence[EnrolmentResult] = ()


class Recognizer:
    """Uses the same settings and gallery as a command, and takes the same options. Threads may share it."""

    def __init__(
        self,
        *,
        data_dir: str | os.PathLike[str] | None = None,
        models: str | os.PathLike[str] | None = None,
        engine: Literal["neural", "classic"] | None = None,
        config: str | os.PathLike[str] | None = None,
    ) -> None:
        settings = configure(
            _path(config, "VISAGED_CONFIG"),
            data_dir=_path(data_dir, "VISAGED_DATA_DIR"),
            models=_path(models, "VISAGED_MODELS"),
            engine=engine,
        )
        self._context: JobContext | None = JobContext(settings, no_progress, checkpoint=lambda: None)
        try:
            for warning in self._open.engine.missing.values():
                log.warning("%s", warning)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the gallery. Its cameras take no more frames."""
        context, self._context = self._context, None
        if context:
            context.gallery.close()

    def enroll(
        self, name: str, *images: Photo, face: int | None = None, force: bool = False
    ) -> list[EnrolmentResult]:
        """Adds pictures to a person, new or not, as `visaged enroll` does. A path may be a clip or a folder.

        Returns what became of each, or raises `NotEnrolledError` if none was of use.
        """
        context = self._open
        if not isinstance(name, str):
            raise InputError("the person's name comes first: enroll(NAME, IMAGE, ...)")
        if face is not None and face < 1:
            raise InputError("face counts from 1, starting at the left")
        inputs = [each for place, image in enumerate(images, 1) for each in _inputs(image, f"image {place}")]
        enrolment = Enrolment(context.gallery, context.engine, context.settings)
        results = enrolment.enrol(name, inputs, face, force)
        if not any(result.status in ("enrolled", "unchanged") for result in results):
            raise _refusal(results)
        return results

    def identify(
        self, image: Photo, *, person: str | None = None, method: Literal["embedding", "2dpca"] | None = None
    ) -> list[CheckedFace]:
        """Each face, from left to right, as `visaged check --json` prints it. `person` verifies a claim."""
        return self._open.checker.check(pixels_of(image), method, person)

    def camera(self, id: str, *, start: float | None = None) -> CameraFeed:
        """Follows one stream of frames. If the settings have a camera of this id, it is framed as that is.

        `start` is the Unix time at which its `seconds` are zero. By default, its first frame is of now.
        """
        context = self._open
        if not (isinstance(id, str) and id):
            raise InputError('a camera needs an id, such as "door"')
        configured = next((each for each in context.settings.cameras if each.id == id), None)
        if configured:
            configured = DrawnRegions(context.settings.data_dir).applied_to(configured)
        return CameraFeed(id, configured, start, context, lambda: self._context is not None)

    @property
    def warnings(self) -> list[str]:
        """What it cannot see or do, for want of a model or a calibration."""
        context = self._open
        return [each for each in (context.gallery_index.warning, *context.engine.missing.values()) if each]

    @property
    def _open(self) -> JobContext:
        if (context := self._context) is None:
            raise VisagedError("the recognizer is closed")
        return context


def _path(given: str | os.PathLike[str] | None, variable: str) -> Path | None:
    chosen = given or os.environ.get(variable)
    return Path(chosen) if chosen else None


def _inputs(image: Photo, label: str) -> list[FileInput]:
    file = as_file(image)
    return files_in([file]) if isinstance(file, Path) else [FileInput(label, file)]


def _refusal(results: Sequence[EnrolmentResult]) -> NotEnrolledError:
    reasons = [f"{each.file}: {each.reason}{_REMEDIES.get(each.status, '')}" for each in results]
    error = NotEnrolledError("\n".join(reasons) or "there is no picture to enrol")
    error.results = results
    return error
