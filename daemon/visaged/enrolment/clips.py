"""The views of each person in a clip. Error messages leave out the file's name, which the caller adds."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from visaged.capture.container import open_container
from visaged.capture.decoder import all_pictures
from visaged.capture.pixels import whole
from visaged.capture.stream import Stream
from visaged.detection.photo_faces import faces_in
from visaged.engine import Engine
from visaged.enrolment.likeness import plainly_differ
from visaged.errors import InputError, SourceError
from visaged.gallery.photos import NotAPhotoError
from visaged.pipeline.recording import face_tracks, packets_with_progress
from visaged.plugins import Progress
from visaged.recognition.calibration import Calibration
from visaged.recognition.vectors import direction, unit
from visaged.records import Face, Floats, Packet
from visaged.settings.address import Address
from visaged.settings.recognition import RecognitionSettings

# FFmpeg would also play a text file, and follow a playlist to wherever it points.
_FORMATS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,h264,hevc,dhav,yuv4mpegpipe"
_SHORT_CLIP = 45  # frames; it may end before a face has been seen often enough to make a visit
_SAMPLE_SECONDS = 0.1
_SAMPLE_GROWTH = 1.04  # samples thin out as the clip goes on, so that an hour gives about 200
_ADDRESS = Address("file", path="clip")
_FEWEST_VIEWS = 2  # clear ones, of a second person; a single odd view is more likely a hand or a blur
_SAME_PLACE = 0.25  # the overlap of two boxes

Clip = Path | bytes  # an upload is read in memory, since bystanders' faces must not reach the disk
Views = list[Face]  # of one person
Describe = Callable[[Sequence[Face]], Floats]  # their features, (views, D)


def tracks_in_clip(
    clip: Clip, engine: Engine, settings: RecognitionSettings, progress: Progress
) -> list[Views]:
    try:
        if tracks := face_tracks(_packets(clip, progress), engine, settings):
            return tracks
        is_long = next(islice(_packets(clip, progress), _SHORT_CLIP, None), None) is not None
        return [] if is_long else face_tracks(_packets(clip, progress), engine, settings, lenient=True)
    except SourceError as error:
        raise InputError(str(error).removeprefix(f"{_ADDRESS}: ")) from None


def sampled_faces(clip: Clip, engine: Engine, progress: Progress) -> Iterator[Face]:
    """The faces in frames from all through the clip. Call `tracks_in_clip` first, to report any damage."""
    due = 0.0
    for picture in all_pictures(_packets(clip, progress)):
        if picture.time >= due and not picture.damaged:
            due = max(picture.time + _SAMPLE_SECONDS, picture.time * _SAMPLE_GROWTH)
            yield from faces_in(whole(picture), engine.detector)


def share_a_place(track: Sequence[Face], other: Sequence[Face]) -> bool:
    """Whether the two were ever in the same place, at whatever times."""
    return any(one.box.overlap(another.box) > _SAME_PLACE for one in track for another in other)


def is_clearly_seen(features: Floats, calibration: Calibration) -> bool:
    return bool((np.linalg.norm(features, axis=1) >= calibration.clear).sum() >= _FEWEST_VIEWS)


def one_person_each(
    tracks: Iterable[Views], samples: Iterable[Face], describe: Describe, calibration: Calibration | None
) -> list[Views]:
    """Splits the tracks that hold two people, and adds whoever took a tracked person's place unnoticed.

    A tracker may take people who follow one another in one place for one person.
    `samples` are faces from all through the clip, found without the tracker.
    """
    tracks = [track for track in tracks if track]
    if calibration is None or not tracks:
        return tracks
    people = [part for track in tracks for part in _split(track, describe, calibration)]
    known = [describe(track) for track in people]
    in_place = [
        face for face in samples if not face.flaw and any(share_a_place([face], each) for each in people)
    ]
    others = [
        face for face in in_place if all(plainly_differ(describe([face]), own, calibration) for own in known)
    ]
    # If no sample shows a tracked person, the two are not comparable: the tracker may have turned the clip.
    if 0 < len(others) < len(in_place):
        parts = _split(others, describe, calibration)
        people += [part for part in parts if is_clearly_seen(describe(part), calibration)]
    return people


def _split(track: Views, describe: Describe, calibration: Calibration) -> list[Views]:
    """One step of 2-means, started from the two clear views that are least alike."""
    features = describe(track)
    if not is_clearly_seen(features, calibration):
        return [track]
    clear = unit(features[np.linalg.norm(features, axis=1) >= calibration.clear])
    first, second = divmod(int((clear @ clear.T).argmin()), len(clear))
    side = features @ (clear[first] - clear[second]) > 0
    side = features @ (direction(features[side]) - direction(features[~side])) > 0
    halves = features[side], features[~side]
    if not (
        all(is_clearly_seen(half, calibration) for half in halves) and plainly_differ(*halves, calibration)
    ):
        return [track]
    parts = ([track[view] for view in np.flatnonzero(chosen)] for chosen in (side, ~side))
    return [each for part in parts for each in _split(part, describe, calibration)]


def _packets(clip: Clip, progress: Progress) -> Iterator[Packet]:
    # The prefix keeps a colon in the name from being read as a protocol.
    name, file = (str(clip), f"file:{clip.absolute()}") if isinstance(clip, Path) else ("", io.BytesIO(clip))
    try:
        container = open_container(file, container_options={"format_whitelist": _FORMATS})
    except av.FFmpegError:
        raise NotAPhotoError("damaged, or neither a photo nor a clip") from None
    assert isinstance(container, InputContainer)
    with container:
        yield from packets_with_progress(Stream(container, False, _ADDRESS), name, progress)
