"""Measures a few seconds of a camera's stream, and advises on its settings."""

import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from threading import Event

from visaged.capture.decoder import Decoder
from visaged.capture.gate import LONGEST_BLINK
from visaged.capture.picture import VideoPicture
from visaged.capture.stream import open_stream
from visaged.capture.substream import same_view, thumbnail_of
from visaged.engine import Engine
from visaged.faults import CameraFault
from visaged.pipeline.camera import Pipeline
from visaged.recognition.gallery_index import GalleryIndex
from visaged.records import Floats
from visaged.settings.camera import CameraSettings
from visaged.settings.recognition import RecognitionSettings
from visaged.stats import PipelineStats

_COMFORTABLE = 1.5  # times the smallest usable face
_LEVEL = 15  # degrees
_BLIND = 3.0  # seconds of movement with no usable face
_COMPARED = 15  # pictures of each stream
_REMEDIES = {
    "turned": "most faces are turned aside: aim the camera along the way that people walk, at head height",
    "blurred": "most faces are blurred: add light, or set a faster shutter",
    "cut_off": "most faces are cut off by the picture's edge: aim the camera at where heads pass",
}


@dataclass
class StreamProbe:
    codec: str = ""
    width: int = 0
    height: int = 0
    rate: float = 0  # frames a second
    keyframe_interval: float | None = None  # in seconds; None if there were not two keyframes
    seconds: float = 0
    damaged: int = 0  # frames
    face_sizes: list[float] = field(default_factory=list)
    rejected: Counter[str] = field(default_factory=Counter)
    faults: list[CameraFault] = field(default_factory=list)
    roll: float = 0  # degrees by which faces lean clockwise, beyond what `rotate` says
    thumbnails: dict[int, Floats] = field(default_factory=dict)  # by the second
    picture: VideoPicture | None = None  # the latest with a face, or else the latest

    def keep_thumbnail(self, picture: VideoPicture | None) -> None:
        if picture and int(picture.time) not in self.thumbnails:
            self.thumbnails[int(picture.time)] = thumbnail_of(picture)

    def shows_another_view(self, other: "StreamProbe") -> bool:
        """Two streams start at different moments, so any picture that they agree on will do."""
        mine, theirs = (list(each.thumbnails.values())[:_COMPARED] for each in (self, other))
        verdicts = {same_view(a, b) for a in mine for b in theirs}
        return False in verdicts and True not in verdicts


def probe_stream(
    camera: CameraSettings,
    seconds: float,
    recognition: RecognitionSettings,
    engine: Engine | None,
    abandoned: Event,
    substream: bool = False,
) -> StreamProbe:
    """With an engine, it detects faces as the daemon would."""
    found, pipeline, decoder = StreamProbe(), None, None
    frames, shown, keyframes = 0, 0.0, []
    if engine:
        nobody = GalleryIndex.fit([], engine.calibration, recognition.false_name_rate)
        pipeline = Pipeline(camera.id, engine, nobody, recognition, camera.zones, camera.masks)
    with open_stream(camera, substream) as stream:
        deadline = time.monotonic() + 3 * seconds  # in case the timestamps crawl
        for packet in stream.packets():
            if abandoned.is_set():
                break
            frames, shown = frames + 1, max(shown, packet.time)
            if packet.data.is_keyframe:
                keyframes.append(packet.time)
            if pipeline:
                faces = len(pipeline.stats.face_sizes)
                pipeline.feed(packet)
                if not faces or len(pipeline.stats.face_sizes) > faces:
                    found.picture = pipeline.newest or found.picture
                found.keep_thumbnail(pipeline.newest)
            else:
                decoder = decoder or Decoder(packet.codec, PipelineStats())
                found.keep_thumbnail(next(iter(decoder.decode(packet)), None))
            found.codec = packet.codec.name
            found.width, found.height = packet.codec.width, packet.codec.height
            if shown >= seconds or (stream.live and time.monotonic() > deadline):
                break
    found.seconds, found.rate = shown, (frames - 1) / shown if shown else 0
    if len(keyframes) > 1:
        found.keyframe_interval = median(later - earlier for earlier, later in pairwise(keyframes))
    if pipeline:
        stats = pipeline.stats
        found.damaged, found.rejected = stats.counts["damaged"], stats.rejected
        found.face_sizes = stats.face_sizes
        blind = pipeline.mounting.faceless_movement > _BLIND and not pipeline.mounting.has_seen_a_face
        found.faults = pipeline.faults or (["no_usable_face"] if blind else [])
        tilt = pipeline.newest.tilt if pipeline.newest else 0
        found.roll = pipeline.mounting.roll(tilt) - tilt
    return found


def stream_advice(
    main: StreamProbe, substream: StreamProbe | None, recognition: RecognitionSettings
) -> list[str]:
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


def face_advice(main: StreamProbe, recognition: RecognitionSettings) -> list[str]:
    if not main.face_sizes:
        return [] if main.faults else ["no face was seen: run this again while someone walks past"]
    advice = [remedy for flaw, remedy in _REMEDIES.items() if main.rejected[flaw] > len(main.face_sizes) / 2]
    if abs(main.roll) > _LEVEL:
        advice.append(
            f"the picture is turned, which is allowed for: add {-main.roll:.0f} to the camera's `rotate`, "
            "so that even the first visitor after a start is sought the right way up"
        )
    if max(main.face_sizes) < (wanted := _COMFORTABLE * recognition.min_face):
        advice.append(
            f"faces are small: move closer, zoom in or raise the resolution, to {wanted:.0f} px or more"
        )
    return advice
