"""Boxes and names, drawn on a picture."""

from functools import cache

import cv2

from visaged.capture.pixels import whole
from visaged.pipeline.camera import Scene
from visaged.records import Box, Pixels

_COLOURS = {"known": (90, 190, 60), "stranger": (60, 120, 240), "unclear": (200, 200, 200)}
_INK = (20, 20, 20)


@cache
def _font() -> cv2.FontFace:
    return cv2.FontFace("uni")


def annotated(scene: Scene, max_width: int | None = None) -> Pixels:
    canvas = whole(scene.picture, max_width)
    scale = canvas.shape[1] / scene.picture.bounds.width
    size = max(12, canvas.shape[0] // 36)
    for mark in scene.marks:
        x, y, width, height = Box(*(side * scale for side in mark.box)).rounded()
        colour = _COLOURS[mark.outcome]
        cv2.rectangle(canvas, (x, y, width, height), colour, max(1, size // 8))
        label = mark.name or (
            "stranger" if mark.outcome == "stranger" else (mark.flaw or "").replace("_", " ")
        )
        if label:
            origin = x + 3, max(size, y - size // 3)
            extent = Box(*cv2.getTextSize((0, 0), label, origin, _font(), size))
            cv2.rectangle(canvas, extent.grown(3).rounded(), colour, cv2.FILLED)
            cv2.putText(canvas, label, origin, _INK, _font(), size)
    return canvas
