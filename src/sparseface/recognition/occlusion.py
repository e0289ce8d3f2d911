"""Occlusion masks on the coarse cells: the connected regions where a face disagrees with others."""

import cv2
import numpy as np

from sparseface.solvers import connected_regions, grid
from sparseface.vision.features import COARSE_CELL, COARSE_SHAPE, COARSE_TILE, FINE_CELL, extract
from sparseface.vision.images import resize
from sparseface.vision.matching import COARSE_GRID, coarse_correlations, coarse_tiles

CELLS = COARSE_SHAPE[:2]
FINE_PER_CELL = COARSE_CELL // FINE_CELL
_GRID, _NEIGHBOURS = grid(CELLS), np.ones((3, 3), np.uint8)


def _blur(length: int, sigma: float) -> np.ndarray:
    return np.exp(-0.5 * ((np.arange(length) - np.arange(length)[:, None]) / sigma) ** 2).astype(np.float32)


def _local_cosines(others: np.ndarray, face: np.ndarray, sigma: float) -> np.ndarray:
    """Between (k, rows, columns, numbers) and (rows, columns, numbers), over a Gaussian window of cells."""
    down, across = _blur(CELLS[0], sigma), _blur(CELLS[1], sigma)
    pairs = (others, face), (others, others), (face, face)
    cross, theirs, own = (down @ np.einsum("...c,...c", a, b) @ across for a, b in pairs)
    return cross / np.sqrt(theirs * own + 1e-9)


def _bits(agreement: np.ndarray, boundary: float, spread: float) -> np.ndarray:
    """Agreement counts relative to the face's best fifth; a ``spread`` under the ``boundary`` is worth a bit."""
    relative = agreement / max(np.sort(agreement, axis=None)[4 * agreement.size // 5], 0.05)
    return np.clip((boundary - relative) / spread, -3, 3)  # so that no cell alone makes a region


def shape_bits(padded: np.ndarray, which: np.ndarray, coarse: np.ndarray, boundary: float, reach: int) -> np.ndarray:
    """Evidence that ``coarse`` resembles no three of ``padded[which]``, whose tiles may move by ``reach`` cells."""
    _, places = coarse_correlations(padded, which, coarse[None], reach)
    tiles = coarse_tiles(padded, which, places, coarse[None]).reshape(*COARSE_GRID, -1, COARSE_TILE, COARSE_TILE, 8)
    maps = tiles.transpose(2, 0, 3, 1, 4, 5).reshape(-1, *COARSE_SHAPE)
    return _bits(np.sort(_local_cosines(maps[:-1], maps[-1], 1.2), axis=0)[-3:].mean(axis=0), boundary, 0.05)


def skin_bits(model: np.ndarray, fine: np.ndarray) -> np.ndarray:
    """Evidence that the skin in ``fine`` is not that of ``model``."""
    cells = np.array([model, fine], np.float32).reshape(2, CELLS[0], FINE_PER_CELL, CELLS[1], -1)
    cells = cells.swapaxes(2, 3).reshape(2, *CELLS, -1)
    return np.maximum(_bits(_local_cosines(cells[:1], cells[1], 0.6)[0], 0.3, 0.1), -2)


def relit_skin_bits(
    own: np.ndarray, anyone: np.ndarray, photos: np.ndarray, frame: np.ndarray, fine: np.ndarray
) -> np.ndarray:
    """The same, against the mix of a person's aligned ``photos`` that has the light of ``frame``.

    ``own`` and ``anyone`` are mean fine maps. Taking away the second exposes parts of another face.
    """
    visible = ~widen(solid_regions(skin_bits(own, fine)))
    visible |= visible.sum() < 8
    pixels = enlarge(visible, COARSE_CELL)
    relit = np.tensordot(np.linalg.lstsq(photos[:, pixels][:, ::7].T, frame[pixels][::7])[0], photos, 1)
    error = resize(abs(frame - relit) / (abs(frame) + abs(relit) + 20), CELLS) + 1e-4
    bits = skin_bits(own + extract(relit).fine / 2 - 1.5 * anyone, fine)
    bits += 0.6 * np.clip(np.log2(error / (2.5 * np.median(error[visible]))), -1.3, 2)
    seen, expected = resize(frame, CELLS), resize(relit, CELLS)
    lit = np.quantile(expected, 0.8)
    shadow = (seen < 0.3 * lit) & (abs(seen - expected) < 0.15 * lit)  # shows no skin, yet hides nothing
    return 1.5 * cv2.GaussianBlur(np.where(shadow, -0.5, bits), (0, 0), 0.7)


def brightness_bits(photos: list[np.ndarray], frame: np.ndarray) -> np.ndarray:
    """Evidence that ``frame`` is far darker or lighter than all ``photos``: dark lenses keep an eye's outline."""
    errors = np.array([resize(frame - photo, CELLS) for photo in photos]).reshape(len(photos), -1)
    # The offset that suits the best half of the cells, since up to half may be covered.
    ordered, half = np.sort(errors, axis=1), errors.shape[1] // 2
    start = (ordered[:, half:] - ordered[:, :half]).argmin(axis=1)
    error = abs(errors - ordered[np.arange(len(photos)), start + half // 2][:, None]).min(axis=0).reshape(CELLS)
    return np.clip((error - 12 - 2 * np.quantile(error, 0.4)) / 6, -1, 5)


def regions(bits: np.ndarray) -> np.ndarray:
    """StructOMP's connected regions. The 1 repays a cell's own cost, so that zero evidence is neutral."""
    return connected_regions(1 + bits, _GRID)


def solid_regions(bits: np.ndarray) -> np.ndarray:
    """Regions without specks, and without holes: what is visible must pay for its components too."""
    found = regions(bits / 2)
    filled = ~regions(np.where(found, -1.5, 0.75))
    return cv2.morphologyEx(filled.astype(np.uint8), cv2.MORPH_OPEN, _NEIGHBOURS) > 0


def in_pixels(frame: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The mask in pixels, its border moved by up to a cell onto the strongest edge: the occluder's own."""
    rough = (cv2.resize(cells.astype(np.float32), frame.shape[::-1]) > 0.5).astype(np.uint8)
    reach = np.ones((2 * COARSE_CELL - 1,) * 2, np.uint8)
    seeds = 2 * cv2.erode(rough, reach) + 1 - cv2.dilate(rough, reach)
    levels = cv2.cvtColor(cv2.convertScaleAbs(16 * np.sqrt(frame.clip(0))), cv2.COLOR_GRAY2BGR)
    basins = cv2.watershed(np.pad(levels, ((1, 1), (1, 1), (0, 0)), "edge"), np.pad(seeds.astype(np.int32), 1, "edge"))
    return basins[1:-1, 1:-1] == 2


def enlarge(masks: np.ndarray, factor: int) -> np.ndarray:
    return masks.repeat(factor, -2).repeat(factor, -1)


def widen(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.astype(np.uint8), _NEIGHBOURS) > 0
