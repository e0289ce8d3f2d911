"""Correlate int8 feature maps tile by tile, in place or displaced."""

import numpy as np

from sparseface.lanes import kernel
from sparseface.vision.features import COARSE_GAIN, COARSE_SHAPE, COARSE_TILE, TEXTURE_SHAPE, TILE, TILE_RMS
from sparseface.vision.windows import ROW_BYTES, product, window

REACH = 2  # cells by which a coarse tile may move
TEXTURE_GRID = (TEXTURE_SHAPE[0] // TILE, TEXTURE_SHAPE[1] // TILE)
COARSE_GRID = (COARSE_SHAPE[0] // COARSE_TILE, COARSE_SHAPE[1] // COARSE_TILE)
COARSE_TILES = COARSE_GRID[0] * COARSE_GRID[1]
_HEIGHT = COARSE_SHAPE[0]
TILE_ENERGY = TILE * ROW_BYTES * TILE_RMS**2
WEAK_ENERGY = COARSE_TILE * ROW_BYTES * (0.08 * COARSE_GAIN) ** 2  # weaker coarse tiles are not scaled up


def pad(maps: np.ndarray, cells: int = REACH) -> np.ndarray:
    """A stack of maps with a border of zeros."""
    count, height, width, channels = maps.shape
    padded = np.zeros((count, height + 2 * cells, width + 2 * cells, channels), np.int8)
    padded[:, cells:-cells, cells:-cells] = maps
    return padded


@kernel
def tile_correlations(maps: np.ndarray, which: np.ndarray, probe: np.ndarray) -> np.ndarray:
    """(len(which), rows, columns) correlations of texture or contour tiles, with a ``probe`` stack of one map."""
    out = np.empty((len(which), maps.shape[1] // TILE, maps.shape[2] // TILE), np.float32)
    for k, photo in enumerate(which):
        for row in range(out.shape[1]):
            for column in range(out.shape[2]):
                y, x = row * TILE, column * TILE
                shared = product(window(maps, (photo, y, x), TILE), window(probe, (0, y, x), TILE))
                out[k, row, column] = shared * np.float32(1 / TILE_ENERGY)
    return out


@kernel
def texture_volume(maps: np.ndarray, photo: int, padded: np.ndarray) -> np.ndarray:
    """(coarse tiles, span, span) texture correlations, with the padded probe displaced in every way."""
    span = padded.shape[1] - TEXTURE_SHAPE[0] + 1
    out = np.zeros((COARSE_TILES, span, span), np.float32)
    for row in range(TEXTURE_GRID[0]):
        for column in range(TEXTURE_GRID[1]):
            tile, y, x = row // 2 * COARSE_GRID[1] + column // 2, row * TILE, column * TILE
            enrolled = window(maps, (photo, y, x), TILE)
            for down in range(span):
                for right in range(span):
                    shared = product(enrolled, window(padded, (0, y + down, x + right), TILE))
                    out[tile, down, right] += shared * np.float32(0.25 / TILE_ENERGY)
    return out


@kernel
def coarse_correlations(
    padded: np.ndarray, which: np.ndarray, probe: np.ndarray, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each probe tile, the best correlation in each of ``padded[which]`` within ``reach`` cells, and where."""
    best = np.full((len(which), COARSE_TILES), -2, np.float32)
    places = np.empty((len(which), COARSE_TILES, 2), np.int64)
    weak = np.float32(WEAK_ENERGY)
    for k, photo in enumerate(which):
        for tile in range(COARSE_TILES):
            here = (0, tile // COARSE_GRID[1] * COARSE_TILE, tile % COARSE_GRID[1] * COARSE_TILE)
            seen = window(probe, here, COARSE_TILE)
            own = max(product(seen, seen), weak)
            peak, where = np.float32(-1e30), (0, 0)
            for y in range(here[1] + REACH - reach, here[1] + REACH + reach + 1):
                for x in range(here[2] + REACH - reach, here[2] + REACH + reach + 1):
                    enrolled = window(padded, (photo, y, x), COARSE_TILE)
                    energy, shared = max(product(enrolled, enrolled), weak), product(seen, enrolled)
                    if shared * abs(shared) / energy > peak:
                        peak, where = shared * abs(shared) / energy, (y, x)
            best[k, tile] = np.sign(peak) * np.sqrt(abs(peak) / own)
            places[k, tile, 0], places[k, tile, 1] = where
    return best, places


@kernel
def coarse_tiles(padded: np.ndarray, which: np.ndarray, places: np.ndarray, probe: np.ndarray) -> np.ndarray:
    """(tiles, len(which) + 1, numbers): the windows at ``places`` and then the probe's, at unit norm."""
    out = np.empty((COARSE_TILES, len(which) + 1, COARSE_TILE * ROW_BYTES), np.float32)
    for tile in range(COARSE_TILES):
        for k in range(len(which) + 1):
            source, at = probe, (0, tile // COARSE_GRID[1] * COARSE_TILE, tile % COARSE_GRID[1] * COARSE_TILE)
            if k < len(which):
                source, at = padded, (which[k], places[k, tile, 0], places[k, tile, 1])
            part = window(source, at, COARSE_TILE)
            scale = np.float32(1 / np.sqrt(max(product(part, part), WEAK_ENERGY)))
            for y in range(COARSE_TILE):
                values = source[at[0], at[1] + y].reshape(-1)[at[2] * COARSE_SHAPE[2] :]
                for t in range(ROW_BYTES):
                    out[tile, k, y * ROW_BYTES + t] = values[t] * scale
    return out


@kernel
def whole_products(padded: np.ndarray, which: np.ndarray, probes: np.ndarray, reach: int) -> np.ndarray:
    """(probes, len(which), span, span) products of whole coarse maps, at each shift within ``reach`` cells."""
    span, first = 2 * reach + 1, (padded.shape[1] - COARSE_SHAPE[0]) // 2 - reach
    out = np.empty((len(probes), len(which), span, span), np.float32)
    for k, atom in enumerate(which):
        for probe in range(len(probes)):
            for down in range(span):
                for right in range(span):
                    total = np.float32(0)
                    for x in range(0, COARSE_SHAPE[1], COARSE_TILE):
                        enrolled = window(padded, (atom, first + down, first + right + x), _HEIGHT)
                        total += product(enrolled, window(probes, (probe, 0, x), _HEIGHT))
                    out[probe, k, down, right] = total
    return out
