"""What a few seconds of a camera's stream show of it, and what could be set better."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from threading import Event

import av

from visaged.capture.gate import LONGEST_BLINK
from visaged.capture.stream import open_stream
from visaged.engine import Engine
from visaged.pipeline.camera import Pipeline
from visaged.recognition.roster import Roster
from visaged.settings.camera import CameraSettings
from visaged.settings.recognition import RecognitionSettings
from visaged.tally import Tally

_COMFORTABLE = 1.5  # times the smallest usable face
_CURES = {
    "turned": "most faces are turned aside: aim the camera along the way that people walk, at head height",
    "blurred": "most faces are blurred: add light, or set a faster shutter",
    "cut_off": "most faces are cut off by the picture's edge: aim the camera at where heads pass",
}


@dataclass
class Survey:
    codec: str = ""
    width: int = 0
    height: int = 0
    rate: float = 0  # frames a second
    keyframe_interval: float | None = None  # in seconds; None if there were not two keyframes
    seconds: float = 0
    damaged: int = 0  # frames
    face_sizes: list[float] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)


def survey(
    camera: CameraSettings,
    seconds: float,
    recognition: RecognitionSettings,
    engine: Engine | None,
    abandoned: Event,
    substream: bool = False,
) -> Survey:
    """With an engine, it looks for faces as the daemon would."""
    tally, frames, shown, keyframes = Tally(), 0, 0.0, []
    pipeline = engine and Pipeline(
        camera.id,
        engine,
        Roster.fit([], engine.calibration, recognition.false_name_rate),
        recognition,
        camera.zones,
        camera.masks,
        tally,
    )
    found = Survey()
    with open_stream(camera, substream) as stream:
        deadline = time.monotonic() + 3 * seconds  # in case the timestamps crawl
        for packet in stream.packets():
            if abandoned.is_set():
                break
            frames, shown = frames + 1, max(shown, packet.time)
            if packet.data.is_keyframe:
                keyframes.append(packet.time)
            if pipeline:
                pipeline.feed(packet)
            elif packet.data.is_keyframe:
                with suppress(av.FFmpegError):
                    packet.codec.decode(packet.data)  # which tells the codec the picture's size
            found.codec, found.width, found.height = (
                packet.codec.name,
                packet.codec.width,
                packet.codec.height,
            )
            if shown >= seconds or (stream.live and time.monotonic() > deadline):
                break
    found.seconds, found.rate = shown, (frames - 1) / shown if shown else 0
    if len(keyframes) > 1:
        found.keyframe_interval = median(later - earlier for earlier, later in pairwise(keyframes))
    found.damaged, found.face_sizes, found.rejected = (
        tally.counts["damaged"],
        tally.face_sizes,
        tally.rejected,
    )
    return found


def stream_advice(main: Survey, substream: Survey | None, recognition: RecognitionSettings) -> list[str]:
    advice = []
    if substream is None and (main.keyframe_interval or main.seconds) > LONGEST_BLINK:
        advice.append(
            "keyframes are over a second apart, so an empty scene costs far more CPU: set the "
            f"camera's I-frame interval to {round(main.rate)} frames, or name its `substream`"
        )
    if substream and substream.width * substream.height > main.width * main.height / 2:
        advice.append("the substream is nearly as large as the main stream: about 640x360 is enough")
    if main.rate < 0.9 * recognition.rate:
        advice.append(f"it sends fewer frames than the {recognition.rate:g} a second that are analysed")
    if main.damaged:
        advice.append(f'{main.damaged} frames were damaged: check the network, and use transport = "tcp"')
    return advice


def face_advice(main: Survey, recognition: RecognitionSettings) -> list[str]:
    if not main.face_sizes:
        return ["no face was seen: run this again while someone walks past"]
    advice = [cure for flaw, cure in _CURES.items() if main.rejected[flaw] > len(main.face_sizes) / 2]
    if max(main.face_sizes) < (wanted := _COMFORTABLE * recognition.min_face):
        advice.append(
            f"faces are small: move closer, zoom in or raise the resolution, to {wanted:.0f} px or more"
        )
    return advice
