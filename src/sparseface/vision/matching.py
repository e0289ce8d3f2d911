"""Correlate int8 feature maps tile by tile, in place or displaced."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sparseface.solvers.kernels.lanes import kernel
from sparseface.vision.features import COARSE_GAIN, COARSE_SHAPE, COARSE_TILE, FINE_RMS, FINE_SHAPE, FINE_TILE

REACH = 2  # cells by which a coarse tile may move
ROW_BYTES = 32  # of a tile, at either scale
FINE_GRID = (FINE_SHAPE[0] // FINE_TILE, FINE_SHAPE[1] // FINE_TILE)
COARSE_GRID = (COARSE_SHAPE[0] // COARSE_TILE, COARSE_SHAPE[1] // COARSE_TILE)
FINE_TILES, COARSE_TILES = FINE_GRID[0] * FINE_GRID[1], COARSE_GRID[0] * COARSE_GRID[1]
FINE_ENERGY = FINE_TILE * ROW_BYTES * FINE_RMS**2
WEAK_ENERGY = COARSE_TILE * ROW_BYTES * (0.08 * COARSE_GAIN) ** 2  # weaker coarse tiles are not scaled up


@intrinsic(prefer_literal=True)
def _product(_: Any, a: Any, at: Any, b: Any, bt: Any, rows: Any) -> Any:
    """The product of two windows of ``rows`` x 32 bytes, at the index tuples ``at`` and ``bt`` of 4-D maps.

    Spelled as vectors because LLVM then uses the processor's integer dot product, and a loop does not.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        int32 = ir.IntType(32)

        def window_row(k: int, row: int) -> Any:
            array = context.make_array(signature.args[k])(context, builder, args[k])
            index = [*cgutils.unpack_tuple(builder, args[k + 1]), context.get_constant(types.intp, 0)]
            index[1] = builder.add(index[1], index[1].type(row))
            pointer = cgutils.get_item_pointer(context, builder, signature.args[k], array, index)
            loaded = builder.load(builder.bitcast(pointer, ir.VectorType(ir.IntType(8), 32).as_pointer()), align=1)
            return builder.sext(loaded, ir.VectorType(int32, 32))

        half = ir.VectorType(int32, 16)
        sums = half(None)
        for row in range(rows.literal_value):
            both = builder.mul(window_row(0, row), window_row(2, row))
            even, odd = (builder.shuffle_vector(both, both, half(list(range(k, 32, 2)))) for k in (0, 1))
            sums = builder.add(sums, builder.add(even, odd))
        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(int32, [half]), "llvm.vector.reduce.add.v16i32"
        )
        return builder.sitofp(builder.call(add, [sums]), ir.FloatType())

    index = types.UniTuple(types.intp, 3)
    return (types.float32(a, index, b, index, rows), emit) if isinstance(rows, types.IntegerLiteral) else None


def pad(maps: np.ndarray, cells: int = REACH) -> np.ndarray:
    """A stack of maps with a border of zeros."""
    count, height, width, channels = maps.shape
    padded = np.zeros((count, height + 2 * cells, width + 2 * cells, channels), np.int8)
    padded[:, cells:-cells, cells:-cells] = maps
    return padded


@kernel
def fine_correlations(maps: np.ndarray, which: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """(probes, len(which), tiles) correlations. Memory is the limit, so each map is fetched once for all probes."""
    out = np.empty((len(probes), len(which), FINE_TILES), np.float32)
    for k, photo in enumerate(which):
        for row in range(FINE_GRID[0]):
            for probe in range(len(probes)):
                for column in range(FINE_GRID[1]):
                    y, x = row * FINE_TILE, column * FINE_TILE
                    product = _product(maps, (photo, y, x), probes, (probe, y, x), FINE_TILE)
                    out[probe, k, row * FINE_GRID[1] + column] = product * np.float32(1 / FINE_ENERGY)
    return out


@kernel
def fine_volume(maps: np.ndarray, photo: int, padded: np.ndarray) -> np.ndarray:
    """(coarse tiles, span, span) fine correlations, with the padded probe displaced in every way."""
    span = padded.shape[1] - FINE_SHAPE[0] + 1
    out = np.zeros((COARSE_TILES, span, span), np.float32)
    for row in range(FINE_GRID[0]):
        for column in range(FINE_GRID[1]):
            tile, y, x = row // 2 * COARSE_GRID[1] + column // 2, row * FINE_TILE, column * FINE_TILE
            for down in range(span):
                for right in range(span):
                    product = _product(maps, (photo, y, x), padded, (0, y + down, x + right), FINE_TILE)
                    out[tile, down, right] += product * np.float32(0.25 / FINE_ENERGY)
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
            own = max(_product(probe, here, probe, here, COARSE_TILE), weak)
            peak, where = np.float32(-1e30), (0, 0)
            for y in range(here[1] + REACH - reach, here[1] + REACH + reach + 1):
                for x in range(here[2] + REACH - reach, here[2] + REACH + reach + 1):
                    energy = max(_product(padded, (photo, y, x), padded, (photo, y, x), COARSE_TILE), weak)
                    product = _product(padded, (photo, y, x), probe, here, COARSE_TILE)
                    if product * abs(product) / energy > peak:
                        peak, where = product * abs(product) / energy, (y, x)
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
            scale = np.float32(1 / np.sqrt(max(_product(source, at, source, at, COARSE_TILE), WEAK_ENERGY)))
            for y in range(COARSE_TILE):
                values = source[at[0], at[1] + y].reshape(-1)[at[2] * COARSE_SHAPE[2] :]
                for t in range(ROW_BYTES):
                    out[tile, k, y * ROW_BYTES + t] = values[t] * scale
    return out


@kernel
def whole_products(padded: np.ndarray, which: np.ndarray, probe: np.ndarray, reach: int) -> np.ndarray:
    """(len(which), span, span) products of whole coarse maps with the probe, at each shift within ``reach`` cells."""
    span, first = 2 * reach + 1, (padded.shape[1] - COARSE_SHAPE[0]) // 2 - reach
    out = np.empty((len(which), span, span), np.float32)
    for k, atom in enumerate(which):
        for down in range(span):
            for right in range(span):
                total = np.float32(0)
                for x in range(0, COARSE_SHAPE[1], COARSE_TILE):
                    total += _product(padded, (atom, first + down, first + right + x), probe, (0, 0, x), 24)
                out[k, down, right] = total
    return out
