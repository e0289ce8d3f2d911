"""A face within an image, and its view in the standard frame at any pose."""

from typing import NamedTuple

import cv2
import numpy as np

from sparseface.vision.images import grey, resize
from sparseface.vision.landmarks import moved, scaling

Box = tuple[int, int, int, int]  # x, y, width, height
FRAME = (192, 160)
MARGIN = 0.4  # of the box, on each side
LARGEST_BOX = 256
SMALLEST_BOX = 8
LEAST_CONTRAST = 3  # grey levels
UPRIGHT = np.eye(3)


class Detection(NamedTuple):
    box: Box
    landmarks: np.ndarray | None = None
    """(5, 2), if YuNet found the face."""
    confidence: float = 1.0

    def mapped(self, matrix: np.ndarray) -> "Detection":
        """The same in an image that is resized, shifted or turned by right angles."""
        x, y, width, height = self.box
        corners = moved(np.array([(x, y), (x + width, y + height)]) - 0.5, matrix) + 0.5
        x, y, width, height = np.rint([*corners.min(axis=0), *np.ptp(corners, axis=0)]).astype(int).tolist()
        landmarks = None if self.landmarks is None else moved(self.landmarks, matrix)
        return Detection((x, y, max(width, 1), max(height, 1)), landmarks, self.confidence)


class Face(NamedTuple):
    """What is kept of a face: bounded in size, and with a margin around its box unless it came cropped."""

    pixels: np.ndarray
    detection: Detection

    @property
    def box(self) -> Box:
        return self.detection.box

    @property
    def cropped(self) -> bool:
        return self.detection.landmarks is None and self.box == everything(self.pixels)


def everything(pixels: np.ndarray) -> Box:
    return 0, 0, pixels.shape[1], pixels.shape[0]


def overlap(first: Box, second: Box) -> float:
    """The share of the smaller box that lies in the other."""
    across, down = (min(first[k] + first[k + 2], second[k] + second[k + 2]) - max(first[k], second[k]) for k in (0, 1))
    return max(across, 0) * max(down, 0) / min(first[2] * first[3], second[2] * second[3])


def whole(pixels: np.ndarray) -> Face:
    return cut(pixels, Detection(everything(pixels)))[0]


def cut(pixels: np.ndarray, detection: Detection) -> tuple[Face, np.ndarray]:
    """The face, and the map from its pixels back to the image's."""
    x, y, width, height = detection.box
    left, top = max(0, x - round(MARGIN * width)), max(0, y - round(MARGIN * height))
    part = pixels[top : y + height + round(MARGIN * height), left : x + width + round(MARGIN * width)]
    factor = min(1, LARGEST_BOX / max(width, height))
    kept = resize(part, (max(1, round(factor * part.shape[0])), max(1, round(factor * part.shape[1]))))
    back = pose(right=left, down=top) @ scaling(kept.shape, part.shape)
    return Face(kept.copy(), detection.mapped(np.linalg.inv(back))), back


def is_blank(face: Face) -> bool:
    x, y, width, height = face.box
    inside = grey(face.pixels)[max(y, 0) : y + height, max(x, 0) : x + width]
    return min(inside.shape) < SMALLEST_BOX or inside.max() - inside.min() < LEAST_CONTRAST


def pose(degrees: float = 0, zoom: float = 1, right: float = 0, down: float = 0) -> np.ndarray:
    """The 3x3 map from the frame to where its pixels lie in a face that is so turned, zoomed and shifted."""
    matrix = np.eye(3)
    matrix[:2] = cv2.getRotationMatrix2D(((FRAME[1] - 1) / 2, (FRAME[0] - 1) / 2), float(degrees), float(zoom))
    matrix[:2, 2] += right, down
    return matrix


def to_frame(box: Box) -> np.ndarray:
    """The map from a face's pixels to the frame, which its ``box`` fills."""
    return scaling((box[3], box[2]), FRAME) @ pose(right=-box[0], down=-box[1])


def warp(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Sample ``pixels`` at ``matrix`` times each place in the frame. Outside is black, which yields no features."""
    return cv2.warpAffine(pixels, matrix[:2], FRAME[::-1], flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP)


class Framer:
    """Shows one face in the frame, in float32 grey, at any pose."""

    def __init__(self, face: Face) -> None:
        pixels, (x, y, width, height) = grey(face.pixels).astype(np.float32), face.box
        shape = max(round(pixels.shape[0] * FRAME[0] / height), 1), max(round(pixels.shape[1] * FRAME[1] / width), 1)
        self._scaled = cv2.resize(pixels, shape[::-1], interpolation=cv2.INTER_CUBIC)
        self._corner = pose(right=round(x * FRAME[1] / width), down=round(y * FRAME[0] / height))
        self._fills = face.box == everything(pixels)

    def __call__(self, at: np.ndarray = UPRIGHT) -> np.ndarray:
        return self._scaled if at is UPRIGHT and self._fills else warp(self._scaled, self._corner @ at)
