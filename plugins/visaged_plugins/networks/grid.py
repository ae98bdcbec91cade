"""The grid of a detector whose table has a row for each cell, at each of three strides in turn."""

import numpy as np

from visaged.records import Floats, Pixels

STRIDES = (8, 16, 32)


def padded_batch(image: Pixels, padding: float) -> Floats:
    """(1, 3, height, width), filled out at the right and the bottom to whole cells."""
    height, width = (side + -side % STRIDES[-1] for side in image.shape[:2])
    batch = np.full((1, 3, height, width), padding, np.float32)
    batch[0, :, : image.shape[0], : image.shape[1]] = image.transpose(2, 0, 1)
    return batch


def cells_of(rows: list[int], batch: Floats) -> tuple[Floats, Floats]:
    """For those rows of the table: each cell's column and row, and its stride."""
    cells = np.array([_cell(row, *batch.shape[2:]) for row in rows], np.float32).reshape(-1, 3)
    return cells[:, :2], cells[:, 2:]


def _cell(index: int, height: int, width: int) -> tuple[int, int, int]:
    for stride in STRIDES:
        row, column = divmod(index, width // stride)
        if row < height // stride:
            break
        index -= width * height // stride**2
    return column, row, stride
