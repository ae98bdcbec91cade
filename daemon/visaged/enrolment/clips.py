"""The faces in a clip. Errors leave naming the file to the caller."""

import io
import math
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
from av.container import InputContainer

from visaged.capture.container import open_container
from visaged.capture.decoder import all_pictures
from visaged.capture.pixels import whole
from visaged.capture.stream import Stream
from visaged.detection.photo_faces import faces_in
from visaged.engine import Engine
from visaged.errors import InputError, SourceError
from visaged.gallery.photos import NotAPhotoError
from visaged.pipeline.recording import face_tracks
from visaged.plugins import Progress
from visaged.records import Face, Packet
from visaged.settings.address import Address
from visaged.settings.recognition import RecognitionSettings

# FFmpeg would also play a text file, and follow a playlist to wherever it points.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,h264,hevc,dhav,yuv4mpegpipe"
_GLIMPSE_FRAMES = 45
_SAMPLE_SECONDS = 0.1
_SAMPLE_GROWTH = 1.04  # samples thin out as the clip goes on, so that an hour gives about 200
_ADDRESS = Address("file", path="clip")

Clip = Path | bytes  # an upload is read in memory, since bystanders' faces must not reach the disk


def tracks_in_clip(
    clip: Clip, engine: Engine, settings: RecognitionSettings, progress: Progress
) -> list[list[Face]]:
    """The usable views of each person."""
    try:
        return face_tracks(_packets(clip, progress), engine, settings) or _glimpse(clip, engine, progress)
    except SourceError as error:
        raise InputError(str(error).removeprefix(f"{_ADDRESS}: ")) from None


def sampled_faces(clip: Clip, engine: Engine, progress: Progress) -> Iterator[Face]:
    """Those of single frames from all through a clip that has been read without fault before."""
    due = 0.0
    for picture in all_pictures(_packets(clip, progress)):
        if picture.time >= due and not picture.damaged:
            due = max(picture.time + _SAMPLE_SECONDS, picture.time * _SAMPLE_GROWTH)
            yield from faces_in(whole(picture), engine.detector)


def _glimpse(clip: Clip, engine: Engine, progress: Progress) -> list[list[Face]]:
    """A clip may end before the tracker is sure of a face. If it shows just one, its frames do as photos."""
    if next(islice(_packets(clip, progress), _GLIMPSE_FRAMES, None), None):
        return []
    sound = (picture for picture in all_pictures(_packets(clip, progress)) if not picture.damaged)
    seen = [faces_in(whole(picture), engine.detector) for picture in sound]
    if any(len(faces) > 1 for faces in seen):
        return []
    views = [face for faces in seen for face in faces]
    return [[face for face in views if not face.flaw] or views[:1]]


def _packets(clip: Clip, progress: Progress) -> Iterator[Packet]:
    # The prefix keeps a colon in the name from being read as a protocol.
    name, file = (str(clip), f"file:{clip.absolute()}") if isinstance(clip, Path) else ("", io.BytesIO(clip))
    try:
        container = open_container(file, container_options={"format_whitelist": _FORMATS})
    except av.FFmpegError:
        raise NotAPhotoError("damaged, or neither a photo nor a clip") from None
    assert isinstance(container, InputContainer)
    with container:
        stream = Stream(container, False, _ADDRESS)
        total = math.ceil(stream.duration or 0)
        for packet in stream.packets():
            progress(name, min(int(packet.time), total - 1), total)
            yield packet
        progress(name, total or 1, total or 1)
