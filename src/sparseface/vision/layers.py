"""The layers that both networks are made of. Maps are (height, width, channels), with channels in multiples of 16.

With the channels last and each activation fused into its convolution, they beat OpenCV's, most of all with AVX-512.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np
from llvmlite.binding import get_host_cpu_features

from sparseface.lanes import Lanes, inlined, kernel, load, maximum, registers, splat, store

LANE = 16  # channels that are computed at once
# Cells that are computed at once. AVX2's registers hold 6; 7 and 4 divide the width of the networks' maps.
_TILE, _FULL_TILE = 7 if get_host_cpu_features().get("avx512f") else 6, 4
_BLOCK_VALUES = 2**16  # of the input, which stay in the cache while every output channel reads them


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
        inputs, self.constants = len(layer.weights), layer.constants
        self.packed = np.ascontiguousarray(layer.weights.reshape(inputs, -1, LANE).swapaxes(0, 1)).reshape(-1, LANE)

    def __call__(self, maps: np.ndarray) -> np.ndarray:
        height, width, _ = maps.shape
        cells = _cells(maps) if height * width >= _TILE else np.resize(maps, (_TILE, maps.shape[2]))
        out = np.empty((len(cells), self.constants.shape[1]), np.float32)
        _pointwise(cells, self.packed, self.constants, out)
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


@inlined
def _activated(values: Lanes, slopes: Lanes) -> Lanes:
    positive = maximum(values, splat(np.float32(0)))
    return positive + slopes * (values - positive)


@kernel
def _pointwise(cells: np.ndarray, packed: np.ndarray, constants: np.ndarray, out: np.ndarray) -> None:
    count, inputs = cells.shape
    block, totals = _TILE * (_BLOCK_VALUES // _TILE // inputs), registers(_TILE)
    for start in range(0, count, block):
        for channel in range(0, out.shape[1], LANE):
            first, slopes = channel // LANE * inputs, load(constants, 1, channel)
            for row in range(start, min(start + block, count), _TILE):
                # A short last tile starts early. Unsigned indices are not tested for being negative.
                top = np.uint64(min(row, count - _TILE))
                for k in range(_TILE):
                    store(totals, k, 0, load(constants, 0, channel))
                for t in range(inputs):
                    weights = load(packed, first + t, 0)
                    for k in range(_TILE):
                        store(totals, k, 0, load(totals, k, 0) + splat(cells[top + np.uint64(k), t]) * weights)
                for k in range(_TILE):
                    store(out, top + np.uint64(k), channel, _activated(load(totals, k, 0), slopes))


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
    width, totals = (image.shape[1] // 3 - 2) // stride, registers(_FULL_TILE)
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
