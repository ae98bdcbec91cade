"""Which parts of a scene have changed since they were last searched."""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import cv2
import numpy as np

from visaged.capture.picture import VideoPicture
from visaged.capture.pixels import median_of, resized
from visaged.records import Box, Pixels
from visaged.settings.recognition import Polygon

_CELLS_A_FACE = 5  # across the smallest face
_MOST_GAIN = 1.25
# Grey levels, in the mean of a cell. Sensor noise averages out below them. In the dark all contrast is low.
_CHANGE, _CHANGE_IN_THE_DARK = 10, 3
_BLACK, _LIT = 16, 60  # grey levels
_DAWN = 1.5  # a dim scene that has brightened this much since it was last searched whole may show someone
_PATCH = np.ones((2, 2), np.uint8)
_FEWEST_CELLS = 3
_PERSON_CELLS = 3 * _CELLS_A_FACE**2  # a head and shoulders; a clock drawn on the picture changes less
_MOST_REGIONS = 6
_REACH = np.ones((_CELLS_A_FACE + 4,) * 2, np.uint8)


class Motion:
    """Compares with the last search, not the last frame, so that slow change adds up until it is seen."""

    def __init__(
        self, bounds: Box, min_face: float, zones: Sequence[Polygon], masks: Sequence[Polygon]
    ) -> None:
        self.bounds = bounds
        self._size = width, height = tuple(
            max(1, round(side * _CELLS_A_FACE / min_face)) for side in bounds[2:]
        )
        self._cell = bounds.width / width, bounds.height / height
        self._watched = np.full((height, width), 0 if zones else 1, np.uint8)
        for polygons, value in ((zones, 1), (masks, 0)):
            for polygon in polygons:
                corners = np.array(polygon) * (width, height) - 0.5
                cv2.fillPoly(self._watched, [corners.round().astype(np.int32)], value)
        self._searched: Pixels | None = None
        self._dimmest = 0.0  # the scene's light since it was last searched whole

    def watches(self, face: Box) -> bool:
        column, row = (
            min(max(0, int(place / cell)), count - 1)
            for place, cell, count in zip(face.centre, self._cell, self._size, strict=True)
        )
        return bool(self._watched[row, column])

    def compare(self, picture: VideoPicture) -> "Change":
        cells = resized(picture.luma, *self._size)
        light = max(cv2.mean(cells)[0] - _BLACK, 1)
        self._dimmest = min(self._dimmest, light)
        if self._searched is None or (self._dimmest < _LIT and light > _DAWN * self._dimmest + 2):
            return Change(cells, self._watched, self._cell, light)
        # Auto-exposure scales every cell that is not already white, and is no movement.
        gain = median_of((cells[::4, ::4] + 1.0) / (self._searched[::4, ::4] + 1.0))
        exposed = cv2.convertScaleAbs(self._searched, alpha=min(max(gain, 1 / _MOST_GAIN), _MOST_GAIN))
        darkest, brightest = cv2.min(exposed, self._searched), cv2.max(exposed, self._searched)
        expected = cast(Pixels, cv2.min(cv2.max(cells, darkest), brightest))
        least = min(_CHANGE, max(_CHANGE_IN_THE_DARK, _CHANGE * 2 * light / _LIT))
        changed = (cv2.absdiff(cells, expected) > least) & self._watched
        # An edge that trembles changes a line of cells, and a face a patch of them.
        change = Change(expected, cast(Pixels, cv2.erode(changed, _PATCH)), self._cell)
        if change.count >= _FEWEST_CELLS:
            cv2.copyTo(cells, changed, expected)
        return change

    def accept(self, change: "Change") -> None:
        """Takes the changed cells as searched."""
        self._searched, self._dimmest = change.baseline, change.light or self._dimmest


class Change:
    def __init__(
        self, baseline: Pixels, changed: Pixels, cell: tuple[float, float], light: float | None = None
    ) -> None:
        self.light = light  # given where nothing moved, but the whole scene is new or newly lit
        self.baseline = baseline  # what later pictures are compared with, once this one has been searched
        self.changed = changed
        self.count = cv2.countNonZero(changed)
        self.is_large = self.count >= _PERSON_CELLS and light is None
        self._cell = cell

    @cached_property
    def regions(self) -> list[Box]:
        """Boxes, in source pixels, that hold every change with room for the face that it may be part of."""
        if self.count < _FEWEST_CELLS:
            return []
        spread = cv2.dilate(self.changed, _REACH)
        outlines, _ = cv2.findContours(spread, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        boxes = [Box(*cv2.boundingRect(outline)) for outline in outlines]
        boxes = [box for box in boxes if self._count_in(box) >= _FEWEST_CELLS]
        if len(boxes) > 1:
            corners = np.array([[(x, y), (x + width - 1, y + height - 1)] for x, y, width, height in boxes])
            hull = Box(*cv2.boundingRect(corners.reshape(-1, 2)))
            if len(boxes) > _MOST_REGIONS or sum(box.grown(_CELLS_A_FACE).area for box in boxes) > hull.area:
                boxes = [hull]
        across, down = self._cell
        return [Box(x * across, y * down, width * across, height * down) for x, y, width, height in boxes]

    def beyond(self, boxes: Sequence[Box]) -> list[Box]:
        """The regions of change that lie outside the boxes, if there is as much of it as a person makes."""
        rest = self.changed.copy()
        for box in boxes:
            cv2.rectangle(rest, box.scaled(1 / self._cell[0], 1 / self._cell[1]).rounded(), 0, cv2.FILLED)
        change = Change(self.baseline, rest, self._cell)
        return change.regions if change.is_large else []

    def _count_in(self, box: Box) -> int:
        x, y, width, height = box.rounded()
        return cv2.countNonZero(self.changed[y : y + height, x : x + width])
