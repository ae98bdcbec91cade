"""Whether one file goes on where another stops, for files whose times do not say."""

from collections import deque
from itertools import islice

import av
import numpy as np

from visaged.capture.container import DECODER_LIMIT
from visaged.recordings.segment import Segment, opened
from visaged.records import Floats

_THUMBNAIL = (64, 48)
_BESIDE = 3  # pictures on each side
_NOISE = 12  # grey levels by which a pixel may differ and be unchanged
_STILL, _CUT = 0.004, 0.25  # shares of the pixels that change from one picture to the next
_LEEWAY = 1.6  # times the share that changes on either side
_STAMPS_APART = 0.5  # seconds


def is_seamless(before: Segment, after: Segment, is_likely: bool) -> bool:
    """A still scene looks the same in any two takes, so it counts only where a seam `is_likely` anyway."""
    if not (before.opens_with_keyframe and after.opens_with_keyframe):
        return True  # only a file that was cut from a stream begins between keyframes
    advance = after.first_stamp - before.first_stamp
    if advance > 0 and abs(advance - before.duration) < _STAMPS_APART:
        return True
    try:
        pictures = [*_last_pictures(before), *_first_pictures(after)]
    except (av.FFmpegError, OSError):
        return False
    if len(pictures) < 2 * _BESIDE:
        return False
    changes = (abs(np.diff(pictures, axis=0)) > _NOISE).mean(axis=(1, 2)).tolist()
    across, usual = changes.pop(_BESIDE - 1), max(changes)
    return bool((is_likely or usual > _STILL) and across <= min(_CUT, _LEEWAY * usual + _STILL))


def _first_pictures(segment: Segment) -> list[Floats]:
    with opened(segment.path) as container:
        container.streams.video[0].codec_context.options.update(DECODER_LIMIT)
        return list(map(_thumbnail, islice(container.decode(video=0), _BESIDE)))


def _last_pictures(segment: Segment) -> list[Floats]:
    """It reads the whole file, since a bare stream cannot seek, but decodes only from the last keyframes."""
    with opened(segment.path) as container:
        video = container.streams.video[0]
        video.codec_context.options.update(DECODER_LIMIT)
        runs: deque[list[av.Packet[av.VideoStream]]] = deque()
        for packet in container.demux(video):
            if packet.is_keyframe:
                runs.append([])
            if runs:
                runs[-1].append(packet)
            if len(runs) > 1 and sum(map(len, runs)) - len(runs[0]) > _BESIDE:
                runs.popleft()
        frames = (frame for run in runs for packet in run for frame in video.decode(packet))
        return list(map(_thumbnail, deque(frames, _BESIDE)))


def _thumbnail(frame: av.VideoFrame) -> Floats:
    small = frame.reformat(*_THUMBNAIL, format="gray", interpolation="AREA")
    return small.to_ndarray().astype(np.float32)
