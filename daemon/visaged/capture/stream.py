"""Opens a camera or a recording through its source plugin, and reads its packets without decoding them."""

import errno
import functools
import os
import socket
import ssl
import time
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from itertools import chain, islice
from typing import cast

import av
from av.codec.hwaccel import HWAccel, hwdevices_available
from av.container import InputContainer
from av.format import Flags
from pydantic import SecretStr

from visaged.capture.container import DECODER_LIMIT, open_container, twin_of
from visaged.capture.decoder import Decoder
from visaged.capture.remux import template_of
from visaged.capture.size import SizeCheck
from visaged.capture.timeline import Delay, Timeline, without_strays
from visaged.configuration import ConfiguredCamera
from visaged.errors import SourceError
from visaged.plugins import OPEN_TIMEOUT, READ_TIMEOUT, LoginRefused, Source, SourceContext, build_plugin
from visaged.records import Framing, Packet
from visaged.settings.address import Address
from visaged.settings.camera import CameraSettings
from visaged.settings.root import Settings
from visaged.stats import PipelineStats

LONGEST_KEYFRAME_WAIT = 60.0
USUAL_RATE = 25  # frames a second, for a recording that does not say
_USUAL_KEYFRAME_WAIT = 10.0  # seconds; most cameras send one sooner, and so need no trial decoder
_MOST_PASSED_OVER = 2000  # packets between where a seek lands and a keyframe
_AS_SENT = Framing()

FROZEN = "timed out: the camera sends nothing"
_REASONS = {
    errno.ECONNREFUSED: "connection refused",
    errno.ECONNRESET: "the camera closed the connection",
    errno.EPIPE: "the camera closed the connection",
    errno.ETIMEDOUT: FROZEN,
    errno.ENOENT: "no such file or device",
    errno.ENODEV: "the device was unplugged",
}


