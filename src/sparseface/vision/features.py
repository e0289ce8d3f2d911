"""Gradient directions at three scales: texture, contours and shape.

A pixel gives ``cos(k t)`` and ``sin(k t)`` of its gradient's angle ``t``. Without the magnitude, light
changes little, and an occluder adds only noise that averages to zero; even ``k`` survive the sign flips of
hard light. A map is int8, (rows, columns, channels).
"""

from typing import NamedTuple

import cv2
import numpy as np

from sparseface.lanes import kernel
from sparseface.vision.faces import FRAME

TEXTURE_SHAPE, TEXTURE_CELL = (96, 80, 4), 2
CONTOUR_SHAPE = (48, 40, 4)
TILE, TILE_RMS = 8, 28  # of both: cells to a tile's side, and the level to which each tile is scaled
COARSE_SHAPE, COARSE_CELL, COARSE_TILE, COARSE_GAIN = (24, 20, 8), 8, 4, 120

_FLAT = np.ones((11, 11), np.uint8)  # a square of one grey level this large is paint, not skin
_NEAR_FLAT = np.ones((19, 19), np.uint8)
_FAINT = 0.3  # grey levels; gradients well under one come from interpolation
_EMPTY_TILE = 0.15  # a tile under this RMS is not scaled up in full
# Standard deviations of Gaussians, in pixels or cells of the array that each one blurs.
_TEXTURE_SURROUND, _CONTOUR_BLUR, _CONTOUR_SURROUND, _COARSE_POOL = 3, 1.2, 1, 1
_EDGE_SURROUND = (27, 27)  # pixels of the half-size frame, against whose mean gradient an edge is weighed
_STRONGEST_EDGE = 3  # times that mean


class Maps(NamedTuple):
    texture: np.ndarray
    """Skin: k = 1, 2 over 2x2 pixels, less their surround."""
    contours: np.ndarray
    """The same on a blurred face and weighted by strength, so that no faint or fine pattern shows in it."""
    coarse: np.ndarray
    """Shape: k = 1 to 4, pooled onto 8x8 pixels."""


def extract(frame: np.ndarray) -> Maps:
    """From a float32 grey face of shape ``FRAME``."""
    # Strangers would share the outline of a flat area, such as a black bar or the corner that a turn leaves.
    flat = cv2.morphologyEx(cv2.convertScaleAbs(frame), cv2.MORPH_GRADIENT, _FLAT) == 0
    live = (1 - cv2.dilate(flat.view(np.uint8), _NEAR_FLAT)).astype(np.float32)
    half, half_live = cv2.pyrDown(frame), live[::2, ::2].copy()

    texture = _detail(_harmonics(frame, live)[0], _TEXTURE_SURROUND, half_live)

    smooth = _blur(half, _CONTOUR_BLUR)
    strength = cv2.magnitude(*(cv2.Sobel(smooth, -1, *order, ksize=1) for order in ((1, 0), (0, 1)))) * half_live
    weights = np.minimum(strength / (cv2.blur(strength, _EDGE_SURROUND) + _FAINT), _STRONGEST_EDGE)
    contours = _detail(_harmonics(smooth, weights)[0], _CONTOUR_SURROUND, live[::4, ::4].copy())

    pooled = [_blur(part, _COARSE_POOL) for part in _harmonics(half, half_live)]
    coarse = np.dstack([cv2.resize(part, COARSE_SHAPE[1::-1]) for part in pooled])
    return Maps(texture, contours, np.rint(COARSE_GAIN * coarse).astype(np.int8))


def mirror(coarse: np.ndarray) -> np.ndarray:
    """The coarse maps of mirror images, in which ``t`` becomes ``pi - t``."""
    flipped = np.ascontiguousarray(coarse).view(np.int64)[..., ::-1, :].copy().view(np.int8)  # a cell at a time
    flipped *= np.tile(np.array([-1, 1, 1, -1, -1, 1, 1, -1], np.int8), (*coarse.shape[-3:-1], 1))
    return flipped


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (2 * round(2 * sigma) + 1,) * 2, sigma)


def _detail(harmonics: np.ndarray, surround: float, live: np.ndarray) -> np.ndarray:
    return _scaled_tiles(cv2.subtract(harmonics, _blur(harmonics, surround)), live)


@kernel
def _harmonics(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(2, rows, columns, 4), over 2x2 pixels: the cosine and sine for k = 1, 2, and then for k = 3, 4."""
    height, width = image.shape
    out, row = np.empty((2, height // 2, width // 2, 4), np.float32), np.zeros((8, FRAME[1]), np.float32)
    slopes = np.zeros(width, np.float32)  # at the border, a gradient across it is taken as zero
    for y in range(height):
        above, below = (image[y - 1], image[y + 1]) if 0 < y < height - 1 else (image[y], image[y])
        for x in range(width - 2):
            slopes[x + 1] = image[y, x + 2] - image[y, x]
        for x in range(width):
            across, down = slopes[x], below[x] - above[x]
            length = np.sqrt(across * across + down * down) + np.float32(1e-6)
            c1, s1 = across / length, down / length
            c2, s2 = c1 * c1 - s1 * s1, c1 * s1 + c1 * s1
            weight = np.float32(0.25) * weights[y, x] * length / (length + np.float32(_FAINT))
            row[0, x] += weight * c1
            row[1, x] += weight * s1
            row[2, x] += weight * c2
            row[3, x] += weight * s2
            row[4, x] += weight * (c2 * c1 - s2 * s1)
            row[5, x] += weight * (s2 * c1 + c2 * s1)
            row[6, x] += weight * (c2 * c2 - s2 * s2)
            row[7, x] += weight * (c2 * s2 + c2 * s2)
        if y % 2:
            for x in range(width // 2):
                for k in range(8):
                    out[k // 4, y // 2, x, k % 4] = row[k, 2 * x] + row[k, 2 * x + 1]
            row.fill(0)
    return out


@kernel
def _scaled_tiles(detail: np.ndarray, live: np.ndarray) -> np.ndarray:
    out = np.empty(detail.shape, np.int8)
    for top in range(0, live.shape[0], TILE):
        for left in range(0, live.shape[1], TILE):
            energy = np.float32(0)
            for y in range(TILE):
                for x in range(TILE):
                    for k in range(4):
                        energy += live[top + y, left + x] * detail[top + y, left + x, k] ** 2
            gain = np.float32(TILE_RMS / max(np.sqrt(energy / (4 * TILE**2)), _EMPTY_TILE))
            for y in range(TILE):
                for x in range(TILE):
                    for k in range(4):
                        value = np.rint(gain * live[top + y, left + x] * detail[top + y, left + x, k])
                        out[top + y, left + x, k] = np.int8(min(max(value, np.float32(-127)), np.float32(127)))
    return out
