"""Occlusion masks on the coarse cells: the connected regions where a face disagrees with others."""

from functools import cache

import cv2
import numpy as np

from sparseface.solvers import connected_regions, grid
from sparseface.vision.correlation import COARSE_GRID, coarse_correlations, coarse_tiles
from sparseface.vision.features import COARSE_SHAPE, COARSE_TILE

CELLS = COARSE_SHAPE[:2]
_GRID, _NEIGHBOURS = grid(CELLS), np.ones((3, 3), np.uint8)
_MOST_BITS = 3  # from one cell, so that none alone makes a region
_LEAST_AGREEMENT = 0.05
_SHAPE_WINDOW, _SHAPE_SPREAD = 1.2, 0.05  # cells; and the fall in relative agreement that is worth a bit
_AGREEING = 3  # references that a cell must resemble, so that one other scarf does not excuse it
_HOLE_BITS = -1.5, 0.75  # in finding what is visible: for a cell within a region, and outside one


def local_cosines(others: np.ndarray, face: np.ndarray, sigma: float) -> np.ndarray:
    """Between (k, rows, columns, numbers) and (rows, columns, numbers), over a Gaussian window of cells."""
    down, across = _blur(CELLS[0], sigma), _blur(CELLS[1], sigma)
    pairs = (others, face), (others, others), (face, face)
    cross, theirs, own = (down @ np.einsum("...c,...c", a, b) @ across for a, b in pairs)
    return cross / np.sqrt(theirs * own + 1e-9)


def bits_of(agreement: np.ndarray, boundary: float, spread: float) -> np.ndarray:
    """Agreement counts relative to the face's best fifth; a ``spread`` under the ``boundary`` is worth a bit."""
    relative = agreement / max(np.sort(agreement, axis=None)[4 * agreement.size // 5], _LEAST_AGREEMENT)
    return np.clip((boundary - relative) / spread, -_MOST_BITS, _MOST_BITS)


def shape_bits(padded: np.ndarray, which: np.ndarray, coarse: np.ndarray, boundary: float, reach: int) -> np.ndarray:
    """Evidence that ``coarse`` resembles no three of ``padded[which]``, whose tiles may move by ``reach`` cells."""
    _, places = coarse_correlations(padded, which, coarse[None], reach)
    tiles = coarse_tiles(padded, which, places, coarse[None]).reshape(*COARSE_GRID, -1, COARSE_TILE, COARSE_TILE, 8)
    maps = tiles.transpose(2, 0, 3, 1, 4, 5).reshape(-1, *COARSE_SHAPE)
    agreement = np.sort(local_cosines(maps[:-1], maps[-1], _SHAPE_WINDOW), axis=0)[-_AGREEING:].mean(axis=0)
    return bits_of(agreement, boundary, _SHAPE_SPREAD)


def regions(bits: np.ndarray) -> np.ndarray:
    """StructOMP's connected regions. The 1 repays a cell's own cost, so that zero evidence is neutral."""
    return connected_regions(1 + bits, _GRID)


def solid_regions(bits: np.ndarray) -> np.ndarray:
    """Regions without specks, and without holes: what is visible must pay for its components too."""
    filled = ~regions(np.where(regions(bits / 2), *_HOLE_BITS))
    return cv2.morphologyEx(filled.astype(np.uint8), cv2.MORPH_OPEN, _NEIGHBOURS) > 0


def widen(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), _NEIGHBOURS) > 0


@cache
def _blur(length: int, sigma: float) -> np.ndarray:
    weights = np.exp(-0.5 * ((np.arange(length) - np.arange(length)[:, None]) / sigma) ** 2)
    return np.where(weights > 1e-8, weights, 0).astype(np.float32)  # denormal numbers are slow
