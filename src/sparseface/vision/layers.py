"""The layers that both networks are made of. Maps are (height, width, channels), with channels in multiples of 16.

With the channels last and each activation fused into its convolution, they beat OpenCV's, most of all with AVX-512.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np
from llvmlite.binding import get_host_cpu_features

from sparseface.lanes import Lanes, inlined, kernel, load, maximum, multiply_add, registers, splat, store, to_float32

LANE = 16  # channels that are computed at once
_FEATURES = get_host_cpu_features()
# Cells that are computed at once. AVX2's registers hold 6; 7 and 4 divide the width of the networks' maps.
_TILE, _FULL_TILE = 7 if _FEATURES.get("avx512f") else 6, 4
_BLOCK_VALUES = 2**16  # of the input, which stay in the cache while every output channel reads them
# Inputs; with fewer, rounding them costs as much as it saves. Only x86 multiplies pairs in one instruction.
_ROUNDED_FROM = 128 if _FEATURES.get("sse2") else np.inf
_LENGTH = 32_000  # of a rounded vector: its numbers fit in int16, and any sum of products of two in int32


class Layer(NamedTuple):
    """A convolution and a leaky activation."""

    weights: np.ndarray
    """(inputs, channels). The inputs of a 3x3 convolution go by row, then column, then colour."""
    constants: np.ndarray
    """For each channel, the bias, and the slope below zero: 0 is ReLU, and 1 no activation."""

    @classmethod
    def of(cls, weights: np.ndarray, bias: np.ndarray, slope: np.ndarray | float) -> Self:
        """From weights with the output channels first, as ONNX has them."""
        if weights.size == 27 * len(weights):
            weights = weights.reshape(-1, 3, 9).swapaxes(1, 2)
        constants = np.array([bias, np.broadcast_to(slope, bias.shape)], np.float32)
        return cls(np.ascontiguousarray(weights.reshape(len(bias), -1).T, np.float32), constants)


class Pointwise:
    """A 1x1 convolution, with the weights of each ``LANE`` of outputs side by side in memory."""

    def __init__(self, layer: Layer) -> None:
        weights, units = _factors(np.ascontiguousarray(layer.weights.T))
        self.constants = layer.constants if units is None else np.vstack([layer.constants, units])
        self.packed = weights.reshape(-1, LANE, weights.shape[1]).swapaxes(1, 2).copy().reshape(-1, LANE)

    def __call__(self, maps: np.ndarray) -> np.ndarray:
        height, width, _ = maps.shape
        cells = _cells(maps) if height * width >= _TILE else np.resize(maps, (_TILE, maps.shape[2]))
        out = np.empty((len(cells), self.constants.shape[1]), np.float32)
        _pointwise(*_factors(cells), self.packed, self.constants, out)
        return out[: height * width].reshape(height, width, -1)


def depthwise(maps: np.ndarray, layer: Layer, stride: int = 1) -> np.ndarray:
    """A 3x3 convolution of each channel by itself."""
    height, width, channels = maps.shape
    out = np.empty((height // stride, width // stride, channels), np.float32)
    _depthwise(_cells(maps), height, width, stride, *layer, _cells(out))
    return out


def full(image: np.ndarray, layer: Layer, stride: int = 1) -> np.ndarray:
    """A 3x3 convolution of a float32 image of three colours."""
    bordered = cv2.copyMakeBorder(image, 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    out = np.empty((len(image) // stride, image.shape[1] // stride, layer.weights.shape[1]), np.float32)
    _full(bordered.reshape(len(bordered), -1), stride, *layer, _cells(out))
    return out


def pooled(maps: np.ndarray) -> np.ndarray:
    """The maximum of each 2x2 cells."""
    height, width, channels = maps.shape
    out = np.empty((height // 2, width // 2, channels), np.float32)
    _pooled(_cells(maps), width, _cells(out))
    return out


def _cells(maps: np.ndarray) -> np.ndarray:
    return maps.reshape(-1, maps.shape[2])


def _factors(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Long vectors become pairs of int16 in an int32, and a unit each: x86 multiplies twice as many of those."""
    if vectors.shape[1] < _ROUNDED_FROM:
        return vectors, None
    rounded, units = np.empty(vectors.shape, np.int16), np.empty(len(vectors), np.float32)
    _round(vectors, rounded, units)
    return rounded.view(np.int32), units


@inlined
def _activated(values: Lanes, slopes: Lanes) -> Lanes:
    positive = maximum(values, splat(np.float32(0)))
    return positive + slopes * (values - positive)


@kernel
def _round(vectors: np.ndarray, out: np.ndarray, units: np.ndarray) -> None:
    for row in range(len(vectors)):
        energy = np.float32(1e-20)  # so that zeros have a unit
        for t in range(vectors.shape[1]):
            energy += vectors[row, t] * vectors[row, t]
        units[row] = np.sqrt(energy) / _LENGTH
        gain = np.float32(1) / units[row]
        for t in range(vectors.shape[1]):
            out[row, t] = np.int32(np.rint(vectors[row, t] * gain))


