"""Five landmarks (the eye on the image's left, the other eye, the nose, the mouth's corners), and the chip they fix."""

import cv2
import numpy as np

from sparseface.vision.images import resize

CHIP = 112
TEMPLATE = np.array([(38.29, 51.70), (73.53, 51.50), (56.03, 71.74), (41.55, 92.37), (70.73, 92.20)])
"""Where SFace wants the landmarks in its chip."""
# The framing that told the fitting people apart best: a full profile is this much smaller, and this many pixels back.
FRONTAL_ZOOM, _PROFILE_SHRINKS, _PROFILE_SHIFT = 0.95, 0.15, 7
_MIRRORED_ORDER = [1, 0, 2, 4, 3]
# A detector's box, in the chip. It lies between the tight framing of Yale B and the loose one of ORL.
_BOX_CORNER, _BOX_SIZE = np.array([17.5, 17.5]), np.array([77.0, 92.0])


def similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The 3x3 turn, zoom and shift that takes the ``source`` points nearest to the ``target`` points."""
    a, b = source @ [1, 1j], target @ [1, 1j]
    z = np.vdot(a - a.mean(), b - b.mean()) / (np.vdot(a - a.mean(), a - a.mean()).real + 1e-9) or 1
    shift = b.mean() - z * a.mean()
    return np.array([[z.real, -z.imag, shift.real], [z.imag, z.real, shift.imag], [0, 0, 1]])


def to_chip(landmarks: np.ndarray, zoom: float = 1, side: int = CHIP) -> np.ndarray:
    """The map from a photo to a square chip of ``side`` pixels, with the face at ``zoom`` times SFace's size."""
    return similarity(landmarks, (TEMPLATE - CHIP / 2) * zoom + side / 2)


def to_sface(landmarks: np.ndarray) -> np.ndarray:
    """The map to the chip that SFace gets. A profile's landmarks lie close together, and at the front of the head."""
    turn = turn_of(landmarks)
    matrix = to_chip(landmarks, FRONTAL_ZOOM * (1 - _PROFILE_SHRINKS * abs(turn)))
    matrix[0, 2] -= _PROFILE_SHIFT * turn
    return matrix


def turn_of(landmarks: np.ndarray) -> np.ndarray:
    """From -1 to 1, by how far the nose is from between the eyes; 0 for a frontal face. Faces may be stacked."""
    left, right, nose, *_ = np.moveaxis(landmarks @ [1, 1j], -1, 0)
    return np.tanh(((nose - (left + right) / 2) / (right - left + 1e-6)).real)


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def mirrored(landmarks: np.ndarray, width: int) -> np.ndarray:
    return landmarks[_MIRRORED_ORDER] * [-1, 1] + [width - 1, 0]


def usual_in(box: tuple[int, int, int, int]) -> np.ndarray:
    """Where a frontal face that fills the box has its landmarks."""
    return box[:2] + (TEMPLATE - _BOX_CORNER) / _BOX_SIZE * box[2:]


def scaling(before: tuple[int, ...], after: tuple[int, ...]) -> np.ndarray:
    """The map between an image of shape ``before`` and the same resized to shape ``after``."""
    down, across = after[0] / before[0], after[1] / before[1]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def chip(pixels: np.ndarray, matrix: np.ndarray, side: int = CHIP) -> np.ndarray:
    """The RGB chip that ``matrix`` cuts from an image. Outside the image is black."""
    zoom = np.hypot(*matrix[0, :2])
    if zoom < 2 / 3:  # interpolation alone would alias
        smaller = resize(pixels, (max(round(zoom * pixels.shape[0]), 1), max(round(zoom * pixels.shape[1]), 1)))
        pixels, matrix = smaller, matrix @ scaling(smaller.shape, pixels.shape)
    warped = cv2.warpAffine(pixels, matrix[:2], (side, side))
    return warped if warped.ndim == 3 else cv2.cvtColor(warped, cv2.COLOR_GRAY2RGB)
