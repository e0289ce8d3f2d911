"""A face within an image, and its view in the standard frame at any pose."""

from typing import NamedTuple

import cv2
import numpy as np

from sparseface.vision.features import FRAME, despeckle
from sparseface.vision.images import grey, resize

Box = tuple[int, int, int, int]  # x, y, width, height
MARGIN = 0.4  # of the box, on each side
LARGEST_BOX = 256
UPRIGHT = np.eye(3)


class Face(NamedTuple):
    """What is kept of a face: bounded in size, and with a margin around its ``box`` unless it came cropped."""

    pixels: np.ndarray
    box: Box
    cropped: bool


def whole(pixels: np.ndarray) -> Face:
    return cut(pixels, (0, 0, pixels.shape[1], pixels.shape[0]))._replace(cropped=True)


def cut(pixels: np.ndarray, box: Box) -> Face:
    x, y, width, height = box
    left, top = max(0, x - round(MARGIN * width)), max(0, y - round(MARGIN * height))
    part = pixels[top : y + height + round(MARGIN * height), left : x + width + round(MARGIN * width)]
    factor = min(1, LARGEST_BOX / max(width, height))
    part = resize(part, (max(1, round(factor * part.shape[0])), max(1, round(factor * part.shape[1]))))
    x, y, width, height = (round(factor * value) for value in (x - left, y - top, width, height))
    return Face(part.copy(), (x, y, max(width, 1), max(height, 1)), False)


def is_blank(face: Face) -> bool:
    x, y, width, height = face.box
    inside = grey(face.pixels)[max(y, 0) : y + height, max(x, 0) : x + width]
    return min(inside.shape) < 8 or inside.max() - inside.min() < 3


def pose(degrees: float = 0, zoom: float = 1, right: float = 0, down: float = 0) -> np.ndarray:
    """The 3x3 map from the frame to where its pixels lie in a face that is so turned, zoomed and shifted."""
    matrix = np.eye(3)
    matrix[:2] = cv2.getRotationMatrix2D(((FRAME[1] - 1) / 2, (FRAME[0] - 1) / 2), float(degrees), float(zoom))
    matrix[:2, 2] += right, down
    return matrix


def follow(box: Box, at: np.ndarray) -> Box:
    """The box, shifted and zoomed to where a pose found within it puts the face."""
    size, frame = np.array(box[2:]), np.array(FRAME[::-1])
    centre = box[:2] + size * (at[:2] @ [*((frame - 1) / 2), 1] + 0.5) / frame
    size = size * np.hypot(*at[0, :2])
    x, y, width, height = np.rint([*(centre - size / 2), *size]).astype(int).tolist()
    return x, y, width, height


def warp(pixels: np.ndarray, matrix: np.ndarray, shape: tuple[int, ...] = FRAME) -> np.ndarray:
    """Sample ``pixels`` at ``matrix`` times each output position. Outside is black, which yields no features."""
    return cv2.warpAffine(pixels, matrix[:2], (shape[1], shape[0]), flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)


class Framer:
    """Shows one face in the frame, grey and cleaned, at any pose."""

    def __init__(self, face: Face, clean: bool = True) -> None:
        pixels = grey(face.pixels)
        pixels = (despeckle(pixels) if clean else pixels).astype(np.float32)
        x, y, width, height = face.box
        shape = round(pixels.shape[0] * FRAME[0] / height), round(pixels.shape[1] * FRAME[1] / width)
        self._scaled = cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_CUBIC)
        self._corner = pose(right=round(x * FRAME[1] / width), down=round(y * FRAME[0] / height))

    def __call__(self, at: np.ndarray = UPRIGHT) -> np.ndarray:
        if at is UPRIGHT and self._scaled.shape == FRAME:
            return self._scaled
        return warp(self._scaled, self._corner @ at)
