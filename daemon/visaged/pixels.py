"""Cutting and resizing arrays of pixels, cheaply."""

import math
from dataclasses import dataclass
from typing import cast

import cv2

from visaged.records import Box, Picture, Pixels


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

    def cut(self, region: Box, scale: float) -> tuple[Pixels, Box]:
        left, top, right, bottom = snapped(region, self.bounds)
        shown = Box(left, top, right - left, bottom - top)
        width, height = max(1, round(shown.width * scale)), max(1, round(shown.height * scale))
        return resized(self.image[top:bottom, left:right], width, height), shown


def whole(picture: Picture, max_width: int | None = None) -> Pixels:
    return picture.cut(picture.bounds, min(1, max_width / picture.bounds.width) if max_width else 1)[0]
