"""Masks, sunglasses and pictures drawn on a photo, placed by the clean face's landmarks, in seeded colours.

Shapes are given in the 112x112 chip in which the eyes lie at (38, 52) and (74, 52), and the mouth at y = 92.
"""

import cv2
import numpy as np

from sparseface.experiments.scenarios import Damaged, texture
from sparseface.vision.images import grey, resize, to_bytes
from sparseface.vision.landmarks import CHIP, to_chip

_MARGIN, _ZOOM = 24, 2  # the canvas reaches past the chip, as a chin does, and has finer pixels
_Y, _X = (np.indices(((CHIP + 2 * _MARGIN) * _ZOOM,) * 2) + 0.5) / _ZOOM - _MARGIN
_MIDDLE = CHIP / 2
_FACE = (8, 16, 104, 116)  # left, top, right and bottom: ear to ear, and forehead to chin
_MASK_COLOURS = (235, 235, 235), (150, 200, 230), (25, 25, 28), (140, 205, 190)


def mask(image: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator) -> Damaged:
    """Pleated or printed cloth, from the bridge of the nose to below the chin."""
    across = abs(_X - _MIDDLE) / rng.uniform(44, 50)
    top = rng.uniform(58, 65) + rng.uniform(5, 10) * np.minimum(2 * across, 1)
    shape = (top < _Y) & (across**2.5 + (np.maximum(_Y - 78, 0) / rng.uniform(40, 46)) ** 2 < 1)
    colour = _MASK_COLOURS[rng.integers(len(_MASK_COLOURS))] if rng.random() < 0.6 else rng.integers(256, size=3)
    pleats = 1 + rng.uniform(0, 0.12) * np.sin((_Y + 6 * across**2) * rng.uniform(0.4, 0.9))
    cloth = np.multiply.outer(pleats * (1 - 0.25 * across**2), colour)
    if rng.random() < 0.3:
        cloth[resize(texture(rng, (rng.uniform(2, 6),)), shape.shape) > 140] = rng.integers(256, size=3)
    return _draw(image, landmarks, shape, cloth)


def sunglasses(image: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator) -> Damaged:
    """Opaque tinted lenses, round to square, in a frame."""
    power, width, height = rng.uniform(2, 4), rng.uniform(15, 18), rng.uniform(10, 14)
    lens = (abs(abs(_X - _MIDDLE) - 19.5) / width) ** power + (abs(_Y - 53) / height) ** power
    shape = (lens < 1) | ((abs(_Y - 48) < 1.5) & (abs(_X - _MIDDLE) < 46))
    glass = np.multiply.outer(1 + (_Y - 53) / 30, rng.uniform(5, 35) + rng.uniform(0, 25, 3))
    glass[lens > rng.uniform(0.6, 0.9)] = rng.integers(256, size=3) * rng.choice([0.1, 0.8])
    return _draw(image, landmarks, shape, glass)


def patch(
    image: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator, share: float, picture: np.ndarray
) -> Damaged:
    """A square of ``picture`` over ``share`` of the face, at a random place."""
    left, top, right, bottom = _FACE
    side = np.sqrt(share * (right - left) * (bottom - top))
    x, y = left + rng.random() * (right - left - side), top + rng.random() * (bottom - top - side)
    return _draw_picture(image, landmarks, rng, (x, y, x + side, y + side), picture)


def side(image: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator, picture: np.ndarray) -> Damaged:
    """``picture`` over the left or the right half of the face."""
    left, top, right, bottom = _FACE
    place = (left, top, _MIDDLE, bottom) if rng.random() < 0.5 else (_MIDDLE, top, right, bottom)
    return _draw_picture(image, landmarks, rng, place, picture)


def _draw_picture(
    image: np.ndarray, landmarks: np.ndarray, rng: np.random.Generator, place: tuple[float, ...], picture: np.ndarray
) -> Damaged:
    """A random part of the picture, turned and with its colours shuffled, so that no two covers are the same."""
    left, top, right, bottom = place
    shape = (left <= _X) & (right > _X) & (top <= _Y) & (bottom > _Y)
    size = round(min(picture.shape[:2]) * rng.uniform(0.5, 1))
    y, x = rng.integers(np.array(picture.shape[:2]) - size + 1)
    part = np.rot90(np.atleast_3d(picture)[y : y + size, x : x + size], int(rng.integers(4)))
    part = part[..., rng.permutation(3)] if part.shape[2] == 3 else part * rng.uniform(0.4, 1, 3)
    x, y, width, height = cv2.boundingRect(shape.astype(np.uint8))
    paint = np.zeros((*shape.shape, 3))
    paint[y : y + height, x : x + width] = resize(np.ascontiguousarray(part, np.float32), (height, width))
    return _draw(image, landmarks, shape, paint)


def _draw(image: np.ndarray, landmarks: np.ndarray, shape: np.ndarray, paint: np.ndarray) -> Damaged:
    to_canvas = _ZOOM * (to_chip(landmarks)[:2] + np.array([0, 0, _MARGIN]))
    pixel = np.hypot(*to_canvas[0, :2])  # of the photo, in the canvas: detail finer than that would alias
    layer = np.dstack([paint.clip(0, 255) * shape[..., None], shape]).astype(np.float32)
    layer = cv2.GaussianBlur(layer, (0, 0), pixel / 3)
    layer = cv2.warpAffine(layer, to_canvas, image.shape[1::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    colour, alpha = np.ascontiguousarray(layer[..., :3]), layer[..., 3]
    drawn = image * (1 - alpha[..., None]) + colour if image.ndim == 3 else image * (1 - alpha) + grey(colour)
    return Damaged(to_bytes(drawn), alpha > 0.5)
