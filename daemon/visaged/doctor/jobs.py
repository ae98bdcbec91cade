"""The console's probes. They run in the job runner, so that the supervisor imports none of what they need."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import TYPE_CHECKING, TypeVar

from visaged.discovery import channels, devices
from visaged.doctor.finding import Finding, run_check
from visaged.settings.camera import CameraSettings

if TYPE_CHECKING:
    from visaged.jobs.context import JobContext

T = TypeVar("T")
_PICTURE_WIDTH = 960


def examine_camera(
    camera: CameraSettings, seconds: float, context: "JobContext"
) -> tuple[Finding, bytes | None]:
    """What `doctor` finds, and a JPEG of what it saw."""
    import cv2

    from visaged.capture.pixels import whole
    from visaged.doctor.camera_check import CameraCheck

    abandoned = Event()
    check = CameraCheck(camera, context.settings, seconds, context.engine, abandoned)
    try:
        finding = _stoppable(lambda: run_check(f"camera {camera.id}", check.run), context)
    finally:
        abandoned.set()
    if check.picture is None:
        return finding, None
    return finding, cv2.imencode(".jpg", whole(check.picture, _PICTURE_WIDTH))[1].tobytes()


def find_devices(context: "JobContext") -> list[devices.Device]:
    return devices.find_devices()


def find_channels(
    address: str, username: str, password: str, context: "JobContext"
) -> list[channels.Channel]:
    return _stoppable(lambda: channels.find_channels(address, username, password), context)


def _stoppable(work: Callable[[], T], context: "JobContext") -> T:
    """A job that is told to stop must do so at once, and a wait for a camera cannot be interrupted."""
    pool = ThreadPoolExecutor(1, "probe")
    result = pool.submit(work)
    pool.shutdown(wait=False)
    while not wait([result], 0.2).done:
        context.progress("Waiting for the camera", 0, 0)
    return result.result()
