"""A decoded frame, read in place."""

from functools import cached_property
from typing import cast

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from visaged.capture.pixels import lacks_colour, resized, snapped
from visaged.records import Box, Framing, Pixels

_PLANAR = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p"}
_NEARLY_SQUARE = 1.02  # such pixels are not worth resampling


class VideoPicture:
    """A `Picture` that converts to BGR only what is cut from it, after shrinking.

    Its bounds are those of the picture as it is shown: turned upright, and with square pixels.
    """

    def __init__(
        self, frame: av.VideoFrame, time: float, clock: float, damaged: bool, framing: Framing
    ) -> None:
        self._frame = frame
        self._framing = framing
        self.time = time
        self.clock = clock
        self.damaged = damaged

    @cached_property
    def _planar(self) -> av.VideoFrame:
        frame = self._frame
        return frame if frame.format.name in _PLANAR else frame.reformat(format="yuv420p")

    @cached_property
    def _planes(self) -> list[Pixels]:
        planes = [
            np.asarray(plane).reshape(-1, plane.line_size)[: plane.height, : plane.width]
            for plane in self._planar.planes
        ]
        if self._frame.interlaced_frame:  # the two fields show different moments, so one is taken
            planes = [plane[::2] for plane in planes]
        turns = self._quarter_turns
        return [np.ascontiguousarray(np.rot90(plane, turns)) for plane in planes] if turns else planes

    @property
    def _quarter_turns(self) -> int:
        """Anticlockwise. Phones record sideways, and say so in the frame."""
        return (round(self._frame.rotation / 90) - round(self._framing.rotate / 90)) % 4

    @property
    def tilt(self) -> float:
        """The degrees by which, going by `rotate`, the scene leans clockwise after its quarter turns."""
        return 90 * round(self._framing.rotate / 90) - self._framing.rotate

    @property
    def luma(self) -> Pixels:
        """Grey, of the whole picture, but not always in its proportions."""
        return self._planes[0]

    @cached_property
    def is_grey(self) -> bool:
        return lacks_colour(*self._planes[1:])

    @cached_property
    def bounds(self) -> Box:
        width, height = self._frame.width, self._frame.height
        stretch = (
            self._framing.aspect * height / width if self._framing.aspect else self._framing.pixel_aspect
        )
        # The short side of a pixel sets the scale, so that no detail is lost.
        if stretch > _NEARLY_SQUARE:
            width = round(width * stretch)
        elif stretch < 1 / _NEARLY_SQUARE:
            height = round(height / stretch)
        return Box(0, 0, height, width) if self._quarter_turns % 2 else Box(0, 0, width, height)

    def cut(self, region: Box, scale: float) -> tuple[Pixels, Box]:
        i420, shown = self._cut_planes(region, scale)
        return cast(Pixels, cv2.cvtColor(i420, cv2.COLOR_YUV2BGR_I420)), shown

    def shrunk(self, side: int) -> "VideoPicture":
        i420, _ = self._cut_planes(self.bounds, min(1, side / max(self.bounds[2:])))
        frame = av.VideoFrame.from_numpy_buffer(i420, "yuv420p")
        return VideoPicture(frame, self.time, self.clock, self.damaged, Framing(pixel_aspect=1))

    def _cut_planes(self, region: Box, scale: float) -> tuple[Pixels, Box]:
        """As I420, at video levels."""
        rows, columns = self.luma.shape
        wide, tall = self.bounds.width / columns, self.bounds.height / rows
        stored = region.scaled(1 / wide, 1 / tall)
        left, top, right, bottom = snapped(stored, Box(0, 0, columns, rows), grid=2)
        shown = Box(left, top, right - left, bottom - top).scaled(wide, tall)
        width, height = (2 * max(1, round(side * scale / 2)) for side in shown[2:])
        parts = [resized(self.luma[top:bottom, left:right], width, height)]
        for chroma in self._planes[1:]:
            down, across = (
                round(full / own) for full, own in zip(self.luma.shape, chroma.shape, strict=True)
            )
            part = chroma[top // down : bottom // down, left // across : right // across]
            parts.append(resized(part, width // 2, height // 2))
        if self._planar.color_range == ColorRange.JPEG:  # OpenCV expects video levels
            for part, span in zip(parts, (219, 224, 224), strict=True):
                cv2.convertScaleAbs(part, part, alpha=span / 255, beta=16)
        return np.concatenate(parts, axis=None).reshape(-1, width), shown
