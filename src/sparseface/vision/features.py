"""Gradient directions at two scales.

A pixel gives ``cos(k t)`` and ``sin(k t)`` of its gradient's angle ``t``. Without the magnitude, light
changes little, and an occluder adds only noise that averages to zero; even ``k`` survive the sign flips of
hard light. A map is int8, (rows, columns, channels).
"""

from typing import NamedTuple

import cv2
import numpy as np

from sparseface.solvers.kernels.lanes import allocating, kernel
from sparseface.vision.filters import Filter, filtered, near, separable

FRAME = (192, 160)
FINE_SHAPE, FINE_CELL, FINE_TILE = (96, 80, 4), 2, 8
COARSE_SHAPE, COARSE_CELL, COARSE_TILE = (24, 20, 8), 8, 4
FINE_RMS, COARSE_GAIN = 28, 140


class Features(NamedTuple):
    fine: np.ndarray
    """Skin texture: k = 1, 2 over 2x2 pixels, less its blur, each tile scaled to ``FINE_RMS``."""
    coarse: np.ndarray
    """Shape: k = 1 to 4, pooled by a Gaussian onto 8x8 pixels."""


def _pooling(cells: int) -> np.ndarray:
    weights = np.exp(-0.5 * ((np.arange(4 * cells) - 4 * np.arange(cells)[:, None] - 1.5) / 2) ** 2)
    weights[weights < 1e-8] = 0  # else denormal numbers slow the products
    return weights / weights.sum(axis=1, keepdims=True)


def _blurring(size: int) -> np.ndarray:
    return cv2.GaussianBlur(np.eye(size, dtype=np.float32), (1, 13), 3)


_POOL = separable(COARSE_GAIN * _pooling(COARSE_SHAPE[0]), _pooling(COARSE_SHAPE[1]), 10)
_BLUR = separable(_blurring(FINE_SHAPE[0]), _blurring(FINE_SHAPE[1]), 6)


def extract(frame: np.ndarray) -> Features:
    """From a float32 grey face of shape ``FRAME``."""
    return Features(*_extract(np.ascontiguousarray(frame, np.float32), _POOL, _BLUR))


def mirror(coarse: np.ndarray) -> np.ndarray:
    """The coarse features of the mirror image, in which ``t`` becomes ``pi - t``."""
    flipped = np.ascontiguousarray(coarse).view(np.int64)[..., ::-1, :].copy().view(np.int8)  # a cell at a time
    flipped *= np.tile(np.array([-1, 1, 1, -1, -1, 1, 1, -1], np.int8), (*COARSE_SHAPE[:2], 1))
    return flipped


def despeckle(image: np.ndarray) -> np.ndarray:
    """Where many pixels are wild, rebuild the image from those near the local mode; else return it."""
    if np.count_nonzero(cv2.absdiff(image, cv2.medianBlur(image, 3)) > 50) < 0.08 * image.size:
        return image
    values, mode = image.astype(np.float32), cv2.medianBlur(image, 7).astype(np.float32)
    for tolerance, reach in (50, 3), (35, 3), (25, 2.5), (20, 2), (15, 1.6), (12, 1.3), (12, 1):
        weights = np.exp(-0.5 * np.minimum(((values - mode) / tolerance) ** 2, 50))
        total = cv2.GaussianBlur(weights * values, (0, 0), reach) + 0.01 * mode
        mode = total / (cv2.GaussianBlur(weights, (0, 0), reach) + 0.01)
    return mode


@kernel
def _extract(frame: np.ndarray, pool: Filter, blur: Filter) -> tuple[np.ndarray, np.ndarray]:
    flat, coarse = _flat(frame), np.empty(COARSE_SHAPE, np.int8)
    planes = _directions(frame, flat)
    for k in range(len(planes)):
        pooled = filtered(planes[k], pool)
        for y in range(COARSE_SHAPE[0]):
            for x in range(COARSE_SHAPE[1]):
                coarse[y, x, k] = np.int8(min(max(np.rint(pooled[y, x]), -127), 127))
    for k in range(FINE_SHAPE[2]):
        blurred = filtered(planes[k], blur)
        for y in range(FINE_SHAPE[0]):
            for x in range(FINE_SHAPE[1]):
                planes[k, y, x] -= blurred[y, x]
    return _scale_tiles(planes, flat), coarse


