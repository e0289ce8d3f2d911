"""How much a face's pixels can show, and the repair of speckled ones."""

import cv2
import numpy as np

from sparseface.vision.faces import Face, Framer
from sparseface.vision.images import grey

_WILD_LEVELS, _WILD_SHARE = 50, 0.08  # speckled: this share of the pixels is this far from its neighbours' median
# Each round trusts a narrower band of grey levels, and so can average over fewer pixels.
_LEVELS_AND_REACH = (50, 3), (35, 3), (25, 2.5), (20, 2), (15, 1.6), (12, 1.3), (12, 1)
_FALLBACK = 0.01  # the weight of the last estimate, for places where no pixel is trusted
NARROWEST_FACE = 24  # pixels
LEAST_SHARPNESS = 0.35  # sharp faces have 0.4 to 0.9, and those blurred by a thirtieth of their width 0.3


def despeckle(face: Face) -> Face:
    """Where many pixels are wild, rebuild the face in grey from those near the local mode; else return it."""
    image = grey(face.pixels)
    if np.count_nonzero(cv2.absdiff(image, cv2.medianBlur(image, 3)) > _WILD_LEVELS) < _WILD_SHARE * image.size:
        return face
    values, mode = image.astype(np.float32), cv2.medianBlur(image, 7).astype(np.float32)
    for levels, reach in _LEVELS_AND_REACH:
        weights = np.exp(-0.5 * np.minimum(((values - mode) / levels) ** 2, 50))  # denormal numbers are slow
        total = cv2.GaussianBlur(weights * values, (0, 0), reach) + _FALLBACK * mode
        mode = total / (cv2.GaussianBlur(weights, (0, 0), reach) + _FALLBACK)
    return face._replace(pixels=mode)


def sharpness(frame: np.ndarray) -> float:
    """Detail about 8 pixels of the frame wide, over detail twice as wide. Blur lowers it; noise hardly raises it."""
    half = cv2.pyrDown(frame)
    fine, broad = (cv2.norm(cv2.Laplacian(level, -1), cv2.NORM_L1) / level.size for level in (half, cv2.pyrDown(half)))
    return float(fine / (broad + 1e-6))


def log_sharpness(values: np.ndarray | float) -> np.ndarray:
    """Finite even for a flat image."""
    return np.log(values + 0.01)


def is_poor(face: Face) -> bool:
    """Too small or blurred to tell people apart."""
    return min(face.box[2:]) < NARROWEST_FACE or sharpness(Framer(face)()) < LEAST_SHARPNESS
