"""Gradient directions at two scales.

A pixel gives ``cos(k t)`` and ``sin(k t)`` of its gradient's angle ``t``. Without the magnitude, light
changes little, and an occluder adds only noise that averages to zero; even ``k`` survive the sign flips of
hard light. A map is int8, (rows, columns, channels).
"""

from typing import NamedTuple

import cv2
import numpy as np

from sparseface.solvers.kernels.lanes import kernel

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
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_POOL_ROWS, _POOL_COLUMNS = _pooling(COARSE_SHAPE[0]), _pooling(COARSE_SHAPE[1]).T.copy()
_NEAR, _AROUND = np.ones((11, 11), np.uint8), np.ones((19, 19), np.uint8)


def extract(frame: np.ndarray) -> Features:
    """From a float32 grey face of shape ``FRAME``."""
    # The outline of a flat area (a black bar, a corner left by rotation) would match between strangers.
    levels = cv2.convertScaleAbs(frame)
    flat = cv2.dilate(cv2.compare(cv2.erode(levels, _NEAR), cv2.dilate(levels, _NEAR), cv2.CMP_EQ), _AROUND)
    planes = _directions(cv2.copyMakeBorder(frame, 1, 1, 1, 1, cv2.BORDER_REFLECT_101), flat)
    coarse = np.moveaxis(_POOL_ROWS @ planes @ _POOL_COLUMNS, 0, -1) * COARSE_GAIN
    for plane in planes[:4]:
        plane -= cv2.GaussianBlur(plane, (13, 13), 3)
    return Features(_scale_tiles(planes, flat), np.ascontiguousarray(coarse.round().clip(-127, 127), np.int8))


def mirror(coarse: np.ndarray) -> np.ndarray:
    """The coarse features of the mirror image, in which ``t`` becomes ``pi - t``."""
    return coarse[..., ::-1, :] * np.array([-1, 1, 1, -1, -1, 1, 1, -1], np.int8)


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
def _directions(padded: np.ndarray, flat: np.ndarray) -> np.ndarray:
    height, width = flat.shape
    planes, row = np.empty((8, height // 2, width // 2), np.float32), np.zeros(8 * FRAME[1], np.float32)
    step, quarter, tiny = FRAME[1], np.float32(0.25), np.float32(1e-6)
    for y in range(height):
        for x in range(width):
            across, down = padded[y + 1, x + 2] - padded[y + 1, x], padded[y + 2, x + 1] - padded[y, x + 1]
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


@kernel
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
