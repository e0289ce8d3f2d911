"""Better landmarks than a detector's first guess, above all on a covered face.

Two estimates err in different ways. YuNet, run again on the upright face, is good on any pose but is pulled by a
cover. A linear readout of its inner layers, fitted on faces with drawn covers, sees past the cover.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from sparseface.vision import networks
from sparseface.vision.landmarks import chip, mirrored, moved, to_chip

READOUT_SIDE, READOUT_ZOOM = 96, 0.55
_REDETECT_SIDE, _REDETECT_ZOOMS = 128, (0.6, 0.9)
_FARTHEST = 30  # pixels of SFace's chip; a detection whose centre is farther off is another face


class Redetection(NamedTuple):
    landmarks: np.ndarray
    confidence: float


def redetect(pixels: np.ndarray, landmarks: np.ndarray) -> Redetection:
    """YuNet's mean answer on the upright face and its mirror image, at two zooms."""
    found, confidences = [landmarks], [0.0]
    for zoom in _REDETECT_ZOOMS:
        matrix = to_chip(landmarks, zoom, _REDETECT_SIDE)
        for image, flipped in _both_ways(chip(pixels, matrix, _REDETECT_SIDE)):
            rows = networks.yunet()(image)
            rows = rows[np.hypot(*(rows[:, :2] + rows[:, 2:4] / 2 - _REDETECT_SIDE / 2).T) < _FARTHEST * zoom]
            if len(rows):
                best = rows[rows[:, -1].argmax()]
                points = best[4:14].reshape(5, 2)
                found.append(moved(mirrored(points, _REDETECT_SIDE) if flipped else points, np.linalg.inv(matrix)))
                confidences.append(best[-1])
    mean = np.average(found, axis=0, weights=np.power(confidences, 4) + 1e-9)
    return Redetection(mean, sum(confidences) / (2 * len(_REDETECT_ZOOMS)))


def read_out(pixels: np.ndarray, landmarks: np.ndarray, readouts: np.ndarray) -> np.ndarray:
    """Apply each (features, 10) readout in turn, starting from rough ``landmarks``."""
    for readout in readouts:
        matrix, found = to_chip(landmarks, READOUT_ZOOM, READOUT_SIDE), []
        for image, flipped in _both_ways(chip(pixels, matrix, READOUT_SIDE)):
            points = (readout_features(image) @ readout).reshape(5, 2)
            found.append(mirrored(points, READOUT_SIDE) if flipped else points)
        landmarks = moved(np.mean(found, axis=0), np.linalg.inv(matrix))
    return landmarks


def readout_features(image: np.ndarray) -> np.ndarray:
    """The square roots of YuNet's activations on a chip, and a 1."""
    (finest, *others), neck = networks.yunet().features(image)
    pooled = (finest[::2, ::2] + finest[1::2, ::2] + finest[::2, 1::2] + finest[1::2, 1::2]) / 4
    return np.sqrt(np.concatenate([pooled, *others, neck[1], np.ones(1, np.float32)], axis=None))


def _both_ways(image: np.ndarray) -> Iterator[tuple[np.ndarray, bool]]:
    yield image, False
    yield cv2.flip(image, 1), True
