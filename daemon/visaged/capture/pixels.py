"""Cutting and resizing arrays of pixels, cheaply."""

import math
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from visaged.records import Box, Floats, Picture, Pixels

_LEVELS = np.arange(256)
_LEAST_GAIN, _MOST_GAIN = 1.3, 10


def resized(image: Pixels, width: int, height: int) -> Pixels:
    """Halves while the picture is far too large, which is quick and does not alias, then interpolates."""
    while min(image.shape[1] / width, image.shape[0] / height) >= 3:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        even = image[: 2 * rows, : 2 * columns]
        image = cast(Pixels, cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA))
    return cast(Pixels, cv2.resize(image, (width, height)))


def snapped(region: Box, bounds: Box, grid: int = 1) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of `region`, on a grid, inside `bounds` and never empty."""

    def span(start: float, length: float, limit: float) -> tuple[int, int]:
        cells = max(1, int(limit) // grid)
        first = min(max(0, math.floor(start / grid)), cells - 1)
        return first * grid, min(max(first + 1, math.ceil((start + length) / grid)), cells) * grid

    left, right = span(region.x, region.width, bounds.width)
    top, bottom = span(region.y, region.height, bounds.height)
    return left, top, right, bottom


@dataclass(frozen=True, eq=False)
class Still:
    """A `Picture` that is already an array."""

    image: Pixels

    @property
    def bounds(self) -> Box:
        return Box(0, 0, self.image.shape[1], self.image.shape[0])

    @property
    def is_grey(self) -> bool:
        planes = cast(Pixels, cv2.cvtColor(whole(self, 256), cv2.COLOR_BGR2YCrCb))
        return lacks_colour(planes[..., 1], planes[..., 2])

    def cut(self, region: Box, scale: float) -> tuple[Pixels, Box]:
        left, top, right, bottom = snapped(region, self.bounds)
        shown = Box(left, top, right - left, bottom - top)
        width, height = max(1, round(shown.width * scale)), max(1, round(shown.height * scale))
        return resized(self.image[top:bottom, left:right], width, height), shown

    def shrunk(self, side: int) -> "Still":
        return Still(self.cut(self.bounds, min(1, side / max(self.bounds[2:])))[0])


def median_of(values: NDArray[Any]) -> float:
    """As `np.median`, whose overhead is several times the work on arrays this small."""
    low, high = (values.size - 1) // 2, values.size // 2
    parted = np.partition(values, (low, high), axis=None)
    return (float(parted[low]) + float(parted[high])) / 2


def lacks_colour(*chroma: Pixels) -> bool:
    """Whether a picture is of one hue, as under infrared light, but for a caption or a lamp."""
    samples = [plane[:: 1 + len(plane) // 32, :: 1 + plane.shape[1] // 32] for plane in chroma]
    coloured = np.logical_or.reduce([abs(each - median_of(each)) > 2 for each in samples])
    return bool(np.count_nonzero(coloured) < 0.05 * coloured.size)


def lifted(image: Pixels, level: float, wanted: float = 80) -> Pixels:
    """Brightens an image whose subject is at `level`. Highlights are compressed, so none is lost."""
    gain = min(wanted / (level + 1), _MOST_GAIN)
    if gain < _LEAST_GAIN:
        return image
    return cast(
        Pixels, cv2.LUT(image, (255 * gain * _LEVELS / (255 + (gain - 1) * _LEVELS)).astype(np.uint8))
    )


class View:
    """A region as a detector is shown it, lifted if it is dim, and the way back to source pixels."""

    def __init__(
        self, picture: Picture, region: Box, scale: float, roll: float = 0, stretch: float = 1
    ) -> None:
        """What leans clockwise by `roll` degrees is set upright, and then widened by `stretch`."""
        image, shown = picture.cut(region, scale)
        self.image = lifted(image, median_of(image[::4, ::4, 1]))
        size = np.array(self.image.shape[1::-1])
        pixel = np.divide(shown[2:], size)
        self._matrix, self._origin = np.diag(pixel), np.array(shown[:2])
        self._sideways, self._stretch = is_sideways(roll), np.array([stretch**0.5, stretch**-0.5])
        self._box_scale = (pixel[::-1] if self._sideways else pixel) / self._stretch
        if roll or stretch != 1:
            cos, sin = math.cos(math.radians(roll)), math.sin(math.radians(roll))
            warp = np.diag(self._stretch) @ [[cos, sin], [-sin, cos]]
            canvas = (np.abs(warp) @ size).round().clip(1).astype(int)
            shift = (canvas - 1) / 2 - warp @ (size - 1) / 2
            self.image = cast(Pixels, cv2.warpAffine(self.image, np.c_[warp, shift], canvas.tolist()))
            self._matrix = self._matrix @ np.linalg.inv(warp)
            self._origin = self._origin - self._matrix @ shift

    def in_source(self, points: Floats) -> Floats:
        return np.asarray(points @ self._matrix.T + self._origin, np.float32)

    def box_in_source(self, box: Box) -> Box:
        """Of the same size about the same centre, and turned by whole quarters only."""
        x, y = (self._matrix @ box.centre + self._origin).tolist()
        width, height = (self._box_scale * box[2:]).tolist()[:: -1 if self._sideways else 1]
        return Box(x - width / 2, y - height / 2, width, height)


def is_sideways(roll: float) -> bool:
    return round(roll / 90) % 2 == 1


def whole(picture: Picture, max_width: int | None = None) -> Pixels:
    return picture.cut(picture.bounds, min(1, max_width / picture.bounds.width) if max_width else 1)[0]