class Stream:
    def __init__(
        self, container: InputContainer, live: bool, address: Address, framing: Framing = _AS_SENT
    ) -> None:
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise SourceError(f"{address}: it holds no video that can be decoded")
        self.live = live
        self.duration = container.duration / av.time_base if container.duration and not live else None
        self._container = container
        self._address = address
        self._video = container.streams.video[0]
        self._template = template_of(self._video)
        self._tick = float(self._video.time_base or 0)  # seconds
        self._demuxed = cast("Generator[av.Packet[av.VideoStream]]", container.demux(self._video))
        self._has_sought = False
        self._video.codec_context.options.update(DECODER_LIMIT)
        self._video.codec_context.thread_count = 1
        self._framing = framing._replace(pixel_aspect=float(self._video.sample_aspect_ratio or 0))

    def seek(self, offset: float) -> None:
        """Makes `packets` begin at a keyframe near that many seconds into a recording."""
        video, origin = self._video, self._video.start_time or 0
        target = origin + round(offset / self._tick)
        try:
            # MPEG's streams are bisected. Any other that has no index would be read from its start.
            if not self._container.format.flags & Flags.ts_discont.value:
                self._container.seek(origin, stream=video)  # only this makes Matroska load its index
                if not len(video.index_entries) or video.index_entries[-1].timestamp < target:
                    raise SourceError("it has no index to seek by")
            self._container.seek(target, stream=video)
        except (av.FFmpegError, OSError, SourceError) as error:
            raise _explained(error, self._address) from None
        self._has_sought = True

    def packets(self) -> Iterator[Packet]:
        """Ends where a recording does. A live stream has no end, so it raises instead."""
        try:
            packets = self._live_packets() if self.live else self._recorded_packets()
            yield from self._until_decodable(packets)
            yield from packets
        except (av.FFmpegError, OSError, SourceError) as error:
            raise _explained(error, self._address) from None

    def _until_decodable(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Passes packets on up to a keyframe, or until intra refresh has made a picture without one."""
        trial = None
        for packet in packets:
            decodable = packet.data.is_keyframe
            if not decodable and (not self.live or packet.time > _USUAL_KEYFRAME_WAIT):
                trial = trial or Decoder(twin_of(packet.codec, DECODER_LIMIT), PipelineStats())
                decodable = bool(trial.decode(packet))
            yield packet
            if decodable:
                return
            if self.live and packet.time > LONGEST_KEYFRAME_WAIT:
                break
        raise SourceError("it has no keyframe to start decoding from")

    def _recorded_packets(self) -> Iterator[Packet]:
        start, began = self._video.start_time, time.time()
        timeline = Timeline(None if start is None else start * self._tick)
        usual_step = 1 / float(self._video.guessed_rate or USUAL_RATE)
        reached, stamped = 0.0, self._stamped()
        if self._has_sought:
            keyframes = (each for each in islice(stamped, _MOST_PASSED_OVER) if each[0].is_keyframe)
            stamped = chain(islice(keyframes, 1), stamped)
        for data, stamp in without_strays(stamped):
            shown = timeline.advance(stamp, usual_step)
            elapsed = shown if stamp is None else stamp - (start or 0) * self._tick
            reached = max(reached, elapsed + (data.duration or 0) * self._tick)
            yield Packet(data, self._video.codec_context, shown, began + shown, self._framing, self._template)
        # Sound can outlast the picture, so the file's own length counts only where there is none.
        video_only = len(self._container.streams) == 1 and not start
        declared = (self._video.duration or 0) * self._tick or (video_only and self.duration) or 0
        if declared - reached > 0.5 + 2 * usual_step:
            raise SourceError(f"it is cut short, at {reached:.1f} of {declared:.1f} s")

    def _live_packets(self) -> Iterator[Packet]:
        timeline, delay, previous = Timeline(), Delay(), time.monotonic()
        for data, stamp in self._stamped():
            arrival = time.monotonic()
            shown = timeline.advance(stamp, 0, waited=arrival - previous)
            clock = time.time() - delay.of(shown, arrival)
            yield Packet(data, self._video.codec_context, shown, clock, self._framing, self._template)
            previous = arrival
        # FFmpeg reports some timeouts as the end of the stream.
        frozen = time.monotonic() - previous >= READ_TIMEOUT
        raise SourceError(FROZEN if frozen else _REASONS[errno.EPIPE])

    def _stamped(self) -> Iterator[tuple["av.Packet[av.VideoStream]", float | None]]:
        size = SizeCheck(self._video.codec_context)
        # Video4Linux's packets point into the driver's buffers, which closing the container unmaps.
        borrowed = "v4l2" in self._container.format.name
        for index, data in enumerate(map(_copied, self._demuxed) if borrowed else self._demuxed):
            if data.size:
                if data.is_keyframe or not index:
                    size.check(data)
                stamp = data.dts if data.pts is None else data.pts
                yield data, None if stamp is None else stamp * self._tick

    def close(self) -> None:
        """Lets go of the demuxer's last packet, which must not outlive the container."""
        self._demuxed.close()


def _copied(data: "av.Packet[av.VideoStream]") -> "av.Packet[av.VideoStream]":
    copy = cast("av.Packet[av.VideoStream]", av.Packet(data.size))  # with the padding that decoders need
    if data.size:
        copy.update(bytes(data))
    copy.pts, copy.dts = data.pts, data.dts
    copy.is_keyframe, copy.is_corrupt = data.is_keyframe, data.is_corrupt
    return copy


@contextmanager
def open_stream(camera: CameraSettings, substream: bool = False) -> Iterator[Stream]:
    address = camera.address(substream)
    opener = functools.partial(
        open_container, timeout=(OPEN_TIMEOUT, READ_TIMEOUT), hwaccel=_hardware(camera.hardware_decoder)
    )
    data_dir = camera.data_dir if isinstance(camera, ConfiguredCamera) else Settings().data_dir
    urls, framing = address.urls(), Framing(aspect=camera.aspect, rotate=camera.rotate)
    for url in urls:
        with ExitStack() as cleanup:
            context = SourceContext(url, opener, data_dir, cleanup)
            source = build_plugin("sources", address.scheme, camera.options, context, camera.id)
            try:
                container = _opened(source, address)
            except LoginRefused:
                if url == urls[-1]:
                    raise
                continue
            try:
                with closing(Stream(container, source.live, address, framing)) as stream:
                    yield stream
                return
            finally:
                with suppress(av.FFmpegError):
                    container.close()


def open_url(url_or_path: str) -> AbstractContextManager[Stream]:
    return open_stream(CameraSettings(id="source", url=SecretStr(url_or_path)))


def _opened(source: Source, address: Address) -> InputContainer:
    began = time.monotonic()
    try:
        return source.open()
    except (av.FFmpegError, OSError, SourceError) as error:
        failure = _explained(error, address)
        late = time.monotonic() - began >= OPEN_TIMEOUT and not isinstance(error, SourceError)
        if address.host and (late or isinstance(error, TimeoutError)):
            failure = SourceError(f"{address}: timed out: the camera does not answer")
    except RuntimeError:  # how PyAV says that the device lacks this codec
        failure = SourceError(f"{address}: the hardware decoder cannot decode it")
    raise failure  # outside `except`, so that the original error and its password are not chained


def _hardware(decoder: str | None) -> HWAccel | None:
    if decoder is None:
        return None
    available = [each for each in hwdevices_available() if each != "qsv"]  # PyAV never picks its decoders
    if decoder not in available:
        raise SourceError(f"hardware_decoder: this build of PyAV has only {', '.join(available)}")
    hardware = HWAccel(decoder, allow_software_fallback=False)
    try:
        # Tried before connecting, so that its failure is not reported as the camera's.
        hardware.create(av.Codec("h264"))
    except (av.FFmpegError, NotImplementedError):
        raise SourceError(f"hardware_decoder: no {decoder} device can be opened") from None
    return hardware


def _explained(error: av.FFmpegError | OSError | SourceError, address: Address) -> SourceError:
    """FFmpeg's own message holds the whole URL, so only the kind of failure is taken from it."""
    match error:
        case LoginRefused() | av.HTTPUnauthorizedError() | av.HTTPForbiddenError():
            return LoginRefused(f"{address}: unauthorized: the user name or password was refused")
        case SourceError():
            reason = str(error)
        case av.HTTPNotFoundError():
            reason = "not found: the camera has no stream at that path"
        case av.HTTPBadRequestError():
            reason = "bad request: the camera may have no stream at that path"
        case av.ExitError() | TimeoutError():
            reason = FROZEN
        case av.InvalidDataError() | av.EOFError() if not address.host:
            reason = "it is damaged, or not a video"
        case av.InvalidDataError():
            reason = "what it sends is not a video stream of this kind: check the port and the path"
        case av.EOFError() | ConnectionResetError() | ssl.SSLError():
            reason = _REASONS[errno.EPIPE]
        case socket.gaierror():
            reason = "the host name is unknown"
        case _ if error.errno == errno.EIO and address.host:
            reason = "the host name is unknown, or the connection broke"
        case av.FFmpegError():
            reason = _REASONS.get(error.errno or 0, str(error.strerror).lower())
        case _:  # a plugin's own message might hold the password
            reason = _REASONS.get(error.errno or 0, os.strerror(error.errno or errno.EIO).lower())
    return SourceError(f"{address}: {reason}")
