"""Logs in to one camera or recorder by ONVIF, and picks each channel's main stream and substream."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import SplitResult, urlsplit

from visaged.discovery.devices import DEFAULT_PORTS
from visaged.errors import SourceError
from visaged.plugins import LoginRefused

DEADLINE = 30.0  # seconds, for all that is asked of one device
_MOST_PROFILES = 512
_IDEAL_SUBSTREAM = 640 * 360
_MALFORMED = AttributeError, LookupError, TypeError, ValueError  # from an answer that lacks a part
_STREAM_SETUP = {"Stream": "RTP-Unicast", "Transport": {"Protocol": "RTSP"}}


class Profile(NamedTuple):
    token: str
    name: str
    width: int
    height: int
    is_jpeg: bool

    @property
    def area(self) -> int:
        return self.width * self.height


@dataclass(frozen=True)
class VideoStream:
    url: str = field(repr=False)  # with no login before the host, though some cameras put one in the path
    width: int
    height: int


@dataclass(frozen=True)
class Channel:
    name: str
    main: VideoStream
    substream: VideoStream | None


def find_channels(address: str, username: str, password: str, deadline: float = DEADLINE) -> list[Channel]:
    """The login goes to that host alone, and every stream is taken to be there too."""
    import aiohttp
    import zeep.exceptions
    from onvif.exceptions import ONVIFError
    from onvif.util import is_auth_error

    device = _device_url(address)
    try:
        channels = asyncio.run(asyncio.wait_for(_channels(device, username, password), deadline))
    except TimeoutError:
        reason = "timed out: it does not answer"
    except aiohttp.ClientConnectorError:
        reason = "it cannot be reached: check the address and its ONVIF port, and that ONVIF is turned on"
    except (zeep.exceptions.Error, aiohttp.ClientError, ONVIFError, *_MALFORMED) as error:
        if is_auth_error(error) or getattr(error, "status_code", None) in (401, 403):
            raise LoginRefused(
                f"{device.netloc}: the user name or password was refused. Some cameras need a separate "
                "ONVIF user, WS-UsernameToken turned on, or their clock set"
            ) from None
        reason = "it does not answer as an ONVIF camera: check its ONVIF port, often 80, 8000, 8080 or 2020"
    else:
        if channels:
            return channels
        reason = "it offers no RTSP stream"
    raise SourceError(f"{device.netloc}: {reason}")


def chosen(profiles: Sequence[Profile]) -> tuple[Profile, Profile | None]:
    """The largest, and of those with at most half its pixels, the nearest to 640x360. JPEG comes last."""
    main = min(profiles, key=lambda each: (each.is_jpeg, -each.area))
    small = [each for each in profiles if 0 < each.area <= main.area / 2]
    return main, min(small, key=lambda each: (each.is_jpeg, abs(each.area - _IDEAL_SUBSTREAM)), default=None)


def _device_url(typed: str) -> SplitResult:
    typed = typed.strip()
    with suppress(ValueError):
        url = urlsplit(typed if "://" in typed else f"http://{typed}")
        if url.scheme in DEFAULT_PORTS and url.hostname and "@" not in typed and " " not in typed:
            return url._replace(netloc=f"{_host(url)}:{url.port or DEFAULT_PORTS[url.scheme]}")
    raise SourceError("give the camera's address as HOST or HOST:PORT, with no login")


def _host(url: SplitResult) -> str:
    return f"[{url.hostname}]" if ":" in (url.hostname or "") else url.hostname or ""


async def _channels(device: SplitResult, username: str, password: str) -> list[Channel]:
    from onvif import ONVIFCamera

    host = f"{device.scheme}://{_host(device)}"
    camera = ONVIFCamera(host, device.port, username, password, no_cache=True, adjust_time=True)
    try:
        try:
            await camera.update_xaddrs()
        except AttributeError:  # it does not give its time in UTC, so ours must do
            camera.adjust_time = False
            await camera.update_xaddrs()
        for service, url in camera.xaddrs.items():
            if (claimed := urlsplit(url)).hostname != device.hostname:
                camera.xaddrs[service] = claimed._replace(scheme=device.scheme, netloc=device.netloc).geturl()
        media = await camera.create_media_service()
        channels = []
        for profiles in _by_channel(await media.GetProfiles()):
            main, small = chosen(profiles)
            if stream := await _stream(media, main, device):
                channels.append(Channel(main.name, stream, small and await _stream(media, small, device)))
        return channels
    finally:
        await camera.close()


def _by_channel(described: Sequence[Any]) -> list[list[Profile]]:
    channels = defaultdict(list)
    for profile in described[:_MOST_PROFILES]:
        source, encoder = profile.VideoSourceConfiguration, profile.VideoEncoderConfiguration
        if source is None:
            continue  # it has only sound, or is an unused channel
        # This service cannot describe H.265, so such a profile may come with no encoder.
        size = encoder and encoder.Resolution
        width, height = (size.Width, size.Height) if size else (source.Bounds.width, source.Bounds.height)
        is_jpeg = bool(encoder and encoder.Encoding == "JPEG")
        name = str(profile.Name or profile.token)[:100]
        channels[source.SourceToken].append(Profile(profile.token, name, width or 0, height or 0, is_jpeg))
    return list(channels.values())


async def _stream(media: Any, profile: Profile, device: SplitResult) -> VideoStream | None:
    from onvif.util import is_auth_error
    from zeep.exceptions import Fault

    try:
        answer = await media.GetStreamUri({"StreamSetup": _STREAM_SETUP, "ProfileToken": profile.token})
    except Fault as fault:
        if is_auth_error(fault):
            raise
        return None  # as a recorder answers for a channel with no camera
    url = urlsplit((answer.Uri or "").strip(), allow_fragments=False)
    if url.scheme not in ("rtsp", "rtsps"):
        return None
    netloc = _host(device) + (f":{url.port}" if url.port else "")
    return VideoStream(url._replace(netloc=netloc).geturl(), profile.width, profile.height)
