"""Image filters that kernels can call. Threads that call OpenCV for such short work queue for the GIL."""

from typing import NamedTuple

import numpy as np

from sparseface.solvers.kernels.lanes import allocating, empty, width
from sparseface.solvers.kernels.products import product_block


class Filter(NamedTuple):
    """A separable filter, as banded float32 matrices that multiply a plane from the left and from the right."""

    down: np.ndarray
    across: np.ndarray
    step: int  # input pixels to an output pixel
    reach: int  # of the bands


def separable(down: np.ndarray, across: np.ndarray, reach: int) -> Filter:
    """From two (outputs, inputs) matrices. Rows must come in eights, and input columns in sixteens."""
    padded = np.pad(across.T, ((0, 0), (0, -len(across) % 16)))
    return Filter(down.astype(np.float32), np.ascontiguousarray(padded, np.float32), down.shape[1] // len(down), reach)


@allocating
def filtered(plane: np.ndarray, f: Filter) -> np.ndarray:
    """Its rows are padded."""
    half, out = empty(len(f.down), plane.shape[1], np.float32), empty(len(f.down), f.across.shape[1], np.float32)
    for i in range(0, len(out), 8):
        for j in range(0, half.shape[1], width(half)):
            product_block(f.down, plane, i, j, f.step * i - f.reach, f.step * (i + 8) + f.reach, half)
        for j in range(0, out.shape[1], width(out)):
            product_block(half, f.across, i, j, f.step * j - f.reach, f.step * (j + width(out)) + f.reach, out)
    return out


@allocating
def near(mask: np.ndarray, before: int, after: int) -> np.ndarray:
    """Where a uint8 ``mask`` is set within ``before`` pixels up and left, or ``after`` down and right."""
    (rows, columns), span = mask.shape, before + after + 1
    stride = columns + span
    source, merged = np.zeros((rows + span) * stride, np.uint8), np.zeros((rows + span) * stride, np.uint8)
    for y in range(rows):
        for x in range(columns):
            source[np.uint64((before + y) * stride + before) + np.uint64(x)] = mask[y, x]
    for step in 1, stride:
        covered = 1
        while covered < span:
            shift = min(covered, span - covered)
            shifted = source[shift * step :]
            for i in range(len(shifted)):
                merged[i] = source[i] | shifted[i]
            source, merged, covered = merged, source, covered + shift
    out = np.empty_like(mask)
    for y in range(rows):
        for x in range(columns):
            out[y, x] = source[np.uint64(y * stride) + np.uint64(x)]
    return out
