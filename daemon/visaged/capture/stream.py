"""Opens a camera or a recording through its source plugin, and reads its packets without decoding them."""

import errno
import functools
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

import av
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.container import InputContainer
from pydantic import SecretStr

from visaged.capture.container import open_container
from visaged.capture.timeline import Delay, Timeline
from visaged.errors import SourceError
from visaged.plugins import Source, SourceContext, build_plugin
from visaged.records import Packet
from visaged.settings.address import Address
from visaged.settings.camera import CameraSettings

OPEN_TIMEOUT = 6.0
READ_TIMEOUT = 4.0  # RTSP gives up after twice this
LONGEST_KEYFRAME_WAIT = 60.0
USUAL_RATE = 25  # frames a second, for a recording that does not say

FROZEN = "timed out: the camera sends nothing"
_REASONS = {
    errno.ECONNREFUSED: "connection refused",
    errno.ECONNRESET: "the camera closed the connection",
    errno.EPIPE: "the camera closed the connection",
    errno.ETIMEDOUT: FROZEN,
    errno.ENOENT: "no such file or device",
}


class LoginRefused(SourceError):
    """Cameras lock an account after a few of these."""


class Stream:
    def __init__(self, container: InputContainer, live: bool, address: Address) -> None:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise SourceError(f"{address}: it holds no video that can be decoded")
        self.live = live
        self.duration = container.duration / av.time_base if container.duration and not live else None
        self._container = container
        self._address = address
        self._video = container.streams.video[0]
        self._video.codec_context.thread_count = 1
        if self._video.sample_aspect_ratio:  # the container's flag wins over the codec's, as in a player
            self._video.codec_context.sample_aspect_ratio = self._video.sample_aspect_ratio

    def packets(self) -> Iterator[Packet]:
        """Ends where a recording does. A live stream has no end, so it raises instead."""
        try:
            packets = self._live_packets() if self.live else self._recorded_packets()
            for packet in packets:
                if packet.data.is_keyframe:
                    yield packet
                    yield from packets
                    return
                if self.live and packet.time > LONGEST_KEYFRAME_WAIT:
                    break
                yield packet
        except av.FFmpegError as error:
            raise _explained(error, self._address) from None
        raise SourceError(f"{self._address}: it has no keyframe to start decoding from")

    def _recorded_packets(self) -> Iterator[Packet]:
        start, began = self._video.start_time, time.time()
        timeline = Timeline(None if start is None else start * self._tick)
        usual_step = 1 / float(self._video.guessed_rate or USUAL_RATE)
        reached = 0.0
        for data, stamp in self._stamped():
            shown = timeline.advance(stamp, usual_step)
            elapsed = shown if stamp is None else stamp - (start or 0) * self._tick
            reached = max(reached, elapsed + (data.duration or 0) * self._tick)
            yield Packet(data, self._video.codec_context, shown, began + shown)
        # Sound can outlast the picture, so the file's own length counts only where there is none.
        alone = len(self._container.streams) == 1 and not start
        promised = (self._video.duration or 0) * self._tick or (alone and self.duration) or 0
        if promised - reached > 0.5 + 2 * usual_step:
            raise SourceError(f"{self._address}: it is cut short, at {reached:.1f} of {promised:.1f} s")

    def _live_packets(self) -> Iterator[Packet]:
        timeline, delay, previous = Timeline(), Delay(), time.monotonic()
        for data, stamp in self._stamped():
            arrival = time.monotonic()
            shown = timeline.advance(stamp, 0, waited=arrival - previous)
            yield Packet(data, self._video.codec_context, shown, time.time() - delay.of(shown, arrival))
            previous = arrival
        # FFmpeg reports some timeouts as the end of the stream.
        frozen = time.monotonic() - previous >= READ_TIMEOUT
        raise SourceError(f"{self._address}: {FROZEN if frozen else _REASONS[errno.EPIPE]}")

    def _stamped(self) -> Iterator[tuple["av.Packet[av.VideoStream]", float | None]]:
        tick = self._tick
        for data in self._container.demux(self._video):
            if data.size:
                stamp = data.dts if data.pts is None else data.pts
                yield data, None if stamp is None else stamp * tick

    @property
    def _tick(self) -> float:
        return float(self._video.time_base or 0)


@contextmanager
def open_stream(camera: CameraSettings, substream: bool = False) -> Iterator[Stream]:
    address = camera.address(substream)
    opener = functools.partial(
        open_container, timeout=(OPEN_TIMEOUT, READ_TIMEOUT), hwaccel=_hardware(camera.hardware_decoder)
    )
    *guesses, last = (
        build_plugin("sources", address.scheme, camera.options, SourceContext(url, opener), camera.id)
        for url in address.urls()
    )
    container = None
    for source in guesses:
        with suppress(LoginRefused):
            container = container or _opened(source, address)
    container = container or _opened(last, address)
    try:
        yield Stream(container, last.live, address)
    finally:
        with suppress(av.FFmpegError):
            container.close()


def open_url(url_or_path: str) -> AbstractContextManager[Stream]:
    return open_stream(CameraSettings(id="source", url=SecretStr(url_or_path)))


def _opened(source: Source, address: Address) -> InputContainer:
    began = time.monotonic()
    try:
        return source.open()
    except av.FFmpegError as error:
        failure = _explained(error, address)
        if address.host and time.monotonic() - began >= OPEN_TIMEOUT:
            failure = SourceError(f"{address}: timed out: the camera does not answer")
    except RuntimeError:  # how PyAV says that the device lacks this codec
        failure = SourceError(f"{address}: the hardware decoder cannot decode it")
    raise failure  # out here it has no context, whose text would hold the password


def _hardware(decoder: str | None) -> HWAccel | None:
    if decoder is None:
        return None
    if decoder not in hwdevices_available():
        raise SourceError(f"hardware_decoder: this build of PyAV has only {', '.join(hwdevices_available())}")
    hardware = HWAccel(decoder, allow_software_fallback=False)
    try:
        # Tried apart from any camera, so that the camera is not blamed.
        hardware.create(av.Codec(f"h264_{decoder}" if decoder == "qsv" else "h264"))
    except (av.FFmpegError, NotImplementedError):
        raise SourceError(f"hardware_decoder: no {decoder} device can be opened") from None
    return hardware


def _explained(error: av.FFmpegError, address: Address) -> SourceError:
    """FFmpeg's own message holds the whole URL, so only the kind of failure is taken from it."""
    match error:
        case av.HTTPUnauthorizedError() | av.HTTPForbiddenError():
            return LoginRefused(f"{address}: unauthorized: the user name or password was refused")
        case av.HTTPNotFoundError():
            reason = "not found: the camera has no stream at that path"
        case av.HTTPBadRequestError():
            reason = "bad request: the camera may have no stream at that path"
        case av.ExitError():
            reason = FROZEN
        case av.InvalidDataError() | av.EOFError() if not address.host:
            reason = "it is damaged, or not a video"
        case av.InvalidDataError():
            reason = "what it sends is not a video stream of this kind: check the port and the path"
        case av.EOFError():
            reason = _REASONS[errno.EPIPE]
        case _ if error.errno == errno.EIO and address.host:
            reason = "the host name is unknown, or the connection broke"
        case _:
            reason = _REASONS.get(error.errno or 0, str(error.strerror).lower())
    return SourceError(f"{address}: {reason}")