@allocating
def _flat(frame: np.ndarray) -> np.ndarray:
    """In and near 11x11 squares of one grey level, whose outline (a bar, a rotated corner) strangers would share."""
    levels, varied = np.empty(FRAME, np.uint8), np.zeros(FRAME, np.uint8)
    for y in range(FRAME[0]):
        for x in range(FRAME[1]):
            levels[y, x] = np.int32(min(np.rint(abs(frame[y, x])), np.float32(255)))
    for y in range(FRAME[0] - 1):
        for x in range(FRAME[1] - 1):
            own = levels[y, x]
            varied[y, x] = (own != levels[y, x + 1]) | (own != levels[y + 1, x]) | (own != levels[y + 1, x + 1])
    plain = near(varied, 5, 4)
    for y in range(FRAME[0]):
        for x in range(FRAME[1]):
            plain[y, x] ^= 1
    return near(plain, 9, 9)


@allocating
def _directions(frame: np.ndarray, flat: np.ndarray) -> np.ndarray:
    height, width = flat.shape
    planes, row = np.empty((8, height // 2, width // 2), np.float32), np.zeros(8 * FRAME[1], np.float32)
    step, quarter, tiny = FRAME[1], np.float32(0.25), np.float32(1e-6)
    slopes = np.zeros(width, np.float32)  # at the border, a gradient across it is taken as zero
    for y in range(height):
        above, below = (y - 1, y + 1) if 0 < y < height - 1 else (y, y)
        for x in range(width - 2):
            slopes[x + 1] = frame[y, x + 2] - frame[y, x]
        for x in range(width):
            across, down = slopes[x], frame[np.uint64(below), x] - frame[np.uint64(above), x]
            length = np.sqrt(across * across + down * down) + tiny
            c1, s1 = across / length, down / length
            c2, s2 = c1 * c1 - s1 * s1, c1 * s1 + c1 * s1
            # Gradients well under one grey level come from interpolation.
            weight = quarter * length / (length + np.float32(0.3)) * np.float32(flat[y, x] == 0)
            row[x] += weight * c1
            row[step + x] += weight * s1
            row[2 * step + x] += weight * c2
            row[3 * step + x] += weight * s2
            row[4 * step + x] += weight * (c2 * c1 - s2 * s1)
            row[5 * step + x] += weight * (s2 * c1 + c2 * s1)
            row[6 * step + x] += weight * (c2 * c2 - s2 * s2)
            row[7 * step + x] += weight * (c2 * s2 + c2 * s2)
        if y % 2:
            for k in range(8):
                for x in range(width // 2):
                    planes[k, y // 2, x] = row[k * step + 2 * x] + row[k * step + 2 * x + 1]
            for x in range(len(row)):
                row[x] = 0
    return planes


@allocating
def _scale_tiles(planes: np.ndarray, flat: np.ndarray) -> np.ndarray:
    fine = np.zeros(FINE_SHAPE, np.int8)
    for top in range(0, FINE_SHAPE[0], FINE_TILE):
        energy = np.zeros(FINE_SHAPE[1], np.float32)
        for y in range(top, top + FINE_TILE):
            for k in range(4):
                for x in range(len(energy)):
                    planes[k, y, x] *= np.float32(flat[y * 2, x * 2] == 0)
                    energy[x] += planes[k, y, x] ** 2
        for left in range(0, len(energy), FINE_TILE):
            mean = 0.0
            for x in range(left, left + FINE_TILE):
                mean += energy[x] / (4 * FINE_TILE**2)
            for x in range(left, left + FINE_TILE):
                energy[x] = FINE_RMS / max(np.sqrt(mean), 0.15)  # a nearly empty tile stays weak
        for y in range(top, top + FINE_TILE):
            for x in range(len(energy)):
                for k in range(4):
                    fine[y, x, k] = np.int8(min(max(np.rint(planes[k, y, x] * energy[x]), -127), 127))
    return fine
