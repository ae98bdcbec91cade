"""Which parts of a scene have changed since they were last searched."""

from collections.abc import Sequence

import cv2
import numpy as np

from visaged.capture.picture import VideoPicture
from visaged.pixels import resized
from visaged.records import Box, Pixels
from visaged.settings.recognition import Polygon

_CELLS_A_FACE = 5  # across the smallest face
_CHANGE = 8  # grey levels, in the mean of a cell; sensor noise averages out far below that
_FEWEST_CELLS = 4
_PERSON_CELLS = 4 * _CELLS_A_FACE**2  # a head and shoulders; a clock drawn on the picture changes less
_MOST_REGIONS = 6
_REACH = np.ones((_CELLS_A_FACE + 2,) * 2, np.uint8)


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

    def watches(self, face: Box) -> bool:
        cell = np.clip(np.divide(face.centre, self._cell).astype(int), 0, np.subtract(self._size, 1))
        return bool(self._watched[cell[1], cell[0]])

    def compare(self, picture: VideoPicture) -> "Change":
        cells = resized(picture.luma, *self._size)
        if self._searched is None:
            self._searched = cells ^ np.uint8(128)  # at first, everything is new
        changed = (cv2.absdiff(cells, self._searched) > _CHANGE) & self._watched
        return Change(cells, changed.astype(np.uint8), self._cell)

    def accept(self, change: "Change") -> None:
        """Takes the changed cells as searched."""
        assert self._searched is not None
        if change.count >= _FEWEST_CELLS:
            cv2.copyTo(change.cells, change.changed, self._searched)


class Change:
    def __init__(self, cells: Pixels, changed: Pixels, cell: tuple[float, float]) -> None:
        self.cells = cells
        self.changed = changed
        self.count = cv2.countNonZero(changed)
        self._cell = cell

    @property
    def is_large(self) -> bool:
        return self.count >= _PERSON_CELLS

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

    def _count_in(self, box: Box) -> int:
        x, y, width, height = box.rounded()
        return cv2.countNonZero(self.changed[y : y + height, x : x + width])
