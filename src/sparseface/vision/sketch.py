"""Gradient maps with one bit for each number of the fine ones: enough to search a large gallery for a shortlist."""

from dataclasses import dataclass
from math import prod
from typing import NamedTuple

import numpy as np

from sparseface.lanes import kernel
from sparseface.vision.faces import Face
from sparseface.vision.features import TILE
from sparseface.vision.gradients import GradientEncoder
from sparseface.vision.windows import ROW_BYTES, ones

_TILE_BITS = TILE * ROW_BYTES
_WORDS = _TILE_BITS // 64
_PER_AGREEING_BIT = np.float32(np.pi / 2 / _TILE_BITS)  # the signs of normal numbers show 2 / pi of a weak correlation


class Sketch(NamedTuple):
    """As :class:`~sparseface.vision.gradients.Gradients`, but ``texture`` and ``contours`` are ``packed`` signs."""

    texture: np.ndarray
    contours: np.ndarray
    coarse: np.ndarray
    likeness: np.ndarray
    sharpness: np.ndarray


@dataclass(frozen=True)
class SketchEncoder:
    gradients: GradientEncoder

    @property
    def key(self) -> str:
        return f"sketch-1-{self.gradients.key}"

    def encode(self, face: Face) -> Sketch:
        texture, contours, *rest = self.gradients.encode(face)
        return Sketch(packed(texture > 0), packed(contours > 0), *rest)

    def empty(self, count: int) -> Sketch:
        texture, contours, *rest = self.gradients.empty(count)
        signs = (np.empty((count, prod(maps.shape[1:]) // _TILE_BITS, _WORDS), "<u8") for maps in (texture, contours))
        return Sketch(*signs, *rest)


def packed(flags: np.ndarray) -> np.ndarray:
    """Booleans in the shape of a map, or of a stack of maps, as (..., tiles, words)."""
    *stack, rows, _, _ = flags.shape
    lines = np.packbits(flags, axis=None).view("<u4").reshape(*stack, rows // TILE, TILE, -1)
    return np.ascontiguousarray(lines.swapaxes(-1, -2)).view("<u8").reshape(*stack, -1, _WORDS)


def rough_energies(signs: np.ndarray, probe: np.ndarray, cap: float = 1.0) -> np.ndarray:
    """For each photo, the sum of the squares of its tiles' positive, capped correlations with the ``probe`` map."""
    return _energies(signs, packed(probe > 0), packed(probe != 0), np.float32(cap))


@kernel
def _energies(signs: np.ndarray, probe: np.ndarray, live: np.ndarray, cap: float) -> np.ndarray:
    out, counted = np.empty(len(signs), np.float32), np.zeros(len(probe), np.int32)
    for tile in range(len(probe)):
        for word in range(_WORDS):
            counted[tile] += ones(live[tile, word])
    correlations = np.empty(len(probe), np.float32)
    for photo in range(len(signs)):
        for tile in range(len(probe)):
            differing = 0
            for word in range(_WORDS):
                differing += ones((signs[photo, tile, word] ^ probe[tile, word]) & live[tile, word])
            correlations[tile] = np.int32(counted[tile] - 2 * differing)
        energy = np.float32(0)
        for tile in range(len(probe)):
            energy += min(max(correlations[tile] * _PER_AGREEING_BIT, np.float32(0)), cap) ** 2
        out[photo] = energy
    return out
