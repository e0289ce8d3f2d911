"""Search a coarse map for a mean face, over turns, zooms and shifts."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from sparseface.vision.correlation import whole_products
from sparseface.vision.faces import pose
from sparseface.vision.features import COARSE_CELL, COARSE_SHAPE

TURNS, ZOOMS, SHIFT_CELLS = np.arange(-30, 31, 6), 1.1 ** np.arange(-2, 3), 4


class Placement(NamedTuple):
    pose: np.ndarray
    correlation: float


def peak(scores: np.ndarray) -> np.ndarray:
    """The index of the maximum, refined on each axis by a parabola."""
    at = [int(k) for k in np.unravel_index(scores.argmax(), scores.shape)]
    exact = np.array(at, float)
    for axis, k in enumerate(at):
        line = scores[tuple(np.s_[:] if a == axis else i for a, i in enumerate(at))][max(k - 1, 0) : k + 2].tolist()
        if len(line) == 3:
            exact[axis] += 0.5 * (line[2] - line[0]) / (2 * line[1] - line[0] - line[2] + 1e-12)
    return exact


def between(values: np.ndarray, index: float) -> float:
    return float(np.interp(index, range(len(values)), values))


class MeanFace:
    """A mean of coarse maps, at every turn and zoom."""

    def __init__(self, mean: np.ndarray, turns: np.ndarray = TURNS) -> None:
        height, width, _ = COARSE_SHAPE
        harmonics, views = np.ascontiguousarray(mean, np.float32).view(np.complex64), []
        for turn, zoom in product(turns, ZOOMS):
            matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), float(turn), zoom)
            matrix[:, 2] += SHIFT_CELLS
            # Turning an image also turns its gradients.
            turned = (harmonics * np.exp(-1j * np.radians(turn) * np.arange(1, 5))).astype(np.complex64)
            size, parts = (width + 2 * SHIFT_CELLS, height + 2 * SHIFT_CELLS), np.dsplit(turned.view(np.float32), 2)
            views.append(np.dstack([cv2.warpAffine(p.copy(), matrix, size, flags=cv2.INTER_CUBIC) for p in parts]))
        unit = np.array([view / (np.linalg.norm(view) + 1e-9) for view in views])
        self._turns, self._gain = turns, 127 / (abs(unit).max() + 1e-9)
        self._views = np.round(unit * self._gain).astype(np.int8)

    def locate(self, coarse: np.ndarray) -> Placement:
        scores = whole_products(self._views, np.arange(len(self._views)), coarse[None], SHIFT_CELLS)
        turn, zoom, down, right = peak(scores.reshape(len(self._turns), len(ZOOMS), *scores.shape[2:]))
        shift = COARSE_CELL * (SHIFT_CELLS - np.array([right, down]))
        correlation = scores.max() / self._gain / (np.linalg.norm(coarse.astype(np.float32)) + 1)
        return Placement(pose(between(self._turns, turn), between(ZOOMS, zoom), *shift), float(correlation))
