"""Views of a signal, as (K, L) arrays of row indices. Images are flattened row by row."""

import numpy as np

from sparseface.errors import SparsefaceError

Seed = int | np.random.Generator | None


def bootstrap(m: int, K: int, L: int, seed: Seed = 0) -> np.ndarray:
    """``K`` samples of ``L`` out of ``m`` rows, drawn with replacement."""
    if min(m, K, L) < 1:
        raise SparsefaceError(f"m, K and L must be positive, not {m}, {K} and {L}")
    return np.random.default_rng(seed).integers(m, size=(K, L))


def patches(shape: tuple[int, int], size: int | tuple[int, int], K: int, seed: Seed = 0) -> np.ndarray:
    """``K`` patches at random places in an image of ``shape`` (height, width)."""
    height, width = np.broadcast_to(size, 2)
    if not (1 <= height <= shape[0] and 1 <= width <= shape[1] and K >= 1):
        raise SparsefaceError(f"cannot take {K} patches of {height}x{width} from {shape[0]}x{shape[1]} pixels")
    tops, lefts = np.random.default_rng(seed).integers([shape[0] - height + 1, shape[1] - width + 1], size=(K, 2)).T
    return _windows(shape, tops, lefts, height, width)


def tiles(shape: tuple[int, int], grid: tuple[int, int]) -> np.ndarray:
    """A ``grid`` (rows, columns) of equal tiles that cover the image; they overlap if it does not divide."""
    if not (1 <= grid[0] <= shape[0] and 1 <= grid[1] <= shape[1]):
        raise SparsefaceError(f"cannot cut {shape[0]}x{shape[1]} pixels into {grid[0]}x{grid[1]} tiles")
    height, width = -(-shape[0] // grid[0]), -(-shape[1] // grid[1])
    tops = np.linspace(0, shape[0] - height, grid[0]).round().astype(int)
    lefts = np.linspace(0, shape[1] - width, grid[1]).round().astype(int)
    return _windows(shape, tops.repeat(grid[1]), np.tile(lefts, grid[0]), height, width)


def _windows(shape: tuple[int, int], tops: np.ndarray, lefts: np.ndarray, height: int, width: int) -> np.ndarray:
    offsets = (np.arange(height)[:, None] * shape[1] + np.arange(width)).ravel()
    return (tops * shape[1] + lefts)[:, None] + offsets
