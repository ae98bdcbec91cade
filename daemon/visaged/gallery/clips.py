"""The people in a clip."""

from itertools import islice
from pathlib import Path

import av

from visaged.capture.container import open_container
from visaged.capture.decoder import all_pictures
from visaged.engine import Engine
from visaged.errors import InputError, SourceError
from visaged.gallery.photos import NotAPhotoError
from visaged.pipeline.recording import face_tracks, packets_of
from visaged.pixels import whole
from visaged.plugins import Progress
from visaged.records import Face
from visaged.settings.recognition import RecognitionSettings
from visaged.tracking.stills import faces_in

# FFmpeg would also play a text file, and follow a playlist to wherever it points.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,h264,hevc,dhav,yuv4mpegpipe"
_GLIMPSE_FRAMES = 45


def tracks_in_clip(
    path: Path, engine: Engine, settings: RecognitionSettings, progress: Progress
) -> list[list[Face]]:
    """The usable views of each person. Errors leave naming the file to the caller."""
    location = str(path.absolute())
    try:
        open_container(location, container_options={"format_whitelist": _FORMATS}).close()
    except av.FFmpegError:
        raise NotAPhotoError("damaged, or neither a photo nor a clip") from None
    try:
        return face_tracks(packets_of(location, progress), engine, settings) or _glimpse(location, engine)
    except SourceError as error:
        raise InputError(str(error).removeprefix(f"{location}: ")) from None


def _glimpse(location: str, engine: Engine) -> list[list[Face]]:
    """A clip may end before the tracker is sure of a face. If it shows just one, its frames do as photos."""
    if next(islice(packets_of(location), _GLIMPSE_FRAMES, None), None):
        return []
    sound = (picture for picture in all_pictures(packets_of(location)) if not picture.damaged)
    seen = [faces_in(whole(picture), engine.detector) for picture in sound]
    if any(len(faces) > 1 for faces in seen):
        return []
    views = [face for faces in seen for face in faces]
    return [[face for face in views if not face.flaw] or views[:1]]