@kernel
def _pointwise(
    cells: np.ndarray, units: np.ndarray | None, packed: np.ndarray, constants: np.ndarray, out: np.ndarray
) -> None:
    count, inputs = cells.shape
    block, totals = _TILE * (1 + _BLOCK_VALUES // _TILE // inputs), registers(_TILE, cells)
    for start in range(0, count, block):
        for channel in range(0, out.shape[1], LANE):
            first = channel // LANE * inputs
            for row in range(start, min(start + block, count), _TILE):
                # A short last tile starts early. Unsigned indices are not tested for being negative.
                top = np.uint64(min(row, count - _TILE))
                for k in range(_TILE):
                    store(totals, k, 0, splat(cells.dtype.type(0)))
                for t in range(inputs):
                    weights = load(packed, first + t, 0)
                    for k in range(_TILE):
                        value = splat(cells[top + np.uint64(k), t])
                        store(totals, k, 0, multiply_add(load(totals, k, 0), value, weights))
                bias, slopes = load(constants, 0, channel), load(constants, 1, channel)
                for k in range(_TILE):
                    sums = to_float32(load(totals, k, 0))
                    if units is not None:
                        sums = sums * load(constants, 2, channel) * splat(units[top + np.uint64(k)])
                    store(out, top + np.uint64(k), channel, _activated(bias + sums, slopes))


@kernel
def _depthwise(
    cells: np.ndarray, height: int, width: int, stride: int, weights: np.ndarray, constants: np.ndarray, out: np.ndarray
) -> None:
    """Each column of three cells is read once, and adds to the outputs on its left, at it, and on its right."""
    for y in range(height // stride):
        row, first = stride * y, y * (width // stride)
        above, below = max(row - 1, 0) * width, min(row + 1, height - 1) * width
        has_above, has_below = splat(np.float32(row > 0)), splat(np.float32(row < height - 1))
        for c in range(0, cells.shape[1], LANE):
            to_right = _column(weights, 0, c, has_above, has_below)
            to_own = _column(weights, 1, c, has_above, has_below)
            to_left = _column(weights, 2, c, has_above, has_below)
            left = own = bias = load(constants, 0, c)
            slopes = load(constants, 1, c)
            for x in range(width):
                column = load(cells, above + x, c), load(cells, row * width + x, c), load(cells, below + x, c)
                if x and (x - 1) & (stride - 1) == 0:
                    store(out, first + ((x - 1) >> (stride - 1)), c, _activated(_added(left, column, to_left), slopes))
                left, own = _added(own, column, to_own), _added(bias, column, to_right)
            if stride == 1:
                store(out, first + width - 1, c, _activated(left, slopes))


@inlined
def _column(weights: np.ndarray, x: int, channel: int, has_above: Lanes, has_below: Lanes) -> Lanes:
    return (
        has_above * load(weights, x, channel),
        load(weights, 3 + x, channel),
        has_below * load(weights, 6 + x, channel),
    )


@inlined
def _added(total: Lanes, values: Lanes, weights: Lanes) -> Lanes:
    return total + values[0] * weights[0] + values[1] * weights[1] + values[2] * weights[2]


@kernel
def _full(image: np.ndarray, stride: int, weights: np.ndarray, constants: np.ndarray, out: np.ndarray) -> None:
    """``image`` has a border, and its colours side by side in each row."""
    width, totals = (image.shape[1] // 3 - 2) // stride, registers(_FULL_TILE, image)
    for y in range((len(image) - 2) // stride):
        for x in range(0, width, _FULL_TILE):
            for channel in range(0, out.shape[1], LANE):
                for k in range(_FULL_TILE):
                    store(totals, k, 0, load(constants, 0, channel))
                for down in range(3):
                    for across in range(9):
                        taps, row = load(weights, 9 * down + across, channel), np.uint64(stride * y + down)
                        for k in range(_FULL_TILE):
                            value = splat(image[row, np.uint64(3 * stride * (x + k) + across)])
                            store(totals, k, 0, load(totals, k, 0) + value * taps)
                for k in range(_FULL_TILE):
                    store(out, y * width + x + k, channel, _activated(load(totals, k, 0), load(constants, 1, channel)))


@kernel
def _pooled(cells: np.ndarray, width: int, out: np.ndarray) -> None:
    for y in range(len(cells) // width // 2):
        for x in range(width // 2):
            top, bottom = 2 * (y * width + x), 2 * (y * width + x) + width
            for c in range(0, cells.shape[1], LANE):
                upper = maximum(load(cells, top, c), load(cells, top + 1, c))
                lower = maximum(load(cells, bottom, c), load(cells, bottom + 1, c))
                store(out, y * (width // 2) + x, c, maximum(upper, lower))
