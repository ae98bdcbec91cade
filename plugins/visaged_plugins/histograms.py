"""Histograms of gradient directions: what the classic engine sees of a face."""

from functools import cache

import cv2
import numpy as np

from visaged.records import Floats

DIRECTIONS = 8
_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
# Applied to (dx, dy, length), each row answers a gradient within one bin's width of its own direction.
_TUNING = np.stack([np.cos(_ANGLES), np.sin(_ANGLES), np.full(DIRECTIONS, -np.cos(_ANGLES[1]))], 1).astype(
    np.float32
)


def gradient_histograms(grey: Floats, cells: int) -> Floats:
    """(DIRECTIONS, cells, cells) for a square picture, nearly unchanged by its brightness and contrast."""
    dx = cv2.Sobel(grey, cv2.CV_32F, 1, 0, ksize=1)
    dy = cv2.Sobel(grey, cv2.CV_32F, 0, 1, ksize=1)
    gradients = np.stack([dx, dy, cv2.magnitude(dx, dy)]).reshape(3, -1)
    votes = np.maximum(_TUNING @ gradients, 0).reshape(DIRECTIONS, *grey.shape)
    pooling = _pooling(len(grey), cells)
    histograms = pooling @ votes @ pooling.T
    energy = histograms.sum(axis=0)
    # The share of the mean keeps the noise of a flat cell from counting as much as an edge.
    shares: Floats = histograms / (energy + 0.3 * energy.mean() + 1e-6)
    return np.sqrt(shares)


@cache
def _pooling(pixels: int, cells: int) -> Floats:
    """(cells, pixels): two cells share each pixel, so that a small shift changes little."""
    positions = (np.arange(pixels) + 0.5) * cells / pixels - 0.5
    return np.asarray(np.maximum(1 - np.abs(positions - np.arange(cells)[:, None]), 0), np.float32)
