"""Seeded damage to a face. Each function returns a new grey image and the mask of what it covered."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from sparseface.datasets import Faces
from sparseface.errors import SparsefaceError
from sparseface.solvers.samplers import Seed
from sparseface.vision.images import grey, resize

Fill = np.ndarray | int


class Damaged(NamedTuple):
    image: np.ndarray
    mask: np.ndarray


def texture(seed: Seed = 0, scales: tuple[float, ...] = (1, 2, 4, 8, 16)) -> np.ndarray:
    """A picture of nothing, with detail at each of ``scales``: the occluder when none is given."""
    rng = np.random.default_rng(seed)
    field = sum(scale * cv2.GaussianBlur(rng.standard_normal((256, 256)), (0, 0), scale) for scale in scales)
    return cv2.normalize(field, None, 0, 255, cv2.NORM_MINMAX).astype(np.uint8)


def cover(image: np.ndarray, mask: np.ndarray, fill: Fill) -> Damaged:
    """Paint ``mask`` with a grey level, or with a picture stretched over its bounding box."""
    image = grey(image)
    paint = np.full_like(image, 0 if isinstance(fill, np.ndarray) else fill)
    if isinstance(fill, np.ndarray) and mask.any():
        x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
        paint[y : y + height, x : x + width] = resize(grey(fill), (height, width))
    return Damaged(np.where(mask, paint, image), mask)


def block(image: np.ndarray, share: float, fill: Fill, seed: Seed = 0) -> Damaged:
    """A square over ``share`` of the area, at a random place; full width where a square would not fit."""
    if not 0 <= share <= 1:
        raise SparsefaceError(f"share must be between 0 and 1, not {share}")
    rows, columns = image.shape[:2]
    area = share * rows * columns
    width = min(columns, max(round(np.sqrt(area)), round(area / rows), 1))
    height = min(rows, round(area / width))
    top, left = np.random.default_rng(seed).integers([rows - height + 1, columns - width + 1])
    mask = np.zeros((rows, columns), bool)
    mask[top : top + height, left : left + width] = True
    return cover(image, mask, fill)


def other_face(image: np.ndarray, share: float, other: np.ndarray, seed: Seed = 0) -> Damaged:
    """A block that shows the same part of another face."""
    mask = block(image, share, 0, seed).mask
    return Damaged(np.where(mask, resize(grey(other), mask.shape), grey(image)), mask)


def lower_part(image: np.ndarray, share: float, fill: Fill) -> Damaged:
    return cover(image, _coordinates(image)[0] > 1 - share, fill)


def scarf(image: np.ndarray, seed: Seed = 0) -> Damaged:
    """Dark folded cloth over the mouth and chin. One seed is one scarf."""
    down, across = _coordinates(image)
    weave = texture(seed) / 255
    folds = np.sin(np.linspace(0, 22, 256)[:, None] + 7 * texture(seed, (30,)) / 255)
    return cover(image, down > 0.58 + 0.25 * (across - 0.5) ** 2, (35 + 60 * weave + 18 * folds).astype(np.uint8))


def sunglasses(image: np.ndarray, seed: Seed = 0, level: float = 0.4) -> Damaged:
    """Dark lenses centred at ``level`` of the height."""
    down, across = _coordinates(image)
    lenses = ((abs(across - 0.5) - 0.22) / 0.2) ** 4 + ((down - level) / 0.11) ** 4 < 1
    return cover(image, lenses | (abs(down - level + 0.05) < 0.015), texture(seed, (20,)) // 8)


def pixel_noise(image: np.ndarray, share: float, seed: Seed = 0) -> Damaged:
    """Replace ``share`` of the pixels by uniform noise."""
    image, rng = grey(image), np.random.default_rng(seed)
    mask = rng.permutation(image.size).reshape(image.shape) < share * image.size
    return Damaged(np.where(mask, rng.integers(256, size=image.shape, dtype=np.uint8), image), mask)


def move(
    image: np.ndarray, degrees: float = 0, shift: tuple[float, float] = (0, 0), zoom: float = 1, black: bool = True
) -> Damaged:
    """Turn anticlockwise, zoom, and shift by shares of (width, height). Corners are black or continue the edge."""
    image = grey(image)
    size = np.array(image.shape[::-1])
    matrix = cv2.getRotationMatrix2D(((size - 1) / 2).tolist(), degrees, zoom)
    matrix[:, 2] += size * shift
    border = cv2.BORDER_CONSTANT if black else cv2.BORDER_REPLICATE
    corners = cv2.warpAffine(np.ones_like(image), matrix, size.tolist()) == 0
    return Damaged(cv2.warpAffine(image, matrix, size.tolist(), borderMode=border), corners)


def misalign(image: np.ndarray, degrees: float, shift: float, zoom: float = 0, seed: Seed = 0) -> Damaged:
    """:func:`move` by random amounts up to these."""
    turn, right, down, grow = np.random.default_rng(seed).uniform(-1, 1, 4)
    return move(image, degrees * turn, (shift * right, shift * down), 1 + zoom * grow)


def plant_adversary(gallery: Faces, index: int, image: np.ndarray) -> Faces:
    """The gallery with ``image`` as one more photo of the person at ``index``."""
    return replace(gallery[np.r_[: len(gallery), index]], images=[*gallery.images, image])


def _coordinates(image: np.ndarray) -> np.ndarray:
    return (np.indices(image.shape[:2]) + 0.5) / np.reshape(image.shape[:2], (2, 1, 1))
