"""A camera's current frame, in the forms in which it is asked for."""

import cv2

from visaged.capture.pixels import whole
from visaged.errors import InputError
from visaged.pipeline.camera import Mark, Scene
from visaged.pipeline.drawing import annotated
from visaged.processes.messages import FrameRequest, LiveView, ViewMark, ViewRequest
from visaged.records import Box, Pixels

_VIEW_QUALITY = 80


def render(scene: Scene | None, request: FrameRequest | ViewRequest) -> bytes | LiveView:
    if scene is None:
        raise InputError(f"camera {request.camera} has no picture at the moment")
    width = request.max_width
    if isinstance(request, FrameRequest):
        pixels = annotated(scene, width) if request.annotated else whole(scene.picture, width)
        return _jpeg(pixels, request.quality)
    bounds = scene.picture.bounds
    marks = [_in_shares(mark, bounds) for mark in scene.marks if mark.box.intersection(bounds).area]
    return LiveView(_jpeg(whole(scene.picture, width), _VIEW_QUALITY), marks)


def _in_shares(mark: Mark, bounds: Box) -> ViewMark:
    sides = zip(mark.box.intersection(bounds), (bounds.width, bounds.height) * 2, strict=True)
    return ViewMark(
        [round(float(side / span), 4) for side, span in sides], mark.name, mark.outcome, mark.flaw
    )


def _jpeg(pixels: Pixels, quality: int) -> bytes:
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
